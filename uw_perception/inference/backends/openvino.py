"""OpenVINO on the CPU, with a compiled graph for each input shape."""

from __future__ import annotations

import io
from functools import cache, lru_cache, partial

from uw_perception.errors import UserError
from uw_perception.inference import cache as disk
from uw_perception.inference.backends import SHAPES_KEPT
from uw_perception.inference.backends.intel import ov
from uw_perception.inference.backends.quantize import quantize
from uw_perception.inference.programs import DetectorProgram, Program
from uw_perception.inference.tracing import onnx_graph
from uw_perception.media.images import Array
from uw_perception.process import instruction_limit, processor_has

Shapes = tuple[tuple[int, ...], ...]


@cache
def core() -> ov.Core:
    return ov.Core()


def has_bfloat16() -> bool:
    return processor_has("_bf16") and "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def has_vnni() -> bool:
    """Without these instructions INT8 gains little, and its sums can saturate."""
    return processor_has("_vnni")


def choose_precision(program: Program, asked: str) -> str:
    info = program.info if isinstance(program, DetectorProgram) else None
    if asked == "bfloat16" and not has_bfloat16():
        raise UserError("this processor has no bfloat16")
    if asked == "int8" and not (info and info.activation_ranges):
        raise UserError("this model file has no activation ranges for int8")
    if asked != "auto":
        return asked
    if has_bfloat16():  # as fast as INT8 on these small networks
        return "bfloat16"
    return "int8" if has_vnni() and info and info.keeps_accuracy_in_int8 else "float32"


class OpenVinoBackend:
    name = "openvino"
    device = "cpu"

    def __init__(self, program: Program, precision: str, threads: int) -> None:
        self.precision = precision = choose_precision(program, precision)
        self._request = lru_cache(SHAPES_KEPT)(partial(_compile, program, onnx_graph(program), precision, threads))

    def run(self, *inputs: Array) -> list[Array]:
        request = self._request(tuple(x.shape for x in inputs))
        return list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


def read_graph(program: Program, onnx: bytes, shapes: Shapes, precision: str) -> ov.Model:
    graph = core().read_model(onnx)
    graph.reshape({name: list(shape) for name, shape in zip(program.inputs, shapes, strict=True)})
    if precision == "int8" and isinstance(program, DetectorProgram):
        quantize(graph, program.info.activation_ranges, weight_levels=127 if has_vnni() else 63)
    return graph


def _compile(program: Program, onnx: bytes, precision: str, threads: int, shapes: Shapes) -> ov.InferRequest:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bfloat16" else "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # the node's other threads share these cores
    }
    traits = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES", "RANGE_FOR_STREAMS")
    processor = [*(core().get_property("CPU", trait) for trait in traits), has_vnni(), instruction_limit()]
    name = disk.key(program.identity(), shapes, precision, settings, processor, ov.get_version()) + ".blob"
    blob = disk.read(name)
    if blob is not None:
        return core().import_model(io.BytesIO(blob), "CPU", settings).create_infer_request()
    compiled = core().compile_model(read_graph(program, onnx, shapes, precision), "CPU", settings)
    disk.write(name, compiled.export_model().getvalue())
    return compiled.create_infer_request()
