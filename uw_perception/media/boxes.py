"""Overlap of xyxy boxes, in NumPy."""

from __future__ import annotations

import numpy as np

from uw_perception.media.images import Array


def areas(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(a: Array, b: Array) -> Array:
    """The area that each of N boxes shares with each of M."""
    first, second = a.T[..., None], np.ascontiguousarray(b.T)[:, None]
    width, height = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0)
    return width * height


def iou(a: Array, b: Array) -> Array:
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-9)


def share_inside(a: Array, b: Array) -> Array:
    """How much of each of N boxes lies in each of M regions."""
    return intersections(a, b) / np.maximum(areas(a)[:, None], 1e-9)
