"""torch on a GPU: bytes go up from pinned memory, and the whole step replays as one CUDA graph."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import lru_cache, partial

import torch
from torch import Tensor, nn

from uw_perception.inference.agreement import TOLERANCE, disagreement, probe
from uw_perception.inference.backends import SHAPES_KEPT
from uw_perception.inference.backends.eager import TorchBackend
from uw_perception.inference.programs import DetectorProgram, Program
from uw_perception.media.images import Array

Signature = tuple[tuple[tuple[int, ...], torch.dtype], ...]


class _Step:
    """One input shape with its fixed buffers. On a CPU, as in the tests, it runs without the capture."""

    def __init__(
        self, module: nn.Module, device: torch.device, half: torch.dtype | None, capture: bool, signature: Signature
    ) -> None:
        self._module, self._device, self._half = module, device, half
        on_gpu = device.type == "cuda"
        self._staged = [torch.zeros(shape, dtype=dtype, pin_memory=on_gpu) for shape, dtype in signature]
        self._inputs = [staged.to(device, copy=True) for staged in self._staged]
        self._graph = self._capture() if on_gpu and capture else None
        if self._graph is None:
            self._outputs = self._forward()
        self._results = [torch.empty(x.shape, dtype=x.dtype, pin_memory=on_gpu) for x in self._outputs]

    def __call__(self, inputs: Sequence[Tensor]) -> list[Array]:
        for given, staged, placed in zip(inputs, self._staged, self._inputs, strict=True):
            placed.copy_(staged.copy_(given), non_blocking=True)
        if self._graph is None:
            self._outputs = self._forward()
        else:
            self._graph.replay()
        for result, output in zip(self._results, self._outputs, strict=True):
            result.copy_(output)
        return [result.numpy() for result in self._results]

    def _forward(self) -> Sequence[Tensor]:
        with torch.autocast(self._device.type, self._half, enabled=self._half is not None, cache_enabled=False):
            return self._module(*self._inputs)

    def _capture(self) -> torch.cuda.CUDAGraph:
        with torch.cuda.device(self._device):
            stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(3):  # libraries choose kernels and allocate on their first runs
                    self._forward()
            stream.synchronize()
            # Another thread may be running the other detector meanwhile.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._outputs = self._forward()
        return graph


class GraphBackend:
    """Takes the fastest of half precision, the graph and plain steps that agrees with eager float32 on a probe."""

    name = "torch"

    def __init__(self, program: Program, device: str, half: torch.dtype | None) -> None:
        self.device = device
        self._eager = TorchBackend(program.module(), device)
        if not isinstance(program, DetectorProgram):
            self._use(None, capture=False)
            return
        image = probe(program.info)
        expected = self._eager.run(image)
        for dtype in dict.fromkeys([half, None]):
            self._use(dtype, capture=True)
            try:
                difference = disagreement(expected, self.run(image))
                if difference <= TOLERANCE:
                    return
                reason = f"it differs from eager float32 by {difference:.3f}"
            except RuntimeError as error:
                reason = str(error).splitlines()[0]
            logging.getLogger(__name__).warning("Not using a %s graph on %s: %s", self.precision, device, reason)
        self._use(None, capture=False)

    def _use(self, half: torch.dtype | None, *, capture: bool) -> None:
        self.precision = str(half or torch.float32).removeprefix("torch.")
        self._step = lru_cache(SHAPES_KEPT)(
            partial(_Step, self._eager.module, torch.device(self.device), half, capture)
        )

    @torch.no_grad()
    def run(self, *inputs: Array) -> list[Array]:
        tensors = [torch.from_numpy(x) for x in inputs]
        return self._step(tuple((tuple(x.shape), x.dtype) for x in tensors))(tensors)
