"""RT-DETR's hybrid encoder with the cross-domain feature pyramid (CFP).

Two streams travel as one batch: the raw images, then their enhanced copies.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_perception.models.layers import ConvNorm, cell_centres
from uw_perception.models.ucf_detr.attention import Attention, DeformableAttention, perceptron
from uw_perception.models.ucf_detr.config import UcfDetrConfig


class RepVgg(nn.Module):
    """A 3×3 and a 1×1 branch for training, which fold into one convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.square = ConvNorm(width, width, 3, act=False)
        self.point: ConvNorm | None = ConvNorm(width, width, act=False)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.square(x) if self.point is None else self.square(x) + self.point(x))

    def fold(self) -> None:
        """Runs after its two branches have folded their normalisation."""
        if self.point is not None:
            square, point = self.square.conv, self.point.conv
            assert square.bias is not None and point.bias is not None
            square.weight.data += F.pad(point.weight.data, (1, 1, 1, 1))
            square.bias.data += point.bias.data
            self.point = None


class Fuse(nn.Module):
    """Merge two maps of one size and width."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        half = width // 2
        self.main = nn.Sequential(ConvNorm(2 * width, half), *(RepVgg(half) for _ in range(blocks)))
        self.shortcut = ConvNorm(2 * width, half)
        self.merge = ConvNorm(half, width)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        both = torch.cat([first, second], 1)
        return self.merge(self.main(both) + self.shortcut(both))


class SelfAttentionLayer(nn.Module):
    """One post-norm transformer layer over the cells of a map."""

    def __init__(self, config: UcfDetrConfig) -> None:
        super().__init__()
        self.width = width = config.width
        self.attention = Attention(width, config.heads)
        self.feed_forward = perceptron(width, config.feed_forward, width, activation=nn.GELU)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        frequencies = 1e4 ** -(torch.arange(self.width // 4, device=features.device) / (self.width // 4))
        angles = (cell_centres(height, width, features.device) - 0.5)[..., None] * frequencies
        x = features.flatten(2).transpose(1, 2)
        placed = x + torch.cat([angles.sin(), angles.cos()], 2).flatten(1)
        x = self.first_norm(x + self.attention(placed, placed, x))
        x = self.second_norm(x + self.feed_forward(x))
        return x.reshape(batch, height, width, self.width).permute(0, 3, 1, 2).to(features.dtype)


class Exchange(nn.Module):
    """One direction of CFP on one level: each cell reads the other stream around its own place."""

    def __init__(self, config: UcfDetrConfig) -> None:
        super().__init__()
        self.width = config.width
        self.attention = DeformableAttention(config.width, config.heads, 1, config.points)
        self.norm = nn.LayerNorm(config.width)

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        batch, _, height, width = own.shape
        cells = cell_centres(height, width, own.device)
        step = 1 / (cells[-1] + 0.5)
        query = own.flatten(2).transpose(1, 2)
        mixed = self.norm(query + self.attention(query, [other.permute(0, 2, 3, 1)], cells * step, step))
        return mixed.reshape(batch, height, width, self.width).permute(0, 3, 1, 2).to(own.dtype)


class Encoder(nn.Module):
    def __init__(self, config: UcfDetrConfig, widths: Sequence[int]) -> None:
        super().__init__()
        width, self.cfp, self.cqi = config.width, config.cfp, config.cqi
        self.project = nn.ModuleList(ConvNorm(inputs, width, act=False) for inputs in widths)
        self.attend = SelfAttentionLayer(config)
        self.lateral = nn.ModuleList(ConvNorm(width, width) for _ in range(2))
        self.top_down = nn.ModuleList(Fuse(width, config.fuse_blocks) for _ in range(2))
        self.to_raw = nn.ModuleList(Exchange(config) for _ in range(2 * config.cfp))
        self.to_enhanced = nn.ModuleList(Exchange(config) for _ in range(2 * config.cfp))
        self.reduce = nn.ModuleList(ConvNorm(width, width, 3, 2) for _ in range(2))
        self.bottom_up = nn.ModuleList(Fuse(width, config.fuse_blocks) for _ in range(2))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        """Return three levels: of both streams with CQI, and of the raw one alone without."""
        maps = [project(x) for project, x in zip(self.project, features, strict=True)]
        maps[2] = self.attend(maps[2])
        for level in (1, 0):
            maps[level + 1] = self.lateral[level](maps[level + 1])
            maps[level] = self.top_down[level](F.interpolate(maps[level + 1], scale_factor=2.0), maps[level])
        raw = maps
        if self.cfp or self.cqi:
            raw, enhanced = map(list, zip(*map(split_streams, maps), strict=True))
        for level, (to_raw, to_enhanced) in enumerate(zip(self.to_raw, self.to_enhanced, strict=True), 1):
            own, other = raw[level], enhanced[level]
            raw[level] = to_raw(own, other)
            if self.cqi:  # nothing else reads the enhanced memory
                enhanced[level] = to_enhanced(other, own)
        for level in (0, 1):
            raw[level + 1] = self.bottom_up[level](self.reduce[level](raw[level]), raw[level + 1])
        return [torch.cat(pair) for pair in zip(raw, enhanced, strict=True)] if self.cqi else raw


def split_streams(both: Tensor) -> tuple[Tensor, Tensor]:
    raw, enhanced = both.split(int(both.shape[0]) // 2)
    return raw, enhanced
