"""ONNX Runtime on the CPU, for ARM computers."""

from __future__ import annotations

import os

from uw_perception.inference.programs import Program
from uw_perception.inference.tracing import onnx_graph
from uw_perception.media.images import Array

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as the library loads

import onnxruntime as ort


class OnnxRuntimeBackend:
    name = "onnxruntime"
    device = "cpu"
    precision = "float32"

    def __init__(self, program: Program, threads: int, graph: bytes | None = None) -> None:
        ort.disable_telemetry_events()
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # an idle core saves the battery
        self._session = ort.InferenceSession(graph or onnx_graph(program), options, ["CPUExecutionProvider"])
        self._names = list(program.inputs)

    def run(self, *inputs: Array) -> list[Array]:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))
