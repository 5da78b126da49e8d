"""The attention and feed-forward layers that UCF-DETR's encoder and decoder share."""

from __future__ import annotations

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from uw_perception.models.sampling import sample


def perceptron(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def _xavier(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Attention(nn.Module):
    """Multi-head attention over B×N×D. ``bias`` is added to the logits, and broadcasts to B×heads×N×N."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.query, self.key, self.value, self.output = (_xavier(width, width) for _ in range(4))

    def forward(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
        q, k, v = (
            x.reshape(x.shape[0], -1, self.heads, self.head_width).transpose(1, 2)
            for x in (self.query(query), self.key(key), self.value(value))
        )
        logits = (q * self.head_width**-0.5) @ k.transpose(2, 3)  # for so few queries, faster than a fused kernel
        attended = (logits if bias is None else logits + bias).softmax(-1) @ v
        return self.output(attended.transpose(1, 2).flatten(2))


class DeformableAttention(nn.Module):
    """Each head of a query reads a few points that it chooses on each level."""

    def __init__(self, width: int, heads: int, levels: int, points: int) -> None:
        super().__init__()
        self.heads, self.head_width, self.levels, self.points = heads, width // heads, levels, points
        self.offsets = nn.Linear(width, heads * levels * points * 2)
        self.weights = nn.Linear(width, heads * levels * points)
        self.value, self.output = _xavier(width, width), _xavier(width, width)
        for tensor in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(tensor)
        angles = torch.arange(heads) * (2 * math.pi / heads)
        directions = torch.stack([angles.cos(), angles.sin()], 1)
        directions /= directions.abs().amax(1, keepdim=True)
        rays = directions[:, None, None] * torch.arange(1, points + 1)[:, None]
        self.offsets.bias.data = rays.expand(heads, levels, points, 2).flatten().clone()

    def forward(self, query: Tensor, maps: list[Tensor], centres: Tensor, steps: Tensor) -> Tensor:
        """Attend from B×N×D queries into B×H×W×D ``maps``.

        A point lies at centre + offset · step. Both broadcast to B×N×2, as (x, y) fractions of the image.
        """
        batch, count = query.shape[:2]
        offsets = self.offsets(query).float().reshape(batch, count, self.heads, -1, 2)
        positions = (centres[..., None, None, :] + offsets * steps[..., None, None, :]).transpose(1, 2).flatten(0, 1)
        weights = self.weights(query).float().reshape(batch, count, self.heads, -1).softmax(-1)
        weights = weights.transpose(1, 2).flatten(0, 1)
        parts = []
        for level, features in enumerate(maps):
            _, height, width, _ = features.shape
            values = self.value(features).reshape(batch, height, width, self.heads, self.head_width)
            own = slice(level * self.points, (level + 1) * self.points)
            x, y = positions[:, :, own, 0] * width - 0.5, positions[:, :, own, 1] * height - 0.5
            parts.append(sample(values.permute(0, 3, 1, 2, 4).flatten(0, 1), x, y, weights[:, :, own], self.points))
        read = sum(parts[1:], parts[0]).reshape(batch, self.heads, count, self.head_width)
        return self.output(read.transpose(1, 2).flatten(2))
