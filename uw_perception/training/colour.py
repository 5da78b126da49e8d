"""Colour augmentation."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from numpy.random import Generator

from uw_perception.media.images import Array, Image
from uw_perception.training.recipe import Augmentation

LUMA = np.array([0.299, 0.587, 0.114])


def recolour(image: Array, settings: Augmentation, rng: Generator) -> Image:
    if any(settings.hsv):
        image = _hsv_gains(image, 1 + rng.uniform(-1, 1, 3) * settings.hsv)
    if settings.photometric:
        image = _photometric(image, settings.photometric, rng)
    if rng.random() < settings.recolour:
        image = cv2.transform(image, _channel_mix(rng))
    if rng.random() < settings.water:
        image = cv2.transform(image, _water(np.array(cv2.mean(image)[:3]), rng))
    if rng.random() < settings.blur:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2))
    return image


def _water(mean: Array, rng: Generator) -> Array:
    """A 3×4 colour matrix: other contrast and saturation, about a mean moved towards some water's colour."""
    red, green, blue = rng.uniform((0, 90, 30), (130, 200, 190))
    new_mean = (mean + (np.array([red, green, blue]) - mean) * rng.uniform(0, 0.8)) * np.exp(rng.uniform(-0.35, 0.2))
    saturation = rng.uniform(0.6, 1.4)
    contrast = np.exp(rng.uniform(-0.55, 0.4) + rng.uniform((-0.5, -0.1, -0.25), (0.15, 0.1, 0.25)))
    matrix = contrast[:, None] * (saturation * np.eye(3) + (1 - saturation) * LUMA)
    return np.column_stack([matrix, new_mean - matrix @ mean])


def _channel_mix(rng: Generator) -> Array:
    """Grey, or the channels partly exchanged, so that shape counts where colour misleads."""
    if rng.random() < 0.4:
        return np.tile(LUMA, (3, 1))
    share = rng.uniform(0.4, 1)
    return (1 - share) * np.eye(3) + share * np.eye(3)[rng.permutation(3)]


def _hsv_gains(image: Array, gains: Array) -> Array:
    levels = np.arange(256)[:, None] * gains
    levels[:, 0] %= 180
    table = levels.clip(0, 255).astype(np.uint8)[:, None]
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


def _photometric(image: Array, probability: float, rng: Generator) -> Array:
    from torchvision.transforms.v2 import RandomPhotometricDistort

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        distorted = RandomPhotometricDistort(p=probability)(torch.from_numpy(image).permute(2, 0, 1))
    return distorted.permute(1, 2, 0).contiguous().numpy()
