"""What the trainer, the exporter and the pipeline need from a detector."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn

from uw_perception.errors import UserError


class Targets(NamedTuple):
    """The M boxes of a batch, ordered by image."""

    boxes: Tensor  # M×4, xyxy in pixels of the network's input
    labels: Tensor  # M
    images: Tensor  # M, the index in the batch

    def to(self, device: torch.device) -> Targets:
        return Targets(*(part.to(device, non_blocking=True) for part in self))


class Batch(NamedTuple):
    images: Tensor  # B×3×H×W, RGB in [0, 1]
    objects: Targets
    crowds: Targets  # regions where their class is neither rewarded nor punished


class Objective(nn.Module, ABC):
    """A detector with its loss, and any layers that only training needs."""

    @abstractmethod
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the named float32 terms whose sum is minimised."""


class Detector(nn.Module, ABC):
    @abstractmethod
    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Map B×3×H×W RGB in [0, 1] to B×N×4 xyxy boxes in pixels and B×N×K class logits."""

    @abstractmethod
    def objective(self, *, dense: bool = False, teacher: Detector | None = None) -> Objective:
        """Build the training loss.

        ``dense`` asks for one-to-many supervision where there is none by design, and ``teacher`` for distillation.
        """

    @abstractmethod
    def class_rows(self) -> list[str]:
        """Name the tensors of the state that have a row for each class."""

    def load_pretrained_backbone(self) -> None:
        """Download ImageNet weights into the backbone."""
        raise UserError("this architecture has no pretrained backbone: start from a model file with --from")


def shared_normaliser(count: Tensor) -> Tensor:
    """Divide a loss by this, and gradients averaged over processes are those of the joint batch."""
    if not dist.is_initialized():
        return count.clamp(min=1)
    total = count.detach().clone()
    dist.all_reduce(total)
    return total.clamp(min=1) / dist.get_world_size()


def in_crowds(points: Tensor, crowds: Targets, classes: int) -> Tensor:
    """Say, as B×N×K, which of B×N×2 points lie in a crowd region of each class."""
    batch, count, _ = points.shape
    at, regions = points[crowds.images], crowds.boxes[:, None]
    inside = ((at >= regions[..., :2]) & (at <= regions[..., 2:])).all(-1)
    hits = points.new_zeros(batch * classes, count)
    hits.index_add_(0, crowds.images * classes + crowds.labels, inside.to(hits.dtype))
    return hits.view(batch, classes, count).transpose(1, 2) > 0
