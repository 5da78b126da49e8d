"""The small parts that both detectors are made of, and their folding for inference."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ConvNorm(nn.Module):
    """Convolution without bias, batch normalisation and, unless ``act`` is false, SiLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        act: bool = True,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.act = nn.SiLU() if act else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.act(self.norm(self.conv(x)))
        if y.requires_grad and y.device.type == "cpu" and y.is_contiguous(memory_format=torch.channels_last):
            # A gradient that is a slice of a concatenation's would take the CPU kernels' scalar paths.
            y.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        return y

    def fold(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


def cell_centres(height: int, width: int, device: torch.device) -> Tensor:
    """List the (x, y) centres of a map's cells, row by row, in cells."""
    y, x = torch.meshgrid(torch.arange(height, device=device), torch.arange(width, device=device), indexing="ij")
    return torch.stack([x, y], -1).reshape(-1, 2).float() + 0.5


def fold(model: nn.Module) -> None:
    """Rewrite ``model`` in place for inference: every part with a ``fold`` method merges its layers."""
    for module in reversed(list(model.eval().modules())):
        merge = getattr(module, "fold", None)
        if merge is not None:
            merge()
