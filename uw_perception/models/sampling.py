"""Deformable sampling, for YOLO-DAFS's convolutions and UCF-DETR's attention alike.

The map is kept channels last, as a table with a row for each pixel. A bilinear sample is then a weighted
sum of four rows, which is what ``embedding_bag`` computes, with its gradients, in one pass.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor


def sample(maps: Tensor, x: Tensor, y: Tensor, weights: Tensor, points: int = 1) -> Tensor:
    """Sum weighted bilinear samples, zero outside the map.

    Args:
        maps: B×H×W×C.
        x, y: B×N×P positions in pixels, with the centre of the first pixel at 0.
        weights: B×N×P.
        points: P.

    Returns:
        B×N×C: for each of the N, the weighted sum of its P samples.
    """
    batch, height, width, channels = maps.shape
    # With a border of zeros, one wide before and two after, the corners of a clamped point are all in the table.
    table = F.pad(maps, (0, 0, 1, 2, 1, 2)).reshape(-1, channels)
    pitch = width + 3
    x, y, weights = (part.float().flatten(1) for part in (x, y, weights))  # long rows vectorise
    x = torch.minimum(x.clamp(min=-1), x.new_zeros(()) + width)
    y = torch.minimum(y.clamp(min=-1), y.new_zeros(()) + height)
    left, top = x.detach().floor(), y.detach().floor()
    across, lower = x - left, (y - top) * weights
    upper = weights - lower
    upper_right, lower_right = upper * across, lower * across
    first = (torch.arange(batch, device=maps.device) * (height + 3) + 1) * pitch + 1
    corner = top.long() * pitch + left.long() + first[:, None]
    shares = [s.reshape(-1, points) for s in (upper - upper_right, upper_right, lower - lower_right, lower_right)]
    rows = [r.reshape(-1, points) for r in (corner, corner + 1, corner + pitch, corner + (pitch + 1))]
    if torch.jit.is_tracing():
        # ONNX has no bag of embeddings. Its runtimes fuse a chain of products and sums, but reduce slowly.
        terms = [F.embedding(r, table) * s[..., None] for r, s in zip(rows, shares, strict=True)]
        bilinear = sum(terms[1:], terms[0])
        parts = bilinear.split(1, 1) if points > 1 else [bilinear]
        return sum(parts[1:], parts[0]).reshape(batch, -1, channels)
    # The clamp keeps a NaN position from indexing outside the table; its share still carries the NaN on.
    bags = torch.cat(rows, 1).clamp(0, table.shape[0] - 1)
    sums = F.embedding_bag(bags, table.float(), mode="sum", per_sample_weights=torch.cat(shares, 1))
    return sums.to(maps.dtype).reshape(batch, -1, channels)


def deformable_columns(features: Tensor, offsets: Tensor, mask: Tensor, stride: int = 1) -> Tensor:
    """Sample the taps of a modulated deformable 3×3 convolution.

    Args:
        features: B×C×H×W.
        offsets: B×18×h×w, the (row, column) shift of each tap in pixels of ``features``.
        mask: B×9×h×w.

    Returns:
        B×h×w×9C, tap by tap. :func:`convolve_columns` finishes the convolution.
    """
    batch, _, height, width = mask.shape
    taps = torch.arange(9, device=mask.device)
    rows = torch.arange(height, device=mask.device)[:, None, None] * stride + (taps // 3 - 1)
    columns = torch.arange(width, device=mask.device)[:, None] * stride + (taps % 3 - 1)
    shifts = offsets.permute(0, 2, 3, 1).float()
    sampled = sample(
        features.permute(0, 2, 3, 1),
        (shifts[..., 1::2] + columns).reshape(batch, -1, 1),
        (shifts[..., 0::2] + rows).reshape(batch, -1, 1),
        mask.permute(0, 2, 3, 1).reshape(batch, -1, 1).float(),
    )
    return sampled.reshape(batch, height, width, 9 * int(features.shape[1]))


def convolve_columns(columns: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Apply an O×C×3×3 kernel to the result of :func:`deformable_columns`, giving B×O×h×w."""
    return F.linear(columns, weight.permute(0, 2, 3, 1).flatten(1), bias).permute(0, 3, 1, 2)
