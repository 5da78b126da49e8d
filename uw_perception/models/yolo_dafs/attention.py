"""YOLO-DAFS's attention: C2PSF at the end of the backbone, and SCSA before the head."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_perception.models.layers import ConvNorm
from uw_perception.models.yolo_dafs.blocks import Residual


class FocalModulation(nn.Module):
    """Modulate each position by its gated context at two ranges and over the whole map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.parts = [width, width, 1, 1, 1]
        self.project = nn.Conv2d(width, sum(self.parts), 1)
        self.near = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.far = nn.Conv2d(width, width, 5, padding=2, groups=width, bias=False)
        self.modulator = nn.Conv2d(width, width, 1)
        self.output = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        query, context, near_gate, far_gate, whole_gate = self.project(x).split(self.parts, 1)
        near = F.gelu(self.near(context))
        far = F.gelu(self.far(near))
        whole = F.gelu(far.mean((2, 3), keepdim=True))
        return self.output(query * self.modulator(near_gate * near + far_gate * far + whole_gate * whole))


class PositionAttention(nn.Module):
    """YOLO11's self-attention, for the rungs of the ablation without C2PSF."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(width // 64, 1)
        self.key_width = width // self.heads // 2
        self.project = ConvNorm(width, 2 * width, act=False)
        self.position = ConvNorm(width, width, 3, groups=width, act=False)
        self.output = ConvNorm(width, width, act=False)

    def forward(self, x: Tensor) -> Tensor:
        size = self.key_width
        projected = self.project(x).reshape(x.shape[0], self.heads, 4 * size, -1)
        query, key, value = projected.split([size, size, 2 * size], 2)
        weights = (query.transpose(2, 3) @ key * size**-0.5).softmax(-1)
        attended = (value @ weights.transpose(2, 3)).reshape(x.shape)
        return self.output(attended + self.position(value.reshape(x.shape)))


class C2PSF(nn.Module):
    """Focal modulation and a feed-forward layer on half the channels. Without ``focal`` it is C2PSA."""

    def __init__(self, width: int, *, focal: bool) -> None:
        super().__init__()
        self.half_width = half = width // 2
        self.expand = ConvNorm(width, width)
        self.attend = Residual(FocalModulation(half) if focal else PositionAttention(half))
        self.feed_forward = Residual(ConvNorm(half, width), ConvNorm(width, half, act=False))
        self.merge = ConvNorm(width, width)

    def forward(self, x: Tensor) -> Tensor:
        u, v = self.expand(x).split(self.half_width, 1)
        return self.merge(torch.cat([u, self.feed_forward(self.attend(v))], 1))


class MultiLengthFilter(nn.Module):
    """Depthwise 1-D convolutions of four lengths, each on a quarter of the channels, run as one."""

    LENGTHS = (3, 5, 7, 9)

    def __init__(self, width: int) -> None:
        super().__init__()
        part = width // len(self.LENGTHS)
        filters = [nn.Conv1d(part, part, length, groups=part) for length in self.LENGTHS]
        self.kernels = nn.ParameterList(f.weight for f in filters)
        self.bias = nn.Parameter(torch.cat([f.bias.detach() for f in filters if f.bias is not None]))

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.kernels[0] if len(self.kernels) == 1 else self._joined()
        return F.conv1d(x, kernel, self.bias, padding=max(self.LENGTHS) // 2, groups=int(self.bias.shape[0]))

    def fold(self) -> None:
        self.kernels = nn.ParameterList([self._joined().detach()])

    def _joined(self) -> Tensor:
        return torch.cat([F.pad(k, ((max(self.LENGTHS) - k.shape[2]) // 2,) * 2) for k in self.kernels])


class SCSA(nn.Module):
    """Spatial and channel synergistic attention: gate rows and columns, then channels."""

    HEADS = 4
    WINDOW = 7

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head_width = width // self.HEADS
        self.filter = MultiLengthFilter(width)
        self.row_norm = nn.GroupNorm(4, width)
        self.column_norm = nn.GroupNorm(4, width)
        self.pooled_norm = nn.GroupNorm(1, width)
        self.query_key_value = nn.Parameter(torch.empty(3, width, 1).uniform_(-1, 1))

    def forward(self, x: Tensor) -> Tensor:
        width = self.row_norm.num_channels
        rows = self.row_norm(self.filter(x.mean(3))).sigmoid()
        columns = self.column_norm(self.filter(x.mean(2))).sigmoid()
        x = x * rows.unsqueeze(3).to(x.dtype) * columns.unsqueeze(2).to(x.dtype)

        window = (min(self.WINDOW, int(x.shape[2])), min(self.WINDOW, int(x.shape[3])))
        pooled = self.pooled_norm(F.avg_pool2d(x, window).flatten(2))
        query, key, value = (
            (pooled * scale).reshape(x.shape[0], self.HEADS, self.head_width, -1) for scale in self.query_key_value
        )
        weights = (query @ key.transpose(2, 3) * self.head_width**-0.5).softmax(-1)
        gates = (weights @ value.mean(3, keepdim=True)).sigmoid()
        return x * gates.reshape(-1, width, 1, 1).to(x.dtype)
