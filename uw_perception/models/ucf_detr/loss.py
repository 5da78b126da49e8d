"""Hungarian matching, and the varifocal, L1 and GIoU losses."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uw_perception.models.detector import Targets, in_crowds
from uw_perception.models.ucf_detr.boxes import overlaps


def matching_cost(boxes: Tensor, logits: Tensor, truth: Targets) -> Tensor:
    """From L×B×Q predictions, the L×M×Q cost of giving each true box each query of its image."""
    p = logits.permute(0, 1, 3, 2)[:, truth.images, truth.labels].sigmoid()
    focal = 0.25 * (1 - p) ** 2 * -(p + 1e-8).log() - 0.75 * p**2 * -(1 - p + 1e-8).log()
    predicted, true = boxes[:, truth.images], truth.boxes[:, None]
    return 2 * focal + 5 * (predicted - true).abs().sum(-1) - 2 * overlaps(predicted, true)[1]


@torch.no_grad()
def match(boxes: Tensor, logits: Tensor, truth: Targets) -> Tensor:
    """Match every layer and image, with one trip to the host. Returns 3×P: layer, true box and query."""
    from scipy.optimize import linear_sum_assignment

    costs = matching_cost(boxes, logits, truth).nan_to_num(1e6, 1e6, -1e6).cpu().numpy()
    _, starts, counts = np.unique(truth.images.cpu().numpy(), return_index=True, return_counts=True)
    pairs = [np.zeros((3, 0), np.int64)]
    for layer, cost in enumerate(costs):
        for start, count in zip(starts, counts, strict=True):
            rows, queries = linear_sum_assignment(cost[start : start + count])
            pairs.append(np.stack([np.full_like(rows, layer), rows + start, queries]))
    return torch.from_numpy(np.hstack(pairs)).to(boxes.device)


def set_loss(
    boxes: Tensor, logits: Tensor, pairs: Tensor, truth: Targets, crowds: Targets, *, matchability: bool = False
) -> dict[str, Tensor]:
    """The three terms with their gains, summed over L×B×Q predictions of which ``pairs`` are the positives.

    The varifocal loss weighs a match by its IoU, so a poor one teaches little. With ``matchability``
    (Huang et al., 2025) every match weighs the same.
    """
    layer, box, query = pairs
    image, true = truth.images[box], truth.boxes[box]
    matched = boxes[layer, image, query]
    iou, generalised = overlaps(matched, true)
    positive = (layer, image, query, truth.labels[box])
    ignored = torch.stack([in_crowds(own[..., :2], crowds, logits.shape[-1]) for own in boxes.detach()])
    scores, quality = logits.detach().sigmoid(), iou.detach()
    if matchability:
        weights, quality = (scores**1.5 * ~ignored).index_put_(positive, torch.ones_like(quality)), quality**1.5
    else:
        weights = (0.75 * scores.square() * ~ignored).index_put_(positive, quality)
    wanted = torch.zeros_like(logits).index_put_(positive, quality)
    return {
        "class": F.binary_cross_entropy_with_logits(logits, wanted, weights, reduction="sum"),
        "l1": 5 * (matched - true).abs().sum(),
        "giou": 2 * (1 - generalised).sum(),
    }
