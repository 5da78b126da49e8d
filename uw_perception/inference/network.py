"""A detector as every back end runs it: bytes in, boxes and scores out."""

from __future__ import annotations

import copy

import torch
from torch import Tensor, nn

from uw_perception.models.detector import Detector
from uw_perception.models.enhancer import Enhancer
from uw_perception.models.layers import fold
from uw_perception.models.preprocessing import Preprocessing


def input_stage(preprocessing: Preprocessing) -> nn.Module:
    """What comes between RGB in [0, 1] and the detector."""
    return Enhancer(preprocessing.enhance) if preprocessing.enhance else nn.Identity()


class Network(nn.Module):
    """Map B×H×W×3 uint8 RGB to B×N×4 xyxy boxes and B×N×K scores, with a folded copy of ``model``."""

    def __init__(self, model: Detector, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.input_stage = input_stage(preprocessing)
        self.model = copy.deepcopy(model)
        fold(self.model)
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = self.model.predict(self.input_stage((pixels.float() / 255).permute(0, 3, 1, 2)))
        return boxes.float(), torch.sigmoid(logits.float())
