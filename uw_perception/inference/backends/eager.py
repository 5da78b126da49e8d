"""Plain float32 torch: the reference that the other back ends are checked against."""

from __future__ import annotations

import torch
from torch import nn

from uw_perception.media.images import Array


class TorchBackend:
    name = "torch"
    precision = "float32"

    def __init__(self, module: nn.Module, device: str = "cpu") -> None:
        self.device = device
        self.module = module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(self, *inputs: Array) -> list[Array]:
        return [x.cpu().numpy() for x in self.module(*(torch.from_numpy(x).to(self.device) for x in inputs))]
