"""Worse water, from a model of how light travels through it. Augmentation never uses this model.

In linear light, a pixel at range z is J·exp(−β·z) + B·(1 − exp(−β·z)) for each channel's attenuation β and
veiling light B (Jaffe, 1990). Range is not known, so it grows from 1 at the bottom of the frame to 2 at the top.
"""

from __future__ import annotations

import cv2
import numpy as np

from uw_perception.media.images import Array, Image

KINDS = ("turbidity", "cast", "darkness", "blur")
LEVELS = (1, 2, 3)
_GAMMA = 2.2
_LINEAR = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)
_VEIL = np.array([0.10, 0.26, 0.18], np.float32)  # coastal green
_ABSORPTION = np.array([0.75, 0.06, 0.25], np.float32)  # for each level, over a range of 1
_FULL_WELL = 8000  # electrons in a white pixel of the 640-pixel frame


def degrade(image: Image, kind: str, level: int, seed: int = 0) -> Image:
    light: Array = _LINEAR[image]
    distance = np.linspace(2, 1, len(image), dtype=np.float32)[:, None, None]
    if kind == "turbidity":  # scattering: the same loss in all channels, replaced by the veil
        direct = np.exp(-0.35 * level * distance)
        light = light * direct + _VEIL * (1 - direct)
    elif kind == "cast":  # absorption: red goes first
        light = light * np.exp(-_ABSORPTION * level * distance)
    elif kind == "darkness":  # fewer photons, with their shot noise and the sensor's own
        electrons = light * _FULL_WELL / 5**level
        noise = np.random.default_rng(seed).standard_normal(light.shape, np.float32) * np.sqrt(electrons + 4)
        light = (electrons + noise) / _FULL_WELL
    else:  # forward scattering, which spreads each point
        light = cv2.GaussianBlur(light, (0, 0), 1.5 * level * max(image.shape[:2]) / 640)
    return (light.clip(0, 1) ** (1 / _GAMMA) * 255 + 0.5).astype(np.uint8)
