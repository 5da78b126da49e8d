"""The convolutional blocks of YOLO-DAFS's backbone and neck."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_perception.models.layers import ConvNorm


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class DualConv(nn.Module):
    """A 3×3 convolution in four groups plus a 1×1 convolution over all channels."""

    GROUPS = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.grouped = nn.Conv2d(width, width, 3, padding=1, groups=self.GROUPS, bias=False)
        self.pointwise = nn.Conv2d(width, width, 1, bias=False)
        self.folded: nn.Conv2d | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.folded is not None:
            return self.folded(x)
        return F.conv2d(x, self._kernel(), padding=1) if self.training else self.grouped(x) + self.pointwise(x)

    def fold(self) -> None:
        width = self.grouped.out_channels
        self.folded = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.folded.weight.data = self._kernel().detach()

    def _kernel(self) -> Tensor:
        # Groups this narrow waste a processor's vectors: the sum is faster as one dense convolution.
        weight = self.grouped.weight
        group = torch.arange(len(weight), device=weight.device) // weight.shape[1]
        same_group = (group[:, None] == group)[..., None, None]
        return weight.repeat(1, self.GROUPS, 1, 1) * same_group + F.pad(self.pointwise.weight, (1, 1, 1, 1))


class C3k(nn.Module):
    """Two bottlenecks, dual or not, beside a shortcut."""

    def __init__(self, width: int, *, dual: bool) -> None:
        super().__init__()
        half = width // 2
        bottlenecks = [
            Residual(ConvNorm(half, half, 3), DualConv(half) if dual else ConvNorm(half, half, 3)) for _ in range(2)
        ]
        self.main = nn.Sequential(ConvNorm(width, half), *bottlenecks)
        self.shortcut = ConvNorm(width, half)
        self.merge = ConvNorm(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.main(x), self.shortcut(x)], 1))


class C3k2(nn.Module):
    """A cross-stage block whose inner part is one bottleneck or, if ``nested``, a :class:`C3k`."""

    def __init__(self, inputs: int, outputs: int, hidden: int, *, nested: bool = False, dual: bool = False) -> None:
        super().__init__()
        self.hidden = hidden
        self.expand = ConvNorm(inputs, 2 * hidden)
        self.inner = (
            C3k(hidden, dual=dual)
            if nested
            else Residual(ConvNorm(hidden, hidden // 2, 3), ConvNorm(hidden // 2, hidden, 3))
        )
        self.merge = ConvNorm(3 * hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        both = self.expand(x)
        return self.merge(torch.cat([both, self.inner(both[:, self.hidden :])], 1))


class ADown(nn.Module):
    """Halve a map: half the channels by a strided convolution, half by max pooling."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.half_width = inputs // 2
        self.strided = ConvNorm(inputs // 2, outputs // 2, 3, 2)
        self.pooled = ConvNorm(inputs // 2, outputs // 2)

    def forward(self, x: Tensor) -> Tensor:
        u, v = F.avg_pool2d(x, 2, 1).split(self.half_width, 1)
        return torch.cat([self.strided(u), self.pooled(F.max_pool2d(v, 3, 2, 1))], 1)


def downsample(inputs: int, outputs: int, *, adown: bool) -> nn.Module:
    return ADown(inputs, outputs) if adown else ConvNorm(inputs, outputs, 3, 2)


class SPPF(nn.Module):
    """Spatial pyramid pooling by three chained 5×5 maxima."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = ConvNorm(width, width // 2)
        self.merge = ConvNorm(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.reduce(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, 1, 2))
        return self.merge(torch.cat(maps, 1))
