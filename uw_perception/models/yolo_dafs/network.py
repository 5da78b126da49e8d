"""The whole YOLO-DAFS network."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_perception.errors import UserError
from uw_perception.models.detector import Batch, Detector, Objective
from uw_perception.models.yolo_dafs.attention import SCSA
from uw_perception.models.yolo_dafs.backbone import Backbone
from uw_perception.models.yolo_dafs.blocks import C3k2, downsample
from uw_perception.models.yolo_dafs.config import YoloDafsConfig
from uw_perception.models.yolo_dafs.head import DenseOutput, DynamicBlock, Towers, decode_boxes
from uw_perception.models.yolo_dafs.loss import task_aligned_loss


class Neck(nn.Module):
    """A top-down path and then a bottom-up one."""

    def __init__(self, config: YoloDafsConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.backbone.widths
        top_down, first, second = config.neck
        out = config.levels
        self.top_down = C3k2(coarse + middle, top_down, top_down // 2)
        self.fine = C3k2(top_down + fine, out[0], _hidden(out[0]))
        self.reduce_fine = downsample(out[0], first, adown=config.backbone.adown)
        self.middle = C3k2(first + top_down, out[1], _hidden(out[1]))
        self.reduce_middle = downsample(out[1], second, adown=config.backbone.adown)
        self.coarse = C3k2(second + coarse, out[2], _hidden(out[2]), nested=True)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        top_down = self.top_down(torch.cat([F.interpolate(maps[2], scale_factor=2.0), maps[1]], 1))
        fine = self.fine(torch.cat([F.interpolate(top_down, scale_factor=2.0), maps[0]], 1))
        middle = self.middle(torch.cat([self.reduce_fine(fine), top_down], 1))
        return [fine, middle, self.coarse(torch.cat([self.reduce_middle(middle), maps[2]], 1))]


def _hidden(width: int) -> int:
    return max(width // 2, 32)


class YoloDafs(Detector):
    def __init__(self, config: YoloDafsConfig, classes: int) -> None:
        super().__init__()
        self.backbone = Backbone(config.backbone)
        self.neck = Neck(config)
        self.attention = nn.ModuleList(SCSA(width) if config.scsa else nn.Identity() for width in config.levels)
        self.dynamic = nn.Sequential(
            *(DynamicBlock(config.levels[0], config.deformable_from) for _ in range(config.dynamic_blocks))
        )
        self.towers = Towers(config, classes)

    def forward(self, images: Tensor) -> DenseOutput:
        """Run B×3×H×W RGB in [0, 1], whose sides are multiples of 32."""
        levels = self.neck(self.backbone(images))
        return self.towers(self.dynamic([attend(x) for attend, x in zip(self.attention, levels, strict=True)]))

    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self(images)
        return decode_boxes(output.bins, output.points, output.strides), output.logits

    def objective(self, *, dense: bool = False, teacher: Detector | None = None) -> Objective:
        if teacher is not None:
            raise UserError("a YOLO-DAFS takes no teacher")
        return YoloDafsObjective(self)

    def class_rows(self) -> list[str]:
        return [name for name in self.state_dict() if name.startswith("towers.class_outputs.")]


class YoloDafsObjective(Objective):
    def __init__(self, model: YoloDafs) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return task_aligned_loss(self.model(batch.images), batch.objects, batch.crowds)
