"""Multi-scale Retinex (MSR), the enhancer of the UCF-DETR paper."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uw_perception.models.metadata import Tone

SIGMAS = (30 / 640, 150 / 640, 300 / 640)  # as shares of the long side
MODES = 32  # cosines kept along each axis; the narrowest Gaussian passes 10⁻⁵ of the next
GRID = 80  # the surround is evaluated on GRID×GRID points
RESTORE_GAIN = 2700 / math.log(10) ** 2  # the paper's two logarithms are to base 10
DEVIATIONS = 2.5  # k of equation 4


class Enhancer(nn.Module):
    """Map B×3×H×W RGB in [0, 1] to its enhanced copy, in float32 on the same device."""

    def __init__(self, tone: Tone = "restore") -> None:
        super().__init__()
        self.tone = tone

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            levels = images.float() * 255 + 1
            surround = F.interpolate(log_surround(levels), size=levels.shape[2:], mode="bilinear")
            retinex = levels.log() - surround
            if self.tone == "restore":
                toned = restore(retinex, levels)
            else:
                mean = retinex.mean((2, 3), keepdim=True)
                toned = normalize(retinex, mean, (retinex - mean).square().mean((2, 3), keepdim=True).sqrt())
            return toned.clamp(0, 255) / 255


def log_surround(levels: Tensor) -> Tensor:
    """The mean over the scales of ln(G ∗ I), with mirrored borders, as B×3×GRID×GRID.

    A Gaussian with mirrored borders only scales each cosine of the image, and these Gaussians leave
    just the first few. So one small transform serves all three, at any image size.
    """
    height, width = levels.shape[2:]
    modes = torch.arange(MODES, device=levels.device, dtype=torch.float32)
    sides = [levels.new_zeros(()) + side for side in (height, width)]
    long_side = torch.maximum(*sides)
    spectrum = _cosines(modes, height) @ levels @ _cosines(modes, width).T / (sides[0] * sides[1])
    sigmas = levels.new_tensor(SIGMAS)[:, None, None] * long_side
    rows, columns = (
        _cosines(modes, GRID).T
        * (torch.exp(-0.5 * (math.pi * modes * sigmas / side) ** 2) * (modes < side) * (1 + (modes > 0)))
        for side in sides
    )
    blurred = rows @ spectrum.unsqueeze(2) @ columns.transpose(1, 2)
    return blurred.clamp(min=1).log().mean(2)


def _cosines(modes: Tensor, count: int) -> Tensor:
    return torch.cos(modes[:, None] * ((torch.arange(count, device=modes.device).float() + 0.5) * math.pi / count))


def restore(retinex: Tensor, levels: Tensor) -> Tensor:
    """The colour-restoring tone that the detector is trained on, from 0 to 255 before clipping."""
    share = levels * (2 / (levels[:, :1] + levels[:, 1:2] + levels[:, 2:]))
    return retinex * (1 + share).log() * RESTORE_GAIN + 128


def normalize(retinex: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """Equation 4, applied to the Retinex. The floor under the deviation makes a flat image mid-grey."""
    return (retinex - mean) * (255 / (2 * DEVIATIONS) / deviation.clamp(min=0.005)) + 127.5
