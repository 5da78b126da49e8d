import json
import os
from pathlib import Path

import pytest

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

from support import write_coco

from uw_perception.cli.__main__ import main
from uw_perception.datasets.dive import Dive
from uw_perception.inference.pipeline import Pipeline


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return path


@pytest.fixture(scope="session")
def dive():
    return Dive(size=(640, 360))


@pytest.fixture(scope="session")
def scene(dive):
    return dive.frame(30)[0]


@pytest.fixture(scope="session")
def dive_set(tmp_path_factory, dive):
    """A COCO dataset of drawn frames. Validation frames are named by their number in the dive."""
    root = tmp_path_factory.mktemp("dive")
    write_coco(root, "train", dive, range(0, 48, 3))
    write_coco(root, "val", dive, range(50, 80, 5))
    return root


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline.load()


@pytest.fixture
def cli(tmp_path, capsys):
    """Run a command and return its --json. With fails=TEXT, expect status 2 and a last line with that text."""

    def run(*arguments, fails=None):
        result = tmp_path / "result.json"
        result.unlink(missing_ok=True)
        capsys.readouterr()
        try:
            status = main([*map(str, arguments), "--json", str(result)])
        except SystemExit as exit:
            status = exit.code
        run.out, run.err = capsys.readouterr()
        assert status == (0 if fails is None else 2), run.err
        if fails is not None:
            assert fails in run.err.strip().splitlines()[-1]
        return json.loads(result.read_text()) if result.exists() else None

    return run


@pytest.fixture(scope="session")
def private_dds(tmp_path_factory):
    from uw_perception.ros.harness import stay_on_this_machine

    stay_on_this_machine()
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))
