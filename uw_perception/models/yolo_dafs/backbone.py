"""YOLO-DAFS's backbone, which the compact UCF-DETR shares."""

from __future__ import annotations

from torch import Tensor, nn

from uw_perception.models.layers import ConvNorm
from uw_perception.models.yolo_dafs.attention import C2PSF
from uw_perception.models.yolo_dafs.blocks import SPPF, C3k2, downsample
from uw_perception.models.yolo_dafs.config import BackboneConfig

STRIDES = (8, 16, 32)


class Backbone(nn.Module):
    """Map B×3×H×W to features at strides 8, 16 and 32."""

    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        self.widths = config.widths
        if len(config.stem) == 1:
            self.stem = nn.Sequential(ConvNorm(3, config.stem[0], 6, 4))
        else:
            first, second, third = config.stem
            self.stem = nn.Sequential(
                ConvNorm(3, first, 3, 2),
                downsample(first, second, adown=config.adown and config.adown_from <= 4),
                C3k2(second, third, third // 4),
            )
        sizes = zip(
            STRIDES, (config.stem[-1], *config.widths[:2]), config.entries, config.widths, config.hidden, strict=True
        )
        self.stages = nn.ModuleList(
            nn.Sequential(
                downsample(inputs, entry, adown=config.adown and config.adown_from <= stride),
                C3k2(entry, width, hidden, nested=stride > 8, dual=config.dual),
            )
            for stride, inputs, entry, width, hidden in sizes
        )
        self.context = nn.Sequential(SPPF(config.widths[-1]), C2PSF(config.widths[-1], focal=config.focal))

    def forward(self, images: Tensor) -> list[Tensor]:
        fine = self.stages[0](self.stem(images))
        middle = self.stages[1](fine)
        return [fine, middle, self.context(self.stages[2](middle))]
