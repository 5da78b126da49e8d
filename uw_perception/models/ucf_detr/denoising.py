"""Contrastive denoising: noisy copies of the true boxes, as extra queries while training."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from uw_perception.models.detector import Targets
from uw_perception.models.ucf_detr.boxes import from_corners, to_corners

LABEL_NOISE = 0.25


class Denoising(NamedTuple):
    """N extra queries for each image of each stream: in every group, the positives and then the negatives."""

    labels: Tensor  # (streams·B)×N; the number of classes marks padding
    boxes: Tensor  # (streams·B)×N×4
    positives: Tensor  # groups×M: the query of each true box's positive copy

    def mask(self, queries: int) -> Tensor:
        """The attention bias when ``queries`` ordinary ones follow: a group is seen by itself alone."""
        count, device = self.labels.shape[1], self.labels.device
        group = (torch.arange(count + queries, device=device) // (count // len(self.positives))).clamp(
            max=len(self.positives)
        )
        hidden = (group[:, None] != group) & (group < len(self.positives))
        return torch.zeros(hidden.shape, device=device).masked_fill_(hidden, -torch.inf)


def make_denoising(truth: Targets, batch: int, streams: int, classes: int, budget: int) -> Denoising:
    """Copy at least one true box, given as centre and size."""
    device, total = truth.boxes.device, len(truth.boxes)
    rank = torch.arange(total, device=device) - torch.searchsorted(truth.images, truth.images)
    most = int(rank.max()) + 1
    groups = max(1, budget // most)
    copies = torch.arange(2 * groups, device=device)[:, None]
    slots = copies * most + rank
    shape = (streams, 2 * groups, total)
    rows = torch.arange(streams, device=device)[:, None, None] * batch + truth.images

    redrawn = torch.rand(shape, device=device) < LABEL_NOISE
    labels = torch.full((streams * batch, 2 * groups * most), classes, device=device)
    labels[rows, slots] = torch.where(redrawn, torch.randint(classes, shape, device=device), truth.labels)

    reach = torch.rand((*shape, 4), device=device) + (copies % 2)[..., None]
    signs = torch.randint(2, reach.shape, device=device) * 2 - 1
    corners = (to_corners(truth.boxes) + signs * reach * truth.boxes[:, 2:].repeat(1, 2) / 2).clamp(0, 1)
    noisy = from_corners(corners)
    boxes = torch.zeros((*labels.shape, 4), device=device)
    boxes[rows, slots] = torch.cat([noisy[..., :2], noisy[..., 2:].abs()], -1)
    return Denoising(labels, boxes, slots[::2])
