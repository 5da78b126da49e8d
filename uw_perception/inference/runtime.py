"""Where and how to run a model."""

from __future__ import annotations

from dataclasses import dataclass

BACKENDS = ("auto", "openvino", "onnxruntime", "torch")
PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")


@dataclass(frozen=True)
class Runtime:
    backend: str = "auto"
    device: str = "auto"  # or cpu, cuda, cuda:N
    precision: str = "auto"
    threads: int = 0  # every core
