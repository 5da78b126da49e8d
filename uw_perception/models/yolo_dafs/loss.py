"""Task-aligned assignment, and the box, class and distribution focal losses."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from uw_perception.models.detector import Targets, in_crowds, shared_normaliser
from uw_perception.models.yolo_dafs.head import BINS, DenseOutput, decode_boxes

TOP_CELLS = 10
EPSILON = 1e-7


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
def assign(output: DenseOutput, objects: Targets) -> Assignment:
    """Give each true box the cells inside it whose score and box agree with it best."""
    x, y = output.points.unbind(1)
    left, top, right, bottom = objects.boxes[..., None].unbind(1)
    inside = (x > left) & (x < right) & (y > top) & (y < bottom)
    box, cell = inside.nonzero(as_tuple=True)  # only these pairs are worth an IoU
    image = objects.images[box]
    predicted = decode_boxes(output.bins[image, cell], output.points[cell], output.strides[cell])
    overlap = complete_iou(objects.boxes[box], predicted).clamp(min=0)
    alignment = output.logits[image, cell, objects.labels[box]].float().sigmoid().sqrt() * overlap**6

    table = torch.full(inside.shape, -1.0, device=inside.device).index_put_((box, cell), alignment)
    best = table.topk(min(TOP_CELLS, len(x)), 1).indices
    chosen = torch.zeros_like(inside).scatter_(1, best, True)[box, cell]

    # A cell that several boxes chose goes to the box that overlaps its prediction most.
    slot, slots = image * len(x) + cell, output.logits.shape[0] * len(x)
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


def task_aligned_loss(output: DenseOutput, objects: Targets, crowds: Targets) -> dict[str, Tensor]:
    """The three terms with their gains, for one image: the optimiser's recipe scales them by the batch."""
    with torch.autocast(output.logits.device.type, enabled=False):
        box, cell, weights = assign(output, objects)
        image, truth = objects.images[box], objects.boxes[box]
        total = shared_normaliser(weights.sum())

        logits = output.logits.float()
        positive = (image, cell, objects.labels[box])
        wanted = torch.zeros_like(logits).index_put_(positive, weights)
        counted = ~in_crowds(output.points.expand(len(logits), -1, -1), crowds, logits.shape[2])
        counted = counted.float().index_put_(positive, torch.ones_like(weights))
        classes = F.binary_cross_entropy_with_logits(logits, wanted, counted, reduction="sum")

        bins, points, strides = output.bins[image, cell].float(), output.points[cell], output.strides[cell]
        boxes = (1 - complete_iou(decode_boxes(bins, points, strides) / strides, truth / strides)) @ weights

        distances = (torch.cat([points - truth[:, :2], truth[:, 2:] - points], 1) / strides).clamp(0, BINS - 1.01)
        # The two bins around a distance share it linearly.
        shares = (1 - (distances[..., None] - torch.arange(BINS, device=bins.device)).abs()).clamp(min=0)
        distribution = -(shares * bins.log_softmax(-1)).sum(-1).mean(-1) @ weights
    return {"box": 7.5 * boxes / total, "class": 0.5 * classes / total, "dfl": 1.5 * distribution / total}
