"""What ``auto`` means: the fastest device, back end and precision that this machine has and the model allows."""

from __future__ import annotations

import logging
import os
import platform
import re
from functools import cache
from importlib.util import find_spec

from uw_perception.errors import UserError
from uw_perception.inference.backends import Backend
from uw_perception.inference.programs import EnhancerProgram, Program
from uw_perception.inference.runtime import BACKENDS, PRECISIONS, Runtime

_GPU_FILES = ("/dev/nvidiactl", "/dev/nvgpu", "/dev/nvhost-gpu", "/usr/lib/wsl/lib/libcuda.so")
_SUPPORTED = {
    "openvino": ("float32", "bfloat16", "int8"),
    "onnxruntime": ("float32",),
    "torch": ("float32", "float16"),
}
_NO_CUDA = (
    "this torch cannot use CUDA. Install a build for your GPU and driver: on a Jetson NVIDIA's own for your "
    "JetPack, elsewhere one from pytorch.org"
)


@cache
def choose_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise UserError(f"unknown device '{device}': choose from auto, cpu, cuda, cuda:N")
    if device == "cpu" or (device == "auto" and not any(map(os.path.exists, _GPU_FILES))):
        return "cpu"  # decided without importing torch
    import torch

    if not torch.cuda.is_available():
        if device != "auto":
            raise UserError(f"device is {device}, but {_NO_CUDA}")
        logging.getLogger(__name__).warning("Running on the CPU: there is a GPU, but %s", _NO_CUDA)
        return "cpu"
    if int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise UserError(f"device is {device}, but there are {torch.cuda.device_count()} GPUs")
    return "cuda" if device == "auto" else device


def installed_backends() -> list[str]:
    """The CPU back ends that can be imported, fastest first."""
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    order = ("openvino", "onnxruntime", "torch") if x86 else ("onnxruntime", "openvino", "torch")
    return [name for name in order if name == "torch" or (find_spec(name) and find_spec("onnx"))]


def open_backend(program: Program, runtime: Runtime) -> Backend:
    for name, value, known in (("back end", runtime.backend, BACKENDS), ("precision", runtime.precision, PRECISIONS)):
        if value not in known:
            raise UserError(f"unknown {name} '{value}': choose from {', '.join(known)}")
    name, precision = runtime.backend, runtime.precision
    if name not in ("auto", "torch") and runtime.device not in ("auto", "cpu"):
        raise UserError(f"the {name} back end runs on the CPU: for {runtime.device}, use torch")
    device = choose_device(runtime.device) if name in ("auto", "torch") else "cpu"
    if name == "auto":
        name = installed_backends()[0] if device == "cpu" else "torch"
    if isinstance(program, EnhancerProgram):
        precision = "float32"  # it magnifies small differences several hundred times
    if precision not in ("auto", *_SUPPORTED[name]) or (precision == "float16" and device == "cpu"):
        raise UserError(f"the {name} back end has no {precision} on the {device}")

    if name == "openvino":
        from uw_perception.inference.backends.openvino import OpenVinoBackend

        return OpenVinoBackend(program, precision, runtime.threads)
    if name == "onnxruntime":
        from uw_perception.inference.backends.onnxruntime import OnnxRuntimeBackend

        return OnnxRuntimeBackend(program, runtime.threads)
    import torch

    from uw_perception.inference.backends.cuda import GraphBackend
    from uw_perception.inference.backends.eager import TorchBackend

    if runtime.threads:
        torch.set_num_threads(runtime.threads)
    if device == "cpu":
        return TorchBackend(program.module())
    return GraphBackend(program, device, None if precision == "float32" else torch.float16)
