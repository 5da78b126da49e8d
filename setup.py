"""The metadata stays here: Ubuntu 22.04's setuptools cannot read it from pyproject.toml."""

from glob import glob
from runpy import run_path

from setuptools import find_packages, setup

NAME = "uw_perception"

setup(
    name=NAME,
    version=run_path(f"{NAME}/__init__.py")["__version__"],
    description="Underwater image enhancement and object detection for ROS 2",
    license="Apache-2.0",
    maintainer="The uw_perception maintainers",
    maintainer_email="maintainers@example.org",
    python_requires=">=3.10",
    # A plain install must never upgrade NumPy, OpenCV or torch: see dependencies.py. [all] is for a new environment.
    extras_require={"all": list(run_path(f"{NAME}/dependencies.py")["LIBRARIES"].values())},
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["weights/*.safetensors", "training/recipes/*.yaml", "py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.yaml")),
        (f"lib/{NAME}", glob("scripts/*")),  # where ros2 run and launch look, after pip as after colcon
    ],
    entry_points={
        "console_scripts": [
            f"uw-perception = {NAME}.cli.__main__:main",
            f"perception_node = {NAME}.ros.__main__:main",
        ]
    },
    zip_safe=False,
)
