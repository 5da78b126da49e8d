"""Boxes inside UCF-DETR: centre and size, as fractions of the image."""

from __future__ import annotations

import torch
from torch import Tensor


def to_corners(boxes: Tensor) -> Tensor:
    return torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def from_corners(corners: Tensor) -> Tensor:
    return torch.cat([(corners[..., :2] + corners[..., 2:]) / 2, corners[..., 2:] - corners[..., :2]], -1)


def refine(boxes: Tensor, change: Tensor, *, relative: bool) -> Tensor:
    """Apply a head's output: in logit space as the paper does, or in units of the box's own size."""
    change = change.float()
    if relative:
        sizes = boxes[..., 2:]
        return torch.cat(
            [boxes[..., :2] + change[..., :2] * sizes / 4, sizes * (change[..., 2:] / 2).clamp(-3, 3).exp()], -1
        )
    return ((boxes.clamp(min=1e-5) / (1 - boxes).clamp(min=1e-5)).log() + change).sigmoid()


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes that broadcast together."""
    shared, hull = [], []
    for axis in (0, 1):
        distance = (a[..., axis] - b[..., axis]).abs()
        side_a, side_b = a[..., axis + 2], b[..., axis + 2]
        shared.append(torch.minimum((side_a + side_b) / 2 - distance, torch.minimum(side_a, side_b)).clamp(min=0))
        hull.append(torch.maximum((side_a + side_b) / 2 + distance, torch.maximum(side_a, side_b)))
    union = a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - shared[0] * shared[1] + 1e-9
    iou = shared[0] * shared[1] / union
    return iou, iou - 1 + union / (hull[0] * hull[1] + 1e-9)
