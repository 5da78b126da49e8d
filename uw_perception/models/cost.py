"""What a model costs."""

from __future__ import annotations

import torch
from torch.utils.flop_counter import FlopCounterMode

from uw_perception.models.detector import Detector


def trainable_parameters(model: Detector) -> int:
    return sum(weight.numel() for weight in model.parameters() if weight.requires_grad)


def gigaflops(model: Detector, side: int = 640) -> float:
    """Twice the multiply-adds of every convolution and matrix product, deformable ones too, on a square input."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.eval().predict(torch.zeros(1, 3, side, side))
    return counter.get_total_flops() / 1e9
