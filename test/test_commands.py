import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import rows_of

from uw_perception.media.images import encode
from uw_perception.media.pictures import read_image
from uw_perception.media.video import VideoWriter
from uw_perception.models.metadata import KEY, find_weights, read_info


@pytest.fixture
def stills(tmp_path, scene):
    folder = tmp_path / "stills"
    (folder / "deep").mkdir(parents=True)
    for name in ("=1+1,<b>.png", "deep/é 10.JPG", "deep/é 9.png"):
        (folder / name).write_bytes(encode(scene, name[-4:]))
    (folder / "._é 9.png").write_bytes(b"what macOS leaves")
    return folder


@pytest.fixture
def video(tmp_path, dive):
    writer = VideoWriter(tmp_path / "dive.mp4", 15)
    for index in range(30, 42):
        writer.write(dive.frame(index)[0])
    writer.close()
    return tmp_path / "dive.mp4"


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "uw_perception.cli", "--help"], capture_output=True, text=True
    )
    assert "check-data" in done.stdout and not {"torch", "numpy", "cv2"} & set(done.stderr.split())


def test_detect_on_a_folder(cli, stills, pipeline, scene):
    summary = cli("detect", stills, "--out", stills / "out")
    rows = rows_of(stills / "out/detections.csv")
    assert ",".join(rows[0]) == "source,frame,stamp,class,score,x0,y0,x1,y1,track"
    assert list(dict.fromkeys(row["source"] for row in rows)) == ["'=1+1,<b>.png", "deep/é 9.png", "deep/é 10.JPG"]
    boxes = [[float(row[edge]) for edge in ("x0", "y0", "x1", "y1")] for row in rows if row["frame"] == "0"]
    np.testing.assert_allclose(boxes, pipeline(scene).boxes, atol=0.01)
    assert summary == json.loads((stills / "out/summary.json").read_text()) and summary["frames"] == 3
    assert (
        len(list((stills / "out/annotated").rglob("*.jpg"))) + len(list((stills / "out/annotated").rglob("*.JPG"))) == 3
    )
    cli("detect", stills, "--out", stills / "out", fails="exists already")
    again = cli("detect", stills, "--out", stills / "out", "--overwrite", "--score-threshold", 1)
    assert (again["frames"], again["detections"]) == (3, 0)


def test_detect_and_enhance_on_a_video(cli, tmp_path, video):
    assert cli("detect", video, "--out", tmp_path)["frames"] == cli("enhance", video, "--out", tmp_path)["frames"] == 12
    rows = rows_of(tmp_path / "detections.csv")
    assert float(rows[-1]["stamp"]) == pytest.approx(11 / 15) and len({row["track"] for row in rows}) < len(rows) / 4
    for name in ("annotated.mp4", "dive_enhanced.mp4"):
        assert cv2.VideoCapture(str(tmp_path / name)).get(cv2.CAP_PROP_FRAME_COUNT) == 12


def test_enhance_never_writes_over_its_source(cli, tmp_path, stills, scene):
    cli("enhance", stills, "--out", tmp_path / "out", "--tone", "normalize")
    assert read_image(tmp_path / "out/deep/é 9.png").std() > scene[..., 1].std()
    cli("enhance", stills, "--out", stills, "--overwrite", fails="is an input")
    assert np.array_equal(read_image(stills / "deep/é 9.png"), scene)


def test_one_unreadable_image_is_named_and_the_others_are_kept(cli, tmp_path, stills):
    (stills / "bad.jpg").write_text("no")
    assert cli("detect", stills, "--out", tmp_path / "out", fails="bad.jpg")["frames"] == 3


def test_each_mistake_gives_one_line(cli, tmp_path, stills, dive_set):
    shipped = find_weights()
    (tmp_path / "cut").write_bytes(shipped.read_bytes()[:-100])
    tensors, description = load_file(shipped), json.loads(read_info(shipped).to_json())
    save_file(tensors, tmp_path / "foreign")
    save_file(tensors, tmp_path / "future", {KEY: json.dumps(description | {"format_version": 2})})
    save_file(tensors, tmp_path / "misfit", {KEY: json.dumps(description | {"classes": ["one"]})})
    for name in ("bad.png", "bad.mp4", "bad.mcap"):
        (tmp_path / name).write_text("not what it says")
    (tmp_path / "empty").mkdir()
    detect = ["detect", "--out", tmp_path / "out"]
    for arguments, cause in (
        ([*detect, tmp_path / "nothing"], "does not exist"),
        ([*detect, tmp_path / "empty"], "no images"),
        ([*detect, tmp_path / "bad.png"], "bad.png"),
        ([*detect, tmp_path / "bad.mp4"], "bad.mp4"),
        ([*detect, tmp_path / "bad.mcap"], "not an MCAP"),
        ([*detect, stills, "--weights", tmp_path / "nothing"], "no model file"),
        ([*detect, stills, "--weights", tmp_path / "cut"], "cut short"),
        ([*detect, stills, "--weights", tmp_path / "foreign"], "not a uw_perception model"),
        ([*detect, stills, "--weights", tmp_path / "future"], "format version 2"),
        ([*detect, stills, "--weights", tmp_path / "misfit"], "do not fit"),
        ([*detect, stills, "--weights", shipped, "--detector", "ucf_detr"], "holds a yolo_dafs model"),
        ([*detect, stills, "--score-threshold", 5], "from 0 to 1"),
        ([*detect, stills, "--classes", "whale"], "no class 'whale'"),
        (["detect", stills, "--out", tmp_path / "cut"], "is a file"),
        (["info", "yolo_dafs_papr"], "did you mean 'yolo_dafs_paper'"),
        (["eval", "--data", dive_set, "--split", "test"], "no split 'test'"),
        (
            ["train", "finetune", "--data", dive_set, "--out", tmp_path / "out", "--set", "model.levels=[32,48,64]"],
            "cannot be built",
        ),
        (["train", "yolo", "--data", dive_set, "--out", tmp_path / "out"], "nor a shipped recipe"),
    ):
        cli(*arguments, fails=cause)
        assert cli.err.count("\n") == 1
    assert not any((tmp_path / "out").iterdir())


def test_info_and_bench(cli):
    assert cli("info", "yolo_dafs_paper")["parameters"] == 3_192_899
    assert cli("info", "ucf_detr")["classes"] == ["holothurian", "echinus", "scallop", "starfish"]
    times = cli("bench", "--detector", "yolo_dafs", "--backend", "openvino", "--size", "320x180", "--seconds", 0)
    [stages] = times["milliseconds"].values()
    assert {"resize", "network", "total", "enhancer"} <= stages.keys() and stages["total"] > 0
