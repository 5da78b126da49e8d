"""Task-aligned assignment, and the box, class and distribution focal losses."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from uw_perception.models.detector import Targets, in_crowds, shared_normaliser
from uw_perception.models.yolo_dafs.head import BINS, DenseOutput, decode_boxes

TOP_CELLS = 10
EPSILON = 1e-7

BoxesAt = Callable[[Tensor, Tensor], Tensor]  # from P images and cells to their P×4 predicted boxes


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """CIoU of N pairs of xyxy boxes."""
    size_a, size_b = a[:, 2:] - a[:, :2], b[:, 2:] - b[:, :2]
    overlap = (torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])).clamp(min=0)
    shared = overlap[:, 0] * overlap[:, 1]
    iou = shared / (size_a[:, 0] * size_a[:, 1] + size_b[:, 0] * size_b[:, 1] - shared + EPSILON)
    diagonal = (torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])).square().sum(1) + EPSILON
    distance = (a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]).square().sum(1) / 4
    angle_a, angle_b = (torch.atan(size[:, 0] / (size[:, 1] + EPSILON)) for size in (size_a, size_b))
    shape = 4 / math.pi**2 * (angle_a - angle_b).square()
    return iou - distance / diagonal - (shape / (1 - iou + shape + EPSILON)).detach() * shape


class Assignment(NamedTuple):
    """The P positive cells of a batch."""

    boxes: Tensor  # P indices of true boxes
    cells: Tensor  # P indices of cells, in the image of that box
    weights: Tensor  # P


@torch.no_grad()
def assign(boxes_at: BoxesAt, logits: Tensor, points: Tensor, objects: Targets, top_cells: int) -> Assignment:
    """Give each true box the cells inside it whose score and box agree with it best."""
    x, y = points.unbind(1)
    left, top, right, bottom = objects.boxes[..., None].unbind(1)
    inside = (x > left) & (x < right) & (y > top) & (y < bottom)
    box, cell = inside.nonzero(as_tuple=True)  # only these pairs are worth an IoU
    image = objects.images[box]
    overlap = complete_iou(objects.boxes[box], boxes_at(image, cell)).clamp(min=0)
    alignment = logits[image, cell, objects.labels[box]].float().sigmoid().sqrt() * overlap**6

    table = torch.full(inside.shape, -1.0, device=inside.device).index_put_((box, cell), alignment)
    best = table.topk(min(top_cells, len(x)), 1).indices
    chosen = torch.zeros_like(inside).scatter_(1, best, True)[box, cell]

    # A cell that several boxes chose goes to the box that overlaps its prediction most.
    slot, slots = image * len(x) + cell, len(logits) * len(x)
    contested = overlap.new_zeros(slots).index_add_(0, slot, chosen.float())[slot] > 1
    pair = torch.arange(len(slot), device=slot.device)
    leading = torch.where(overlap == _group_max(overlap, slot, slots), pair, -1)
    keep = torch.where(contested, pair == _group_max(leading, slot, slots), chosen).nonzero()[:, 0]

    box, overlap, alignment, count = box[keep], overlap[keep], alignment[keep], len(objects.boxes)
    weights = alignment * _group_max(overlap, box, count) / (_group_max(alignment, box, count) + 1e-9)
    return Assignment(box, cell[keep], weights)


def _group_max(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """For each value, the largest in its group."""
    return values.new_zeros(count).scatter_reduce_(0, groups, values, "amax", include_self=False)[groups]


def aligned_terms(
    assignment: Assignment, boxes_at: BoxesAt, logits: Tensor, points: Tensor, objects: Targets, crowds: Targets
) -> tuple[Tensor, Tensor, Tensor]:
    """The summed CIoU loss and cross-entropy, and the total weight to divide them by."""
    box, cell, weights = assignment
    image, logits = objects.images[box], logits.float()
    positive = (image, cell, objects.labels[box])
    wanted = torch.zeros_like(logits).index_put_(positive, weights)
    counted = ~in_crowds(points.expand(len(logits), -1, -1), crowds, logits.shape[2])
    counted = counted.float().index_put_(positive, torch.ones_like(weights))
    classes = F.binary_cross_entropy_with_logits(logits, wanted, counted, reduction="sum")
    boxes = ((1 - complete_iou(boxes_at(image, cell), objects.boxes[box])) * weights).sum()
    return boxes, classes, shared_normaliser(weights.sum())


def task_aligned_loss(output: DenseOutput, objects: Targets, crowds: Targets) -> dict[str, Tensor]:
    """The three terms with their gains. The paper's factor of the batch size is the recipe's ``summed_batch``."""

    def boxes_at(image: Tensor, cell: Tensor) -> Tensor:
        return decode_boxes(output.bins[image, cell], output.points[cell], output.strides[cell])

    box, cell, weights = assignment = assign(boxes_at, output.logits, output.points, objects, TOP_CELLS)
    boxes, classes, total = aligned_terms(assignment, boxes_at, output.logits, output.points, objects, crowds)

    bins, points, truth = output.bins[objects.images[box], cell].float(), output.points[cell], objects.boxes[box]
    distances = torch.cat([points - truth[:, :2], truth[:, 2:] - points], 1) / output.strides[cell]
    # The two bins around a distance share it linearly.
    shares = 1 - (distances.clamp(0, BINS - 1.01)[..., None] - torch.arange(BINS, device=bins.device)).abs()
    distribution = -((shares.clamp(min=0) * bins.log_softmax(-1)).sum(-1).mean(-1) * weights).sum()
    return {"box": 7.5 * boxes / total, "class": 0.5 * classes / total, "dfl": 1.5 * distribution / total}
