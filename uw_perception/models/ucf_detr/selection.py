"""Query selection: the cells most like an object start the decoder's queries."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from uw_perception.models.layers import ConvNorm, cell_centres
from uw_perception.models.ucf_detr.attention import perceptron
from uw_perception.models.ucf_detr.boxes import refine
from uw_perception.models.ucf_detr.config import UcfDetrConfig


class Heads(nn.Module):
    """Class logits, and a correction to a box."""

    def __init__(self, config: UcfDetrConfig, classes: int) -> None:
        super().__init__()
        self.relative = config.relative_boxes
        self.classes = nn.Linear(config.width, classes)
        self.box = perceptron(config.width, config.width, config.width, 4)
        nn.init.constant_(self.classes.bias, math.log(0.01 / 0.99))
        for tensor in self.box[-1].parameters():
            nn.init.zeros_(tensor)

    def refine(self, features: Tensor, boxes: Tensor) -> Tensor:
        return refine(boxes, self.box(features), relative=self.relative)


class Cells(NamedTuple):
    """All A cells of the memory."""

    features: Tensor  # B×A×D
    logits: Tensor  # B×A×K
    anchors: Tensor  # A×4


class Selection(nn.Module):
    def __init__(self, config: UcfDetrConfig, classes: int) -> None:
        super().__init__()
        self.config = config
        self.project = nn.ModuleList(ConvNorm(config.width, config.width, act=False) for _ in range(3))
        self.features = nn.Sequential(nn.Linear(config.width, config.width), nn.LayerNorm(config.width))
        self.heads = Heads(config, classes)

    def forward(self, maps: list[Tensor]) -> tuple[list[Tensor], Cells, Cells]:
        """Return the memory as B×H×W×D maps, all its cells, and the chosen ones, whose anchors are B×Q×4."""
        memory = [project(x).permute(0, 2, 3, 1) for project, x in zip(self.project, maps, strict=True)]
        anchors = torch.cat([self._anchors(x, level) for level, x in enumerate(memory)])
        flat = torch.cat([x.flatten(1, 2) for x in memory], 1)
        if not self.config.relative_boxes:  # logit space has no room at the very edge
            flat = flat * ((anchors > 0.01) & (anchors < 0.99)).all(1, keepdim=True)
        features = self.features(flat)
        logits = self.heads.classes(features)
        count = min(self.config.queries, int(flat.shape[1]))
        if self.training and self.config.cells_per_query:
            count = min(count, flat.shape[1] // self.config.cells_per_query)
        best = logits.float().amax(2).topk(count, 1).indices
        rows = best + torch.arange(flat.shape[0], device=flat.device)[:, None] * flat.shape[1]
        chosen = Cells(features.flatten(0, 1)[rows], logits.flatten(0, 1)[rows], anchors[best])
        return memory, Cells(features, logits, anchors), chosen

    def _anchors(self, features: Tensor, level: int) -> Tensor:
        cells = cell_centres(features.shape[1], features.shape[2], features.device)
        extent = cells[-1] + 0.5
        # Four cells are the paper's 0.05·2^level of a 640-pixel side.
        sides = 4 / extent if self.config.relative_boxes else 0.05 * 2**level
        return torch.cat([cells / extent, torch.ones_like(cells) * sides], 1)
