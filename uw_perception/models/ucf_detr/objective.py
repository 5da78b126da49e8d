"""What UCF-DETR is trained on: the raw stream's layers, its selected cells and its denoising queries."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from uw_perception.models.detector import Batch, Detector, Objective, Targets, shared_normaliser
from uw_perception.models.ucf_detr.boxes import from_corners, to_corners
from uw_perception.models.ucf_detr.denoising import make_denoising
from uw_perception.models.ucf_detr.imitation import Imitation
from uw_perception.models.ucf_detr.loss import match, set_loss
from uw_perception.models.ucf_detr.selection import Cells
from uw_perception.models.yolo_dafs.loss import aligned_terms, assign

if TYPE_CHECKING:
    from uw_perception.models.ucf_detr.network import UcfDetr

DENSE_CELLS = 5  # for each box; more would fill the queries with duplicates


class UcfDetrObjective(Objective):
    def __init__(self, model: UcfDetr, *, dense: bool, teacher: Detector | None) -> None:
        super().__init__()
        self.model, self._dense = model, dense
        self.imitation = None if teacher is None else Imitation(teacher, model.config.width)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        config, (count, _, height, width) = self.model.config, batch.images.shape
        extent = batch.images.new_tensor([width, height, width, height])
        truth = batch.objects._replace(boxes=from_corners(batch.objects.boxes / extent))
        crowds = batch.crowds._replace(boxes=batch.crowds.boxes / extent)
        denoising = None
        if config.denoising and len(truth.boxes):
            denoising = make_denoising(truth, count, 1 + config.cqi, self.model.classes, config.denoising)
        output = self.model(batch.images, denoising)
        extra = 0 if denoising is None else denoising.labels.shape[1]
        total = shared_normaliser(extent.new_tensor(len(truth.boxes)))
        dense = self._dense_loss(output.cells, batch.objects, batch.crowds, extent) if self._dense else None

        with torch.autocast(extent.device.type, enabled=False):
            all_boxes, all_logits = torch.stack(output.boxes), torch.stack(output.logits).float()
            boxes, logits = all_boxes[:, :, extra:], all_logits[:, :, extra:]
            if dense is None:
                boxes = torch.cat([boxes, output.selected_boxes[None]])
                logits = torch.cat([logits, output.selected_logits[None].float()])
            terms = set_loss(boxes, logits, match(boxes, logits, truth), truth, crowds, matchability=self._dense)
            losses = {name: term / total for name, term in terms.items()}
            if config.denoising:
                losses["denoising"] = torch.zeros_like(total)
            if denoising is not None:
                groups, boxes_each = denoising.positives.shape
                layer, group, box = torch.cartesian_prod(
                    *(torch.arange(n, device=extent.device) for n in (config.layers, groups, boxes_each))
                ).T
                pairs = torch.stack([layer, box, denoising.positives[group, box]])
                terms = set_loss(all_boxes[:, :, :extra], all_logits[:, :, :extra], pairs, truth, crowds)
                losses["denoising"] = sum(terms.values()) / (total * groups)
        if self.imitation is not None:
            losses["imitation"] = self.imitation(batch.images, output.cells.features)
        return losses if dense is None else {**losses, "dense": dense}

    def _dense_loss(self, cells: Cells, objects: Targets, crowds: Targets, extent: Tensor) -> Tensor:
        """Train query selection on every cell as a one-stage detector is, several cells to a box."""

        def boxes_at(image: Tensor, cell: Tensor) -> Tensor:
            return (
                to_corners(self.model.selection.heads.refine(cells.features[image, cell], cells.anchors[cell])) * extent
            )

        points = cells.anchors[:, :2] * extent[:2]
        assignment = assign(boxes_at, cells.logits, points, objects, DENSE_CELLS)
        boxes, classes, total = aligned_terms(assignment, boxes_at, cells.logits, points, objects, crowds)
        return (7.5 * boxes + 1.5 * classes) / total
