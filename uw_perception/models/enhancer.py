"""Multi-scale Retinex (MSR), the enhancer of the UCF-DETR paper."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from uw_perception.models.preprocessing import Tone

SIGMAS = (30 / 640, 150 / 640, 300 / 640)  # as shares of the long side
MODES = 40  # cosines kept along each axis; the narrowest Gaussian passes 10⁻⁷ of the next
RESTORE_GAIN = 2700 / math.log(10) ** 2  # the paper's two logarithms are to base 10
DEVIATIONS = 2.5  # k of equation 4


class Enhancer(nn.Module):
    """Map B×3×H×W RGB in [0, 1] to its enhanced copy, in float32 on the same device."""

    def __init__(self, tone: Tone = "restore") -> None:
        super().__init__()
        self.tone = tone

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            levels = images.float().contiguous() * 255 + 1
            detail = retinex(levels, log_surround(levels))
            if self.tone == "restore":
                toned = detail * restoring_gain(levels, levels[:, :1] + levels[:, 1:2] + levels[:, 2:]) + 128
            else:
                mean, deviation = moments(detail)
                toned = (detail - mean) * normalizing_gain(deviation) + 127.5
            return toned.clamp(0, 255) / 255


def log_surround(levels: Tensor) -> Tensor:
    """The mean over the scales of ln(G ∗ I), with mirrored borders, as B×3×MODES×MODES cosine amplitudes.

    A Gaussian with mirrored borders only scales each cosine of an image, and these Gaussians leave just the
    first few. So one small transform serves all three, and a thumbnail gives the same result as its original.
    """
    modes = torch.arange(MODES, device=levels.device, dtype=torch.float32)
    height, width = (levels.new_zeros(()) + side for side in levels.shape[2:])
    amplitudes, grid = _amplitudes(levels), _cosines(MODES, levels.device)
    logs = []
    for sigma in SIGMAS:
        rows, columns = (
            torch.exp(-0.5 * (math.pi * sigma * torch.maximum(height, width) * modes / side) ** 2) * (modes < side)
            for side in (height, width)
        )
        logs.append((grid.T @ (amplitudes * rows[:, None] * columns) @ grid).clamp(min=1).log())
    return _amplitudes(sum(logs[1:], logs[0]) / len(logs))


def retinex(levels: Tensor, surround: Tensor) -> Tensor:
    """ln I less the surround, for B×3×H×W ``levels`` from 1 to 256."""
    rows, columns = (_cosines(side, levels.device) for side in levels.shape[2:])
    return _log(levels, near=16) - rows.T @ (surround @ columns)


def restoring_gain(levels: Tensor, total: Tensor) -> Tensor:
    """The ``restore`` tone is 128 plus the Retinex times this. ``total`` is the sum of the three channels."""
    return _log(1 + levels * (2 / total), near=1.7) * RESTORE_GAIN


def normalizing_gain(deviation: Tensor) -> Tensor:
    """The slope of equation 4. The floor under the deviation makes a flat image mid-grey."""
    return 255 / (2 * DEVIATIONS) / deviation.clamp(min=0.005)


def moments(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and standard deviation."""
    mean = maps.mean((2, 3), keepdim=True)
    return mean, (maps - mean).square().mean((2, 3), keepdim=True).sqrt()


def _cosines(count: int, device: torch.device) -> Tensor:
    phases = (torch.arange(count, device=device).float() + 0.5) * math.pi / count
    return torch.cos(torch.arange(MODES, device=device, dtype=torch.float32)[:, None] * phases)


def _amplitudes(maps: Tensor) -> Tensor:
    doubled = torch.arange(1, MODES + 1, device=maps.device, dtype=torch.float32).clamp(max=2)[:, None]
    rows, columns = (_cosines(side, maps.device) * doubled / side for side in maps.shape[2:])
    return rows @ maps @ columns.T


def _log(x: Tensor, near: float) -> Tensor:
    """ln x, to 5·10⁻⁴ within a factor of 16 of ``near``."""
    if not torch.jit.is_tracing():
        return x.log()
    # OpenVINO takes logarithms one at a time, but fuses and vectorises this: Boole's rule for ∫ xᵗ dt = (x − 1) / ln x.
    x = x * (1 / near)
    root = x.sqrt()
    return 90 * (x - 1) / (7 * (x + 1) + 12 * root + 32 * root.sqrt() * (root + 1)) + math.log(near)
