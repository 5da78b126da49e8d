import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from bags import TYPES, compressed, header, write_ros2
from rosbags.highlevel import AnyReader
from support import rows_of

from uw_perception.datasets.dive import CLASSES
from uw_perception.evaluation.coco import FIGURES
from uw_perception.media.bags.writer import BagWriter
from uw_perception.media.images import encode, resized
from uw_perception.media.messages import Stamp

START = 1_700_000_000 * 10**9


def test_a_packed_dataset_scores_as_in_eval_for_each_model(cli, tmp_path, dive_set):
    data = shutil.copytree(dive_set, tmp_path / "data") / "annotations/instances_val.json"
    content = json.loads(data.read_text())
    content["annotations"].append({"id": 0, "image_id": 50, "category_id": 7, "bbox": [0, 0, 640, 360], "iscrowd": 1})
    data.write_text(json.dumps(content))
    cli("pack", tmp_path / "data", "--out", tmp_path / "bag")
    command = ["replay", tmp_path / "bag", "--detector", "yolo_dafs", "ucf_detr", "--video", "--out"]
    result = cli(*command, tmp_path / "first")
    for detector, own in result["models"].items():
        expected = cli("eval", "--data", data, "--detector", detector)
        assert [own[key] for key in FIGURES] == pytest.approx([expected[key] for key in FIGURES], abs=1e-3)
    assert result["AP"] == result["models"]["yolo_dafs"]["AP"] > 0 and result["per_class"].keys() == set(CLASSES)
    cli(*command, tmp_path / "second")
    assert rows_of(tmp_path / "first/detections.csv") == rows_of(tmp_path / "second/detections.csv")

    with AnyReader([tmp_path / "first/detections"]) as reader:
        own = [c for c in reader.connections if c.topic == "/yolo_dafs/detections"]
        messages = [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages(own)]
    assert [m.header.stamp.nanosec for m in messages] == [n * 10**8 for n in range(6)]
    assert sum(len(m.detections) for m in messages) == result["detections"]
    assert (tmp_path / "first/annotated_ucf_detr.mp4").stat().st_size > 1000
    cli("pack", dive_set, "--out", tmp_path / "data", "--overwrite", fails="not just a bag")


@pytest.fixture(scope="module")
def recording(tmp_path_factory, dive):
    """Frames 0 to 79 of the dive at 15 Hz, recorded long after their stamps, with odometry for the first 2 s."""
    entries = []
    for index in range(80):
        stamp = START + round(index * 1e9 / 15)
        entries.append(("/cam", stamp + 10**11, compressed(stamp, encode(dive.frame(index)[0], ".png"), "png")))
    for second in range(3):
        point, turn = (
            TYPES["geometry_msgs/msg/Point"](3.0 * second, 1.0, -9.0),
            TYPES["geometry_msgs/msg/Quaternion"](0, 0, 0, 1),
        )
        pose = TYPES["geometry_msgs/msg/PoseStamped"](
            header(START + second * 10**9), TYPES["geometry_msgs/msg/Pose"](point, turn)
        )
        entries.append(("/pose", START + 10**11 + second * 10**9, pose))
    return write_ros2(tmp_path_factory.mktemp("recording") / "<i>dive", sorted(entries, key=lambda entry: entry[1]))


def test_without_truth_it_counts_and_places_what_detect_finds(cli, tmp_path, recording):
    result = cli("replay", recording, "--out", tmp_path, "--position-topic", "pose")
    rows = rows_of(tmp_path / "detections.csv")
    cli("detect", recording, "--out", tmp_path / "detect", "--no-media")
    assert [list(row.values())[:10] for row in rows] == [
        list(r.values()) for r in rows_of(tmp_path / "detect/detections.csv")
    ]
    assert "AP" not in result and result["latency_ms"]["p50"] > 0
    assert {row["x"] for row in rows if row["frame"] == "20"} == {"4.000"} and rows[-1]["x"] == ""
    urchins = [row for row in rows if row["class"] == "echinus"]
    sightings, in_view = (np.unique([row[key] for row in urchins], return_counts=True)[1] for key in ("track", "frame"))
    assert result["counts"]["echinus"] == {
        "detections": len(urchins),
        "tracks": (sightings >= 3).sum(),
        "max_n": in_view.max(),
    }
    page = (tmp_path / "report.html").read_text()
    assert "&lt;i&gt;dive" in page and "<i>" not in page and len(page) < 1.5e6


@pytest.mark.parametrize(
    "name",
    [
        lambda n, stamp: f"frame_{n:04d}",
        lambda n, stamp: f"dive2_{n}_jpg.rf.0a1b2c3",
        lambda n, stamp: str(stamp),
        lambda n, stamp: f"{stamp // 10**9}.{stamp % 10**9 // 1000:06d}",
    ],
    ids=["number", "roboflow", "nanoseconds", "seconds"],
)
def test_labels_named_by_number_or_stamp_score_only_their_frames(cli, tmp_path, recording, dive_set, name):
    content = json.loads((dive_set / "annotations/instances_val.json").read_text())
    (tmp_path / "labels").mkdir()
    for image in content["images"]:
        new = name(image["id"], START + round(image["id"] * 1e9 / 15)) + ".png"
        shutil.copy(dive_set / "images/val" / image["file_name"], tmp_path / "labels" / new)
        image["file_name"] = new
    (tmp_path / "labels/labels.json").write_text(json.dumps(content))
    result = cli("replay", recording, "--labels", tmp_path / "labels", "--out", tmp_path / "out")
    assert result["scored_frames"] == 6 and result["AP"] == pytest.approx(
        cli("eval", "--data", dive_set)["AP"], abs=1e-6
    )


def labelled_bag(path, dive, frames, labelled, topic="/labels", score=1.0):
    """``frames`` and ``labelled`` list (frame of the dive, stamp)."""
    with closing(BagWriter(path)) as bag:
        for order, (index, stamp) in enumerate(frames):
            bag.write(
                "/cam", order, bag.compressed_image(Stamp(stamp, ""), "png", encode(dive.frame(index)[0], ".png"))
            )
        for order, (index, stamp) in enumerate(labelled):
            truth = dive.frame(index)[1]
            names = [CLASSES[label] for label in truth.labels]
            bag.write(
                topic,
                100 + order,
                bag.detections(Stamp(stamp, ""), truth.boxes, names, [score] * len(names), [""] * len(names)),
            )
    return path


def test_repeated_stamps_pair_in_order_or_are_named(cli, tmp_path, dive):
    def replayed(name, frames, labelled):
        return cli("replay", labelled_bag(tmp_path / name, dive, frames, labelled), "--out", tmp_path / f"{name}_out")

    plain = replayed("plain", [(0, 1), (40, 2)], [(0, 1), (40, 2)])
    repeated = replayed("repeated", [(0, 7), (40, 7), (60, 9), (80, 9)], [(0, 7), (40, 7), (80, 9)])
    assert repeated["scored_frames"] == 2 and repeated["AP"] == plain["AP"] > 0
    assert "repeated stamp" in repeated["notes"][0]


def test_a_detectors_recorded_output_is_not_taken_for_truth(cli, tmp_path, dive):
    bag = labelled_bag(tmp_path / "bag", dive, [(0, 1)], [(0, 1)], "/detections", 0.8)
    result = cli("replay", bag, "--out", tmp_path / "first")
    assert "AP" not in result and "--truth-topic" in result["notes"][0]
    assert cli("replay", bag, "--out", tmp_path / "second", "--truth-topic", "detections")["AP"] > 0


def test_an_interrupted_replay_leaves_readable_output_marked_partial(tmp_path, scene):
    data = encode(resized(scene, (320, 180)))
    bag = write_ros2(tmp_path / "bag", [("/cam", n, compressed(n * 10**8, data)) for n in range(3000)])
    process = subprocess.Popen([sys.executable, "-m", "uw_perception.cli", "replay", bag, "--out", tmp_path / "out"])
    table = tmp_path / "out/detections.csv"
    while process.poll() is None and not (table.exists() and table.stat().st_size > 2000):
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 130
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["partial"] and "Partial" in (tmp_path / "out/report.html").read_text()
    with AnyReader([tmp_path / "out/detections"]) as reader:
        assert 0 < reader.message_count == summary["frames"] < 3000
