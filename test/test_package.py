"""What must stay equal: messages and their hashes; parameters, their file and their page; the wheel and the source."""

import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from uw_perception import __version__, dependencies
from uw_perception.cli.parser import build_parser
from uw_perception.media.bags.types import standard_types
from uw_perception.ros.parameters import CameraParameters, Parameters, specs

ROOT = Path(__file__).parents[1]
SPECS = [spec for section in (Parameters(), CameraParameters()) for spec in specs(section).values()]
HASHES = {  # of vision_msgs 4.1.1; each covers the messages nested in it
    "Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "LabelInfo": "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
    "VisionInfo": "95d3116a17484ad91c9a2686e1d54890bbfc3ff6c6a2de137738c4950d45d284",
}


@pytest.mark.parametrize("name", HASHES)
def test_our_statement_of_vision_msgs_has_its_type_hashes(name):
    assert standard_types().hash_rihs01(f"vision_msgs/msg/{name}") == f"RIHS01_{HASHES[name]}"
    generated = Path(sys.prefix, f"share/vision_msgs/msg/{name}.json")
    assert not generated.exists() or HASHES[name] in generated.read_text()


def test_the_config_file_holds_every_default():
    text = (ROOT / "config/perception.yaml").read_text()
    assert yaml.safe_load(text)["/**"]["ros__parameters"] == {s.name: s.default for s in SPECS if not s.items}
    assert all(spec.description in text and f"{spec.name}:" in text for spec in SPECS)


def test_the_reference_page_has_every_parameter():
    page = (ROOT / "docs/node.md").read_text()
    for spec in SPECS:
        default = yaml.safe_dump([list(spec.default) if spec.items else spec.default], default_flow_style=True)[1:-2]
        assert (
            f"| `{spec.name}` | `{default}` | {spec.allowed} | {'yes' if spec.live else 'no'} | {spec.description} |"
            in page
        )


def test_every_command_in_the_docs_parses_and_every_link_leads_somewhere():
    commands = 0
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        text = page.read_text()
        for line in re.findall(r"^(?:\.venv/bin/)?uw-perception (.*)$", text.replace("\\\n", ""), re.MULTILINE):
            commands += bool(build_parser().parse_args(shlex.split(line, comments=True)))
        assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", text)), page
    assert commands > 10


def test_the_wheel_carries_everything_and_forces_no_upgrade(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "out", "runs")
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", tmp_path, source],
        check=True,
    )
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    for ending in (
        "weights/yolo_dafs.safetensors",
        "weights/ucf_detr.safetensors",
        "recipes/finetune.yaml",
        "share/uw_perception/launch/perception.launch.py",
        "share/uw_perception/config/perception.yaml",
        "lib/uw_perception/perception_node",
    ):
        assert any(name.endswith(ending) for name in wheel.namelist()), ending
    metadata = wheel.read(f"uw_perception-{__version__}.dist-info/METADATA").decode()
    assert all("extra ==" in line for line in metadata.splitlines() if line.startswith("Requires-Dist"))
    assert f"<version>{__version__}<" in (ROOT / "package.xml").read_text()


def test_the_installer_holds_numpy_and_torch_where_they_are():
    import numpy

    assert f"numpy==={numpy.__version__}" in dependencies.constraints()
    assert any(line.startswith("torch===") for line in dependencies.constraints()) and dependencies.missing() == []
