"""The enhancer as people see it: guarded against missing colours and noise, and steady from frame to frame."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from uw_perception.models.enhancer import log_surround, moments, normalizing_gain, restoring_gain, retinex
from uw_perception.models.preprocessing import Tone

LOST_BELOW, WHOLE_ABOVE = 0.08, 0.25  # a channel's mean, as a share of the strongest channel's
FLAT_BELOW, DETAILED_ABOVE = 0.35, 0.8  # the scene's detail, in deviations of the pixels' noise


class SteadyEnhancer(nn.Module):
    """Retinex on one frame, with its few global settings blended with those of the frame before.

    The surround itself is never blended: it is what cancels a change of exposure, and would trail behind motion.
    """

    def __init__(self, tone: Tone) -> None:
        super().__init__()
        self.tone = tone

    def forward(self, image: Tensor, thumbnail: Tensor, memory: Tensor, controls: Tensor) -> tuple[Tensor, Tensor]:
        """Enhance 3×H×W uint8 planes, given a 3×h×w float thumbnail.

        ``memory`` is the 4×3 settings that the last call returned. ``controls`` holds how much of them to keep,
        and the scene's detail in deviations of its noise.
        """
        keep, detail = controls[0], controls[1]

        def steadied(row: int, value: Tensor) -> Tensor:
            return value + keep * (memory[row].reshape(1, 3, 1, 1) - value)

        small = thumbnail[None] + 1
        means = small.mean((2, 3), keepdim=True)
        trust = steadied(0, _ramp(means / means.amax(1, keepdim=True), LOST_BELOW, WHOLE_ABOVE))
        small = _borrowed(small, small.amax(1, keepdim=True), trust)
        surround, means = log_surround(small), small.mean((2, 3), keepdim=True)
        mean, deviation = moments(retinex(small, surround))
        mean, deviation = steadied(1, mean), steadied(2, deviation)
        restoring = self.tone == "restore"
        gain = restoring_gain(means, means.sum(1, keepdim=True)) if restoring else normalizing_gain(deviation)
        # Where there is nothing but noise to bring out, a step of one level stays a step of one level.
        quiet = (means / gain).clamp(max=1)
        strength = steadied(3, quiet + (1 - quiet) * _ramp(detail, FLAT_BELOW, DETAILED_ABOVE))

        # Plane by plane, with nothing to broadcast, so that a runtime can fuse it all into one pass over the pixels.
        planes = [plane.float() + 1 for plane in image[None].split(1, 1)]
        brightest = torch.maximum(torch.maximum(planes[0], planes[1]), planes[2])
        planes = [_borrowed(plane, brightest, own) for plane, own in zip(planes, trust.split(1, 1), strict=True)]
        total, enhanced = planes[0] + planes[1] + planes[2], []
        for channel, levels in enumerate(planes):
            own = slice(channel, channel + 1)
            toned = retinex(levels, surround[:, own])
            toned = toned * restoring_gain(levels, total) if restoring else (toned - mean[:, own]) * gain[:, own]
            enhanced.append((toned * strength[:, own] + 128.5).clamp(0, 255).to(torch.uint8))
        return torch.cat(enhanced, 1)[0], torch.cat([trust, mean, deviation, strength]).reshape(4, 3)


def _ramp(x: Tensor, low: float, high: float) -> Tensor:
    return ((x - low) / (high - low)).clamp(0, 1)


def _borrowed(levels: Tensor, brightest: Tensor, trust: Tensor) -> Tensor:
    """Make up a channel that the water has taken from the brightest of the three, so that shadows get no tint."""
    return brightest + trust * (levels - brightest)
