"""Plain float32 torch: the reference that the other back ends are checked against."""

from __future__ import annotations

import torch

from uw_perception.inference.network import Network
from uw_perception.media.images import Array, Image


class TorchBackend:
    name = "torch"
    precision = "float32"

    def __init__(self, network: Network, device: str = "cpu") -> None:
        self.device = device
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(self, canvas: Image) -> tuple[Array, Array]:
        boxes, scores = self._network(torch.from_numpy(canvas)[None].to(self.device))
        return boxes[0].cpu().numpy(), scores[0].cpu().numpy()
