"""The whole UCF-DETR network."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from uw_perception.models.detector import Detector, Objective
from uw_perception.models.enhancer import Enhancer
from uw_perception.models.ucf_detr.boxes import to_corners
from uw_perception.models.ucf_detr.config import UcfDetrConfig
from uw_perception.models.ucf_detr.decoder import Decoder
from uw_perception.models.ucf_detr.denoising import Denoising
from uw_perception.models.ucf_detr.encoder import Encoder
from uw_perception.models.ucf_detr.objective import UcfDetrObjective
from uw_perception.models.ucf_detr.resnet import ResNet
from uw_perception.models.ucf_detr.selection import Cells, Selection
from uw_perception.models.yolo_dafs.backbone import Backbone


class Output(NamedTuple):
    """The raw stream's predictions. Boxes are centre and size, as fractions of the image."""

    boxes: list[Tensor]  # by layer, B×(denoising + Q)×4
    logits: list[Tensor]
    selected_boxes: Tensor  # B×Q×4
    selected_logits: Tensor
    cells: Cells


class UcfDetr(Detector):
    def __init__(self, config: UcfDetrConfig, classes: int) -> None:
        super().__init__()
        self.config, self.classes = config, classes
        self.enhancer = Enhancer(config.tone)
        self.backbone = ResNet(config.resnet) if config.resnet else Backbone(config.backbone)
        self.encoder = Encoder(config, self.backbone.widths)
        self.selection = Selection(config, classes)
        self.decoder = Decoder(config, classes)
        self.label_content = nn.Embedding(classes + 1, config.width, padding_idx=classes)

    def forward(self, images: Tensor, denoising: Denoising | None = None) -> Output:
        """Run B×3×H×W RGB in [0, 1], whose sides are multiples of 32."""
        batch = int(images.shape[0])
        if self.config.cfp or self.config.cqi:
            images = torch.cat([images, self.enhancer(images)])
        memory, cells, chosen = self.selection(self.encoder(self.backbone(images)))
        selected = self.selection.heads.refine(chosen.features, chosen.anchors)
        content, boxes, mask = chosen.features.detach(), selected.detach(), None
        if denoising is not None:
            mask = denoising.mask(content.shape[1])
            content = torch.cat([self.label_content(denoising.labels), content], 1)
            boxes = torch.cat([denoising.boxes, boxes], 1)
        all_boxes, all_logits = self.decoder(content, boxes, memory, mask)
        raw_cells = Cells(cells.features[:batch], cells.logits[:batch], cells.anchors)
        return Output(all_boxes, all_logits, selected[:batch], chosen.logits[:batch], raw_cells)

    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self(images)
        left, top, right, bottom = to_corners(output.boxes[-1]).unbind(-1)
        height, width = images.shape[2:]
        return torch.stack([left * width, top * height, right * width, bottom * height], -1), output.logits[-1]

    def objective(self, *, dense: bool = False, teacher: Detector | None = None) -> Objective:
        return UcfDetrObjective(self, dense=dense, teacher=teacher)

    def class_rows(self) -> list[str]:
        return [name for name in self.state_dict() if ".heads.classes." in name or name.startswith("label_content.")]

    def load_pretrained_backbone(self) -> None:
        if isinstance(self.backbone, ResNet):
            self.backbone.download()
        else:
            super().load_pretrained_backbone()
