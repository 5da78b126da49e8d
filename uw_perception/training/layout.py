"""Geometric augmentation: where each image of a training picture lands, and its boxes with it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from uw_perception.datasets.dataset import Sample
from uw_perception.media.boxes import areas, iou
from uw_perception.media.images import Array, Image
from uw_perception.training.recipe import Augmentation


@dataclass(frozen=True)
class Tile:
    """A point p of the sample's image goes to p·scale + shift, and is drawn if that lies in the window."""

    sample: Sample
    scale: Array  # x, y
    shift: Array
    window: Array  # xyxy, whole pixels
    centres_only: bool = False  # keep a box by its centre, not by how much of it is left

    def draw(self, image: Image, canvas: Image) -> None:
        """Paint ``image``, which is the sample's at any resolution."""
        left, top, right, bottom = self.window
        if right <= left or bottom <= top:
            return
        scale = self.scale * self.sample.size / image.shape[1::-1]
        shift = self.shift - (left, top) + (scale - 1) / 2  # OpenCV counts from the centres of pixels
        matrix = np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]]])
        size = (int(right - left), int(bottom - top))
        canvas[top:bottom, left:right] = cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)

    def boxes(self) -> tuple[Array, Array, Array]:
        """The boxes, labels and crowd flags that are left."""
        whole = self.sample.boxes * np.tile(self.scale, 2) + np.tile(self.shift, 2)
        boxes = whole.clip(np.tile(self.window[:2], 2), np.tile(self.window[2:], 2))
        sides = boxes[:, 2:] - boxes[:, :2]
        if self.centres_only:
            centres = (whole[:, :2] + whole[:, 2:]) / 2
            usable = ((centres > self.window[:2]) & (centres < self.window[2:]) & (sides >= 1)).all(1)
        else:
            usable = (sides.min(1) > 2) & (sides.max(1) < 100 * sides.min(1)) & (areas(boxes) > 0.1 * areas(whole))
        keep = (usable | self.sample.crowd) & (sides > 0).all(1)
        return boxes[keep], self.sample.labels[keep], self.sample.crowd[keep]


def arrange(
    samples: Sequence[Sample], settings: Augmentation, canvas: Array, size: int, rarity: Array, rng: Generator
) -> list[Tile]:
    """Lay one sample, or a mosaic's, on a canvas of (width, height), for a model whose long side is ``size``."""
    if settings.layout == "crop":
        return [_crop(samples[0], settings, canvas, rng)]
    if settings.layout == "mosaic":
        return _mosaic(samples, settings, canvas, size, rng)
    grid = settings.grid if len(samples) > 1 else (1, 1)
    cuts = [(np.arange(1, n) + rng.uniform(-0.4, 0.4, n - 1)) * side / n for n, side in zip(grid, canvas, strict=True)]
    windows = _windows(cuts, canvas)
    return [_patch(s, window, settings, size, rarity, rng) for s, window in zip(samples, windows, strict=True)]


def _tile(sample: Sample, scale: Array | float, shift: Array, window: Array, centres_only: bool = False) -> Tile:
    scales = np.ones(2) * scale
    covered = np.concatenate([shift, shift + scales * sample.size])
    inside = covered.clip(np.tile(window[:2], 2), np.tile(window[2:], 2)).round().astype(int)
    return Tile(sample, scales, shift, inside, centres_only)


def _windows(cuts: Iterable[Array], canvas: Array) -> list[Array]:
    """The canvas cut at some columns and some rows, row by row."""
    xs, ys = ([0, *places.round().clip(0, side), side] for places, side in zip(cuts, canvas, strict=True))
    return [np.array([left, top, right, bottom]) for top, bottom in pairwise(ys) for left, right in pairwise(xs)]


def _patch(sample: Sample, window: Array, settings: Augmentation, size: int, rarity: Array, rng: Generator) -> Tile:
    """Fill a window with part of an image at about the scale of inference, so no step is spent on padding."""
    scale = size / max(sample.size) * math.exp(rng.uniform(*np.log(settings.scale)))
    flush = window[2:] - scale * np.array(sample.size)
    low, high = np.minimum(window[:2], flush), np.maximum(window[:2], flush)
    shift = rng.uniform(low, high)
    weights = rarity[sample.labels] * ~sample.crowd
    if weights.any() and rng.random() < settings.focus:
        box = sample.boxes[rng.choice(len(weights), p=weights / weights.sum())] * scale
        first, last = window[:2] - box[:2], window[2:] - box[2:]
        shift = (first + (last - first) * rng.random(2)).clip(low, high)
    return _tile(sample, scale, shift, window)


def _mosaic(samples: Sequence[Sample], settings: Augmentation, canvas: Array, size: int, rng: Generator) -> list[Tile]:
    """YOLO11's mosaic on a sheet of twice the size, with its scaling and shift, in one resampling."""
    zoom, centre = rng.uniform(*settings.scale), canvas * rng.uniform(0.4, 0.6, 2)
    scales = [zoom * size / max(sample.size) for sample in samples]
    if len(samples) == 1:
        shift = centre - scales[0] * np.array(samples[0].size) / 2
        return [_tile(samples[0], scales[0], shift, np.array([0, 0, *canvas]))]
    meeting = centre + zoom * size * rng.uniform(-0.5, 0.5, 2)
    low, high = np.tile(centre - zoom * size, 2), np.tile(centre + zoom * size, 2)
    corners = ((1, 1), (0, 1), (1, 0), (0, 0))
    return [
        _tile(sample, scale, meeting - scale * np.multiply(sample.size, corner), window.clip(low, high))
        for sample, scale, corner, window in zip(
            samples, scales, corners, _windows(meeting[:, None], canvas), strict=True
        )
    ]


def _crop(sample: Sample, settings: Augmentation, canvas: Array, rng: Generator) -> Tile:
    """RT-DETR's zoom-out and IoU crop, stretched to the canvas."""
    origin, extent = np.zeros(2), np.array(sample.size, float)
    if rng.random() < settings.zoom_out:
        wider = extent * rng.uniform(1, 4)
        origin, extent = (extent - wider) * rng.random(2), wider
    objects = sample.boxes[~sample.crowd]
    if len(objects) and rng.random() < settings.iou_crop:
        origin, extent = _iou_crop(objects, origin, extent, rng)
    scale = canvas / extent
    return _tile(sample, scale, -origin * scale, np.array([0, 0, *canvas]), centres_only=True)


def _iou_crop(objects: Array, origin: Array, extent: Array, rng: Generator) -> tuple[Array, Array]:
    """SSD's rule: draw a least overlap, then try 40 windows for one that holds an object's centre and meets it."""
    centres = (objects[:, :2] + objects[:, 2:]) / 2
    while (least := rng.choice([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])) < 1:
        sides = extent * rng.uniform(0.3, 1, (40, 2))
        corners = origin + (extent - sides) * rng.random((40, 2))
        holds = ((centres > corners[:, None]) & (centres < (corners + sides)[:, None])).all(2)
        overlap = np.where(holds, iou(np.hstack([corners, corners + sides]), objects), -1).max(1)
        good = (overlap >= least) & (sides.max(1) <= 2 * sides.min(1))
        if good.any():
            return corners[good.argmax()], sides[good.argmax()]
    return origin, extent
