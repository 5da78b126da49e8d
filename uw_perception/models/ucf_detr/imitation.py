"""Distillation: the encoder learns what a trained YOLO-DAFS sees in each cell, which says far more than a few boxes."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from uw_perception.errors import UserError
from uw_perception.models.detector import Detector
from uw_perception.models.yolo_dafs.network import YoloDafs

GAIN = 20


class Imitation(nn.Module):
    def __init__(self, teacher: Detector, width: int) -> None:
        super().__init__()
        if not isinstance(teacher, YoloDafs):
            raise UserError("the teacher must be a YOLO-DAFS")
        self.teacher = teacher.requires_grad_(False)
        self.readouts = nn.ModuleList(nn.Linear(width, teacher.towers.width) for _ in range(3))
        for tensor in self.readouts.parameters():
            nn.init.zeros_(tensor)  # random ones would pull a trained encoder out of shape

    def forward(self, images: Tensor, cells: Tensor) -> Tensor:
        """The share of the teacher's variance that B×A×D ``cells`` leave unexplained, weighted towards objects."""
        with torch.no_grad():
            taught = self.teacher.eval()(images)
        levels = [torch.cat(pair, 1).permute(0, 2, 3, 1).flatten(1, 2).float() for pair in taught.features]
        own = cells.split([level.shape[1] for level in levels], 1)
        errors = [
            (readout(part).float() - wanted).square().mean(2) / (wanted.var((0, 1)).mean() + 1e-6)
            for readout, part, wanted in zip(self.readouts, own, levels, strict=True)
        ]
        weights = taught.logits.float().amax(2).sigmoid().sqrt()
        return GAIN * (torch.cat(errors, 1) * weights).sum() / (weights.sum() + 1e-6)
