"""DyHead-GDC: dynamic blocks across the levels, then a box tower and a class tower on each."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_perception.models.layers import ConvNorm, cell_centres
from uw_perception.models.sampling import convolve_columns, deformable_columns
from uw_perception.models.yolo_dafs.backbone import STRIDES
from uw_perception.models.yolo_dafs.config import YoloDafsConfig

BINS = 16


class DeformableConv(nn.Module):
    """A 3×3 kernel and its group normalisation, applied to taps that are already sampled."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, 3, padding=1)
        self.norm = nn.GroupNorm(16, width)
        assert self.conv.bias is not None
        nn.init.zeros_(self.conv.bias)

    def forward(self, columns: Tensor) -> Tensor:
        return self.norm(convolve_columns(columns, self.conv.weight, self.conv.bias))

    def regular(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


class DynamicBlock(nn.Module):
    """Spatial, scale and task attention over three levels of one width."""

    def __init__(self, width: int, deformable_from: int) -> None:
        super().__init__()
        self.deformable_from = deformable_from
        self.field = nn.Conv2d(width, 27, 3, padding=1)
        self.same, self.fine, self.coarse = (DeformableConv(width) for _ in range(3))
        self.scale = nn.Linear(width, 1)
        self.task = nn.Sequential(nn.Linear(width, width // 4), nn.ReLU(), nn.Linear(width // 4, 4 * width))
        nn.init.normal_(self.scale.weight, std=0.01)
        nn.init.zeros_(self.scale.bias)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        terms: list[list[Tensor]] = [[] for _ in levels]
        from_above: dict[int, Tensor] = {}
        for level, (stride, x) in enumerate(zip(STRIDES, levels, strict=True)):
            if stride < self.deformable_from:
                terms[level].append(self.same.regular(x))
                continue
            offsets, mask = self.field(x).split([18, 9], 1)
            mask = mask.sigmoid()
            columns = deformable_columns(x, offsets, mask)
            terms[level].append(self.same(columns))
            if level > 0:
                terms[level].append(self.fine(deformable_columns(levels[level - 1], offsets, mask, 2)))
                from_above[level - 1] = self.coarse(columns)  # the same map and field, so the same samples
        return [self._combine(own, from_above.get(level)) for level, own in enumerate(terms)]

    def _combine(self, terms: list[Tensor], from_above: Tensor | None) -> Tensor:
        count = len(terms) + (from_above is not None)
        parts, mean = [], None
        for term in terms if from_above is None else [*terms, from_above]:
            pooled = term.mean((2, 3))
            weight = F.hardsigmoid(self.scale(pooled).relu()) / count
            mean = weight * pooled if mean is None else mean + weight * pooled
            parts.append(term * weight[..., None, None])
        if from_above is not None:
            parts[-1] = F.interpolate(parts[-1], scale_factor=2.0)
        mixed = sum(parts[1:], parts[0])
        theta = (F.hardsigmoid(self.task(mean)) - 0.5)[..., None, None]
        a1, b1, a2, b2 = theta.split(self.scale.in_features, 1)
        return torch.maximum(mixed * (1 + 2 * a1) + b1, mixed * (2 * a2) + b2)  # dynamic ReLU


class GDConv(nn.Module):
    """Ghost convolution: half the outputs are a cheap depthwise function of the other half."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.primary = nn.Conv2d(inputs, half, 1)
        self.ghost = nn.Conv2d(half, half, 5, padding=2, groups=half)
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)

    def forward(self, x: Tensor) -> Tensor:
        primary = self.primary(x)
        return F.silu(self.norm(torch.cat([primary, self.ghost(primary)], 1)))


class DenseOutput(NamedTuple):
    """Predictions at the A cells of all levels, finest level first, row by row."""

    bins: Tensor  # B×A×4×16 logits of the distance to the left, top, right and bottom edges, in cells
    logits: Tensor  # B×A×K
    points: Tensor  # A×2 centres of the cells, in pixels
    strides: Tensor  # A×1
    features: list[tuple[Tensor, Tensor]]  # the last maps of each level's box tower and class tower


def decode_boxes(bins: Tensor, points: Tensor, strides: Tensor) -> Tensor:
    """Turn …×4×16 bin logits at their cells into …×4 xyxy pixels."""
    values = torch.arange(BINS, device=bins.device, dtype=torch.float32)
    if torch.jit.is_tracing():  # runtimes are slow at many short softmaxes, and fast at one matrix product
        edges = torch.eye(4).repeat_interleave(BINS, 0)
        sums = bins.flatten(-2).clamp(-60, 60).exp() @ torch.cat([edges * values.repeat(4)[:, None], edges], 1)
        distances = sums[..., :4] / sums[..., 4:] * strides
    else:
        distances = (bins.float().softmax(-1) * values).sum(-1) * strides
    return torch.cat([points - distances[..., :2], points + distances[..., 2:]], -1)


class Towers(nn.Module):
    def __init__(self, config: YoloDafsConfig, classes: int) -> None:
        super().__init__()
        box_width, class_width = config.box_width, config.class_width
        edge_bias = 1 - config.small_start * torch.arange(BINS).repeat(4)
        self.classes, self.width = classes, box_width + class_width
        self.box_towers, self.class_towers = nn.ModuleList(), nn.ModuleList()
        self.box_outputs, self.class_outputs = nn.ModuleList(), nn.ModuleList()
        for width, stride in zip(config.levels, STRIDES, strict=True):
            first = GDConv(width, box_width) if config.ghost else ConvNorm(width, box_width, 3)
            self.box_towers.append(nn.Sequential(first, ConvNorm(box_width, box_width, 3)))
            self.box_outputs.append(_output(box_width, 4 * BINS, edge_bias))
            layers = []
            for inputs in (width, *[class_width] * (config.class_depth - 1)):
                layers += [ConvNorm(inputs, inputs, 3, groups=inputs), ConvNorm(inputs, class_width)]
            self.class_towers.append(nn.Sequential(*layers))
            self.class_outputs.append(_output(class_width, classes, math.log(5 / classes / (640 / stride) ** 2)))

    def forward(self, levels: list[Tensor]) -> DenseOutput:
        bins, logits, points, strides, features = [], [], [], [], []
        for level, (x, stride) in enumerate(zip(levels, STRIDES, strict=True)):
            batch, _, height, width = x.shape
            features.append((self.box_towers[level](x), self.class_towers[level](x)))
            edges, scores = self.box_outputs[level](features[-1][0]), self.class_outputs[level](features[-1][1])
            bins.append(edges.permute(0, 2, 3, 1).reshape(batch, -1, 4, BINS))
            logits.append(scores.permute(0, 2, 3, 1).reshape(batch, -1, self.classes))
            points.append(cell_centres(height, width, x.device) * stride)
            strides.append(torch.full_like(points[-1][:, :1], stride))
        return DenseOutput(torch.cat(bins, 1), torch.cat(logits, 1), torch.cat(points), torch.cat(strides), features)


def _output(inputs: int, outputs: int, bias: Tensor | float) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 1)
    assert conv.bias is not None
    conv.bias.data[:] = bias
    return conv
