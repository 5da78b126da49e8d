"""Build the message packages that have no wheel into the running Python's environment, unless they are there."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

from uw_perception.media.bags.definitions import DEFINITIONS

NEEDS = ("builtin_interfaces", "std_msgs", "geometry_msgs")

MANIFEST = """<?xml version="1.0"?>
<package format="3">
  <name>{package}</name>
  <version>0.0.0</version>
  <description>The wire format of {package}, for machines without ROS.</description>
  <maintainer email="nobody@example.org">uw_perception</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

BUILD = """cmake_minimum_required(VERSION 3.20)
project({package})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
foreach(needed {needs})
  find_package(${{needed}} REQUIRED)
endforeach()
foreach(needed {needs})
  # The wheels export an include path of the machine that built them.
  if(TARGET ${{needed}}::${{needed}}__rosidl_generator_py)
    set_target_properties(${{needed}}::${{needed}}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
  endif()
endforeach()
rosidl_generate_interfaces({package} {files} DEPENDENCIES {needs})
ament_package()
"""


def build(package: str, messages: dict[str, list[str]], folder: Path) -> None:
    (folder / "msg").mkdir()
    for name, fields in messages.items():
        (folder / "msg" / f"{name}.msg").write_text("\n".join(fields) + "\n")
    files = " ".join(f"msg/{name}.msg" for name in messages)
    (folder / "package.xml").write_text(MANIFEST.format(package=package))
    (folder / "CMakeLists.txt").write_text(BUILD.format(package=package, files=files, needs=" ".join(NEEDS)))
    prefix = sys.prefix
    environment = os.environ | {
        "AMENT_PREFIX_PATH": prefix,
        "CMAKE_PREFIX_PATH": prefix,
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
    }
    options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
    for command in (
        ["cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", *options],
        ["cmake", "--build", "build", "--target", "install", "--parallel", str(os.cpu_count() or 1)],
    ):
        step = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if step.returncode:
            sys.exit(
                f"{step.stdout}{step.stderr}\nCannot build {package}. It needs a C++ compiler and Python's headers."
            )


def main() -> None:
    packages: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, fields in DEFINITIONS.items():
        package, _, message = name.split("/")
        packages[package][message] = fields
    for package, messages in packages.items():
        if find_spec(package) is None:
            print(f"Generating {package}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                build(package, messages, Path(folder))


if __name__ == "__main__":
    main()
