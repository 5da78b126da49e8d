"""Whether two ways of running a detector give the same result."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from uw_perception.datasets.dive import Dive
from uw_perception.inference.placement import Placement
from uw_perception.media.boxes import iou
from uw_perception.media.images import Array
from uw_perception.media.pictures import RgbPicture
from uw_perception.models.metadata import ModelInfo

TOLERANCE = 0.05
COMPARED = 20


def probe(info: ModelInfo, size: tuple[int, int] = (1280, 720)) -> Array:
    """A frame of the drawn dive, as a detector's input."""
    placement = Placement.of(size, info.preprocessing)
    return placement.place(placement.scale(RgbPicture(Dive(size=size).frame(0)[0])))[None]


def disagreement(expected: Sequence[Array], actual: Sequence[Array]) -> float:
    """The mean distance, in score plus lost IoU, from each of the best boxes to the likest in ``actual``.

    Boxes are not compared by position, since a rounding can reorder a DETR's queries.
    """
    (boxes, scores), (other_boxes, other_scores) = ([part[0] for part in pair] for pair in (expected, actual))
    if not (np.isfinite(other_boxes).all() and np.isfinite(other_scores).all()):
        return math.inf
    best = np.argsort(-scores.max(1))[:COMPARED]
    distances = 1 - iou(boxes[best], other_boxes) + np.abs(scores[best, None] - other_scores).max(2)
    return float(np.average(distances.min(1), weights=scores[best].max(1) + 1e-6))
