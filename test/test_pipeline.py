import dataclasses
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from support import AS_IN_THE_PAPER, TINY, same_objects, shaken
from torchvision.ops import batched_nms, box_iou

from uw_perception.datasets.reading import read_dataset
from uw_perception.errors import UserError
from uw_perception.evaluation.dataset_run import evaluate
from uw_perception.inference import cache
from uw_perception.inference.agreement import TOLERANCE, disagreement, probe
from uw_perception.inference.backends import choice
from uw_perception.inference.backends.cuda import GraphBackend
from uw_perception.inference.backends.eager import TorchBackend
from uw_perception.inference.detections import select
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.programs import DetectorProgram
from uw_perception.inference.runtime import Runtime
from uw_perception.inference.stream import Policy, Stream
from uw_perception.media.images import resized
from uw_perception.models.architectures import ARCHITECTURES, DETECTORS
from uw_perception.models.file import save_model
from uw_perception.models.metadata import ModelInfo, find_weights, read_info
from uw_perception.models.preprocessing import Preprocessing
from uw_perception.settings import updated


def program_of(detector):
    path = find_weights(detector)
    return DetectorProgram(read_info(path), path.read_bytes(), detector)


@pytest.mark.parametrize("detector", DETECTORS)
def test_the_back_ends_agree_at_any_shape(detector):
    program = program_of(detector)
    reference = TorchBackend(program.module())
    for runtime, tolerance in (
        (Runtime("openvino", precision="float32"), 0.002),
        (Runtime("onnxruntime"), 0.002),
        (Runtime(), 2 * TOLERANCE),
        (Runtime("openvino", precision="int8"), 2 * TOLERANCE),
    ):
        backend = choice.open_backend(program, runtime)
        for size in ((1280, 720), (300, 400)):
            image = probe(program.info, size)
            assert disagreement(reference.run(image), backend.run(image)) < tolerance, (runtime, size)


@pytest.mark.parametrize(
    ("name", "changes", "preprocessing"),
    [
        ("ucf_detr_compact", AS_IN_THE_PAPER, Preprocessing(256, stretch=True)),
        ("ucf_detr_compact", {"cfp": False, "cqi": False, "resnet": "resnet10t"}, Preprocessing(320)),
        (
            "yolo_dafs_compact",
            {"deformable_from": 8, "backbone": {"stem": [8, 8, 16], "focal": False, "adown_from": 4}},
            Preprocessing(320, enhance="normalize"),
        ),
    ],
)
def test_the_papers_settings_export_too(tmp_path, name, changes, preprocessing):
    torch.manual_seed(0)
    config = updated(updated(ARCHITECTURES[name], TINY[name]), changes)
    info = ModelInfo(name, config, ("a", "b"), preprocessing)
    save_model(tmp_path / "model", shaken(config.build(2)), info)
    outputs = [
        Pipeline.load(None, tmp_path / "model", Runtime(b, precision="float32")).backend.run(probe(info))
        for b in ("torch", "openvino")
    ]
    assert disagreement(*outputs) < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_suppression_equals_torchvisions(seed):
    rng = np.random.default_rng(seed)
    count = 150 * (1 + 2 * seed)  # up to several times as many as are kept
    corners = rng.uniform(0, 40, (count, 2))
    boxes, scores = (
        np.hstack([corners, corners + rng.uniform(30, 50, (count, 2))]).astype("f4"),
        rng.random((count, 3), "f4"),
    )
    cells, labels = np.nonzero(scores > 0.3)
    kept = batched_nms(*map(torch.from_numpy, (boxes[cells], scores[cells, labels], labels)), 0.7).numpy()[:300]
    ours = select(boxes, scores, 0.3, 0.7)
    assert np.array_equal(ours.boxes, boxes[cells[kept]]) and np.array_equal(ours.labels, labels[kept])


@pytest.mark.parametrize("seed", range(4))
def test_merged_boxes_equal_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 30, (200, 2))
    boxes, scores = (
        np.hstack([corners, corners + rng.uniform(30, 50, (200, 2))]).astype("f4"),
        rng.random((200, 3), "f4"),
    )
    boxes[0], scores[0] = 5, 1  # a box without area overlaps nothing, itself included
    plain, merged = select(boxes, scores, 0.6, 0.5), select(boxes, scores, 0.6, 0.5, 0.7)
    assert np.array_equal(plain.scores, merged.scores) and not np.allclose(plain.boxes, merged.boxes)
    for box, score, label, ours in zip(plain.boxes, plain.scores, plain.labels, merged.boxes, strict=True):
        near = (box_iou(torch.from_numpy(box[None]), torch.from_numpy(boxes))[0] > 0.7).numpy()
        voters = near & (scores[:, label] > score / 4)
        expected = np.average(boxes[voters], 0, scores[voters, label] ** 2) if voters.any() else box
        assert ours == pytest.approx(expected, abs=1e-3)


def test_a_threshold_only_cuts_the_list(pipeline, scene):
    assert np.array_equal(pipeline(scene, 0.001).above(0.3).boxes, pipeline(scene, 0.3).boxes)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_turned_camera_gives_the_same_boxes_in_its_own_pixels(pipeline, scene, rotation):
    turned = np.ascontiguousarray(np.rot90(scene, rotation // 90))
    upright, found = pipeline(scene), pipeline.detect(pipeline.prepare(turned, rotation))
    assert len(found) and np.array_equal(found.scores, upright.scores)
    for own, other in zip(upright.boxes.round().astype(int), found.boxes.round().astype(int), strict=True):
        crops = scene[own[1] : own[3], own[0] : own[2]], turned[other[1] : other[3], other[0] : other[2]]
        assert np.array_equal(np.rot90(crops[0], rotation // 90), crops[1])


def test_boxes_scale_with_the_frame(pipeline, scene):
    large = pipeline(resized(scene, (3840, 2160)), 0.1)
    assert same_objects(pipeline(scene), dataclasses.replace(large, boxes=large.boxes / 6))


def test_classes_and_ignored_regions_filter_the_result(pipeline, scene):
    prepared, everything = pipeline.prepare(scene), pipeline(scene)
    right = Stream([0, 0, 0.5, 1]).process(pipeline, prepared, 0, Policy()).shown
    assert 0 < len(right) == (everything.boxes[:, [0, 2]].mean(1) > 320).sum() < len(everything)
    assert set(Stream().process(pipeline, prepared, 0, Policy(classes=("Echinus",))).names) == {"echinus"}


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
@pytest.mark.parametrize("detector", DETECTORS)
def test_the_gpu_path_equals_eager(detector, device):
    program = program_of(detector)
    backend, reference = (
        GraphBackend(program, device, torch.float16 if device == "cuda" else None),
        TorchBackend(program.module()),
    )
    for size in ((400, 300), (1280, 720), (400, 300)):
        image = probe(program.info, size)
        assert disagreement(reference.run(image), backend.run(image)) < TOLERANCE


def test_half_precision_that_gives_other_results_is_not_used(caplog):
    class Overflowing(DetectorProgram):
        def module(self):
            network = super().module()
            network.model.backbone.stem.register_forward_hook(lambda _module, _inputs, x: x * 1e6 / 1e6)
            return network

    backend = GraphBackend(Overflowing(**vars(program_of("yolo_dafs"))), "cpu", torch.float16)
    assert backend.precision == "float32" and "Not using a float16 graph" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_cannot_use_is_named(monkeypatch, caplog):
    monkeypatch.setattr(choice, "_GPU_FILES", [os.devnull])
    assert choice.choose_device.__wrapped__("auto") == "cpu" and "JetPack" in caplog.text
    with pytest.raises(UserError, match="cannot use CUDA"):
        Pipeline.load(runtime=Runtime(device="cuda"))


def test_auto_takes_int8_only_where_it_was_measured_to_keep_the_accuracy(monkeypatch):
    from uw_perception.inference.backends import openvino

    def chosen(vnni, **scores):
        monkeypatch.setattr(openvino, "has_vnni", lambda: vnni)
        program = program_of("yolo_dafs")
        info = dataclasses.replace(program.info, scores={"AP": 0.4, **scores})
        return openvino.choose_precision(dataclasses.replace(program, info=info), "auto")

    monkeypatch.setattr(openvino, "has_bfloat16", lambda: False)
    assert chosen(True, int8_AP=0.397) == "int8"
    assert chosen(True, int8_AP=0.39) == chosen(True) == chosen(False, int8_AP=0.4) == "float32"


def test_a_damaged_cache_entry_is_ignored(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.write("entry", b"content")
    assert cache.read("entry") == b"content"
    (tmp_path / "uw_perception/entry").write_bytes((tmp_path / "uw_perception/entry").read_bytes()[:-1])
    assert cache.read("entry") is None


def test_it_runs_without_a_cache_a_socket_or_torch_in_its_process(tmp_path):
    program = """
import sys, numpy
sys.addaudithook(lambda event, _: event.startswith(("socket.", "urllib.")) and print(event))
from uw_perception.inference.pipeline import Pipeline
pipeline = Pipeline.load()
pipeline(numpy.zeros((9, 9, 3), "u1"))
print(pipeline.backend.name, "torch" in sys.modules, sys.modules["openvino_telemetry"])
"""
    environment = {**os.environ, "XDG_CACHE_HOME": os.devnull, "HOME": str(tmp_path), "CI": ""}
    output = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    )
    assert output.stdout.split() == ["openvino", "False", "None"] and not any(tmp_path.iterdir())


@pytest.mark.parametrize("detector", DETECTORS)
def test_export_writes_checked_graphs_of_standard_operators(cli, tmp_path, detector):
    assert cli("export", "--detector", detector, "--out", tmp_path / "m.onnx")["difference"] < 0.005
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert {node.domain for node in graph.node} == {""} and not {"Loop", "If"} & {node.op_type for node in graph.node}
    assert cli("export", "--detector", detector, "--format", "openvino", "--out", tmp_path)["difference"] < 0.005
    assert (tmp_path / f"{detector}.bin").stat().st_size > 1e6


@pytest.mark.parametrize("limit", ["AVX2", "AVX512_CORE_VNNI"])
def test_auto_keeps_within_a_limit_on_the_instructions(limit):
    program = (
        "from uw_perception.inference.pipeline import Pipeline as P; p = P.load(); p.warm_up(); print(p.description)"
    )
    environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": limit, "CUDA_VISIBLE_DEVICES": ""}
    said = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert said.split()[-1] in (["float32"] if limit == "AVX2" else ["float32", "int8"])


@pytest.mark.parametrize(("detector", "least"), [("yolo_dafs", 0.72), ("ucf_detr", 0.68)])
def test_the_shipped_weights_score_on_the_default_back_end_what_their_file_records(shared, detector, least):
    pipeline = Pipeline.load(detector)
    scores = evaluate(pipeline, read_dataset(shared / "seabed/annotations/instances_val.json").get()).summary()
    assert scores["AP50"] >= least and scores["AP"] == pytest.approx(pipeline.info.scores["AP"], abs=0.005)
