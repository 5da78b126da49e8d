"""Switching, parameters, lifecycle, failures and exit."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rig import LATCHED, Rig, next_header
from vision_msgs.msg import LabelInfo, VisionInfo

from uw_perception.datasets.dive import CLASSES
from uw_perception.inference.pipeline import Pipeline
from uw_perception.models.architectures import DETECTORS
from uw_perception.models.metadata import find_weights
from uw_perception.ros import messages
from uw_perception.ros.parameters import CameraParameters, Parameters, specs
from uw_perception.ros.playback import result_of

pytestmark = pytest.mark.usefixtures("private_dds")
SMALL_MODEL = Path(__file__).parent / "fixtures/model_v1.safetensors"


@pytest.fixture(scope="module")
def rig(private_dds):
    with Rig({"preload": True, "scor_threshold": 0.5}) as rig:
        rig.images = rig.camera()
        yield rig


@pytest.fixture(scope="module")
def pipelines():
    return {name: Pipeline.load(name) for name in DETECTORS}


def answered_by(answer, pipelines, scene):
    scores = result_of(answer, CLASSES).shown.scores
    own = {name: pipeline(scene).scores for name, pipeline in pipelines.items()}
    return next(name for name in own if own[name].shape == scores.shape and np.allclose(own[name], scores, atol=1e-4))


def test_frames_keep_being_answered_by_one_model_or_the_other_through_switches(rig, pipelines, scene):
    answers, done = [], threading.Event()

    def keep_asking():
        while not done.is_set():
            answers.append(rig.ask(rig.images, scene))

    camera = threading.Thread(target=keep_asking)
    camera.start()
    labels, vision = rig.listen("label_info", LabelInfo, LATCHED), rig.listen("vision_info", VisionInfo, LATCHED)
    try:
        for name in ("ucf_detr", "yolo_dafs") * 2:
            assert rig.set(detector=name).successful
            count = len(answers)
            rig.until(lambda count=count: len(answers) > count + 1)
            assert answered_by(answers[-1], pipelines, scene) == name
            rig.until(
                lambda name=name: (
                    vision[-1].method.startswith(name)
                    and labels[-1].threshold == pytest.approx(pipelines[name].info.threshold)
                )
            )
    finally:
        done.set()
        camera.join()
    assert {answered_by(answer, pipelines, scene) for answer in answers[::3]} <= set(DETECTORS)


def test_frames_are_answered_while_new_weights_load(rig, tmp_path, scene):
    (tmp_path / "new").write_bytes(SMALL_MODEL.read_bytes()[:-4] + bytes(4))  # in no cache, so it takes seconds
    heard, results = rig.listen("detections"), []
    rig.ask(rig.images, scene)
    assert rig.set(tracking=True).successful
    request = threading.Thread(target=lambda: results.append(rig.set(yolo_dafs__weights=str(tmp_path / "new"))))
    request.start()
    before, sent = len(heard), 0
    while request.is_alive():
        rig.images.publish(messages.raw_image(next_header(), scene))
        sent += 1
        time.sleep(0.1)
    assert results[0].successful and sent > 5 and len(heard) - before > 0.7 * sent
    assert rig.set(yolo_dafs__weights="").successful


def test_a_threshold_that_the_user_set_survives_a_switch(rig, scene):
    labels = rig.listen("label_info", LabelInfo, LATCHED)
    assert (
        rig.set(score_threshold=1).successful and rig.set(detector="ucf_detr").successful
    )  # an integer, as ros2 param sends
    assert not rig.ask(rig.images, scene).detections and labels[-1].threshold == 1
    assert rig.set(score_threshold=-1, detector="yolo_dafs", classes=["echinus"], tracking=False).successful
    assert {(d.results[0].hypothesis.class_id, d.id) for d in rig.ask(rig.images, scene).detections} == {
        ("echinus", "")
    }
    assert rig.set(classes=[], tracking=True).successful
    assert len({d.results[0].hypothesis.class_id for d in rig.ask(rig.images, scene).detections}) > 1


def test_a_bad_request_is_refused_whole_with_its_reason(rig, tmp_path, pipelines, scene):
    (tmp_path / "cut").write_bytes(find_weights().read_bytes()[:-9])
    for request, reason in (
        ({"detector": "ucf-detr"}, "did you mean 'ucf_detr'"),
        ({"detector": 3}, "must be one of"),
        ({"yolo_dafs__weights": "/nothing"}, "no model file"),
        ({"yolo_dafs__weights": str(tmp_path / "cut")}, "cut short"),
        ({"ucf_detr__weights": str(find_weights())}, "holds a yolo_dafs model"),
        ({"detector": "ucf_detr", "score_threshold": 0.9, "ucf_detr__weights": "/nothing"}, "no model file"),
        ({"detector": "ucf_detr", "classes": ["whale"]}, "no class 'whale'"),
        ({"score_threshold": 1.5}, "out of range"),
        ({"score_threshold": 2}, "-1 to 1"),
        ({"max_rate": float("nan")}, "1000"),
        ({"tracking": "yes"}, "true or false"),
        ({"classes": "echinus"}, "a list"),
        ({"backend": "torch"}, "read-only"),
    ):
        result = rig.set(**request)
        assert not result.successful and reason in result.reason
        assert answered_by(rig.ask(rig.images, scene), pipelines, scene) == "yolo_dafs"
    assert rig.call(GetParameters, "get_parameters", names=["detector"]).values[0].string_value == "yolo_dafs"


def test_memory_is_flat_over_a_hundred_switches_and_new_weights(rig, scene):
    vision = rig.listen("vision_info", VisionInfo, LATCHED)

    def switch(times):
        for count in range(times):
            assert rig.set(detector=DETECTORS[(count + 1) % 2]).successful
            if count % 5 == 4:
                assert rig.set(yolo_dafs__weights="" if count % 10 == 9 else str(SMALL_MODEL)).successful
            rig.ask(rig.images, scene)
        return rig.megabytes()

    before = switch(20)
    assert switch(100) < min(before * 1.1, 1500)
    assert any(message.database_location == str(SMALL_MODEL) for message in vision)


def test_every_parameter_is_described_and_a_misspelt_one_is_named(rig):
    names = [spec.name for section in (Parameters(), CameraParameters()) for spec in specs(section).values()]
    described = rig.call(DescribeParameters, "describe_parameters", names=names).descriptors
    assert len(described) == len(names) and all(d.description and d.additional_constraints for d in described)
    assert "did you mean 'score_threshold'" in rig.node.log


def test_the_lifecycle(scene):
    with Rig({"autostart": False, "yolo_dafs.weights": "/nothing"}) as rig:
        assert rig.status()[0].message == "Unconfigured"
        assert not rig.transition(Transition.TRANSITION_CONFIGURE) and "Cannot configure: no model file" in rig.node.log
        assert not rig.transition(Transition.TRANSITION_ACTIVATE) and "Cannot make transition" in rig.node.log
        assert rig.set(yolo_dafs__weights="").successful
        camera = rig.client.create_publisher(messages.ImageMessage, "image", 1)
        for _ in range(2):
            assert rig.transition(Transition.TRANSITION_CONFIGURE) and rig.transition(Transition.TRANSITION_ACTIVATE)
            assert rig.ask(camera, scene).detections
            assert rig.transition(Transition.TRANSITION_DEACTIVATE)
            rig.until(lambda: not camera.get_subscription_count())
            loaded = rig.megabytes()
            assert rig.transition(Transition.TRANSITION_CLEANUP)
            assert "model" not in rig.status(lambda status, _: status.message == "Unconfigured")[1]
            assert rig.megabytes() < loaded - 10


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"yolo_dafs.weights": "/nothing"}, "no model file at /nothing"),
        ({"detector": "yolo"}, "detector cannot be 'yolo'"),
        ({"ignore_regions": (0.1, 0.2)}, "x0, y0, x1, y1"),
        ({"device": "cuda:7"}, "device is cuda:7"),
    ],
)
def test_a_node_that_cannot_start_says_why_and_fails(parameters, reason):
    with Rig(parameters) as rig:
        assert rig.node.process.wait(60) == 1
        assert reason in rig.node.log and "Traceback" not in rig.node.log


def test_a_missing_library_is_named_with_its_interpreter_and_the_fix():
    program = "import sys; sys.modules['scipy'] = None; from uw_perception.ros.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and f"{sys.executable} cannot import scipy: run" in done.stderr


def test_a_failing_back_end_is_reloaded_and_then_ends_the_process(tmp_path, monkeypatch, scene):
    """The fault is injected beneath the real node: any all-white input runs out of memory."""
    (tmp_path / "sitecustomize.py").write_text("""
import os
if os.environ.get("_ROS_WHEELS_BOOTSTRAP_COMPLETE") or os.environ.get("ROS_DISTRO"):
    from uw_perception.inference.pipeline import Pipeline
    detect = Pipeline.detect
    def failing(self, prepared, threshold=None):
        if prepared.scaled.min() == 255:
            raise MemoryError("out of memory")
        return detect(self, prepared, threshold)
    Pipeline.detect = failing
""")
    monkeypatch.syspath_prepend(tmp_path)
    with Rig() as rig:
        camera, white = rig.camera(), messages.raw_image(next_header(), np.full_like(scene, 255))
        rig.ask(camera, scene)
        camera.publish(white)
        assert rig.status(lambda status, _: "out of memory" in status.message)[0].level == b"\x02"
        assert rig.ask(camera, scene).detections
        deadline = time.monotonic() + 60
        while rig.node.process.poll() is None and time.monotonic() < deadline:
            camera.publish(white)
            time.sleep(0.1)
        assert rig.node.process.poll() == 1 and "FATAL" in rig.node.log


def test_it_starts_with_a_home_that_cannot_be_written(rig, monkeypatch, scene):
    """``rig`` has started this process's own logging already."""
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, os.devnull)
    for name in ("ROS_HOME", "ROS_LOG_DIR"):
        monkeypatch.delenv(name, raising=False)
    with Rig() as homeless:
        assert homeless.ask(homeless.camera(), scene).detections


@pytest.mark.parametrize(
    ("number", "delay"), [(signal.SIGINT, 0.5), (signal.SIGTERM, 1.5), (signal.SIGINT, None), (signal.SIGTERM, None)]
)
def test_a_signal_ends_it_promptly_and_quietly(monkeypatch, tmp_path, scene, number, delay):
    if delay:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # so that it is still loading
    with Rig({"preload": True}) as rig:
        if delay:
            rig.until(
                lambda: (
                    int(Path(f"/proc/{rig.node.process.pid}/status").read_text().split("Threads:")[1].split()[0]) > 1
                )
            )
            time.sleep(delay - 0.5)
        else:
            camera = rig.camera()
            rig.ask(camera, scene)
            camera.publish(messages.raw_image(next_header(), scene[:250]))  # and now it is compiling
        rig.node.process.send_signal(number)
        assert rig.node.process.wait(2) == 0
        assert "Traceback" not in rig.node.log and "FATAL" not in rig.node.log


def test_the_demo_and_a_live_replay_go_through_the_node(cli, tmp_path, dive_set, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", os.environ["ROS_DOMAIN_ID"])  # the commands choose their own
    cli("pack", dive_set, "--out", tmp_path / "bag", "--fps", 3)
    demo = cli("demo", tmp_path / "bag", "--out", tmp_path)
    offline = cli("replay", tmp_path / "bag", "--out", tmp_path / "offline")
    assert demo["counts"] == offline["counts"] and (tmp_path / "demo.mp4").stat().st_size > 1000

    live = cli("replay", tmp_path / "bag", "--live", "--out", tmp_path / "live")
    assert (
        live["coverage"] == 1
        and live["AP"] == pytest.approx(offline["AP"], abs=1e-3)
        and live["counts"] == offline["counts"]
    )
    rushed = cli("replay", tmp_path / "bag", "--live", "--rate", 1000, "--out", tmp_path / "rushed")
    assert rushed["coverage"] < 1 and rushed["scored_frames"] == 6 and rushed["AP"] < live["AP"]
