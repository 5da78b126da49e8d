"""A model for other runtimes, checked against torch before it is kept."""

from __future__ import annotations

import tempfile
from pathlib import Path

from uw_perception.errors import UserError
from uw_perception.files import write_bytes
from uw_perception.inference.agreement import disagreement, probe
from uw_perception.inference.backends.eager import TorchBackend
from uw_perception.inference.programs import DetectorProgram
from uw_perception.inference.tracing import trace
from uw_perception.media.images import Array
from uw_perception.models.metadata import KEY, read_info

TOLERANCE = 0.005  # both sides are float32


def export(weights: Path, out: Path, size: tuple[int, int]) -> tuple[tuple[int, ...], float]:
    """Write ``out`` (.onnx, or OpenVINO's .xml with its .bin) for frames of ``size``.

    Returns the input's shape and the difference from torch.
    """
    import onnx

    info = read_info(weights)
    program, image = DetectorProgram(info, weights.read_bytes(), str(weights)), probe(info, size)
    graph = onnx.load_from_string(trace(program, [image]))
    for node in (node for node in graph.graph.node if node.domain not in ("", "ai.onnx")):
        raise UserError(f"the graph has the custom operator {node.op_type}")
    onnx.helper.set_model_props(graph, {KEY: info.to_json()})
    onnx.checker.check_model(graph)

    with tempfile.TemporaryDirectory() as folder:
        run = _as_onnx if out.suffix == ".onnx" else _as_openvino
        actual = run(program, graph.SerializeToString(), Path(folder, out.name), image)
        difference = disagreement(TorchBackend(program.module()).run(image), actual)
        if not difference <= TOLERANCE:
            raise UserError(f"the exported model differs from torch by {difference:.4f}, so it was not kept")
        for file in Path(folder).iterdir():
            write_bytes(out.with_name(file.name), file.read_bytes())
    return image.shape, difference


def _as_onnx(program: DetectorProgram, graph: bytes, path: Path, image: Array) -> list[Array]:
    from uw_perception.inference.backends.onnxruntime import OnnxRuntimeBackend

    path.write_bytes(graph)
    return OnnxRuntimeBackend(program, 0, path.read_bytes()).run(image)


def _as_openvino(program: DetectorProgram, graph: bytes, path: Path, image: Array) -> list[Array]:
    from uw_perception.inference.backends.intel import ov
    from uw_perception.inference.backends.openvino import core, read_graph

    model = read_graph(program, graph, (image.shape,), "float32")
    model.set_rt_info(program.info.to_json(), KEY)
    ov.save_model(model, path, compress_to_fp16=False)
    return list(core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(image).values())
