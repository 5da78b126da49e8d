"""Detections, and the one decoder that makes them from any back end's output."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from uw_perception.media.boxes import iou
from uw_perception.media.images import Array

MAX_DETECTIONS = 300
MAX_CANDIDATES = 3000
SCORING_THRESHOLD = 0.001
VOTER_SHARE = 0.25  # of a box's score, for a candidate to move it; so a threshold cuts the list and moves no box


@dataclass(frozen=True, slots=True)
class Detections:
    """The N detections of a frame, best first."""

    boxes: Array = field(default_factory=lambda: np.zeros((0, 4), np.float32))  # N×4 xyxy, in source pixels
    scores: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    labels: Array = field(default_factory=lambda: np.zeros(0, int))  # indices into the model's classes

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Array | slice) -> Detections:
        return Detections(self.boxes[which], self.scores[which], self.labels[which])

    def above(self, threshold: float) -> Detections:
        return self[self.scores > threshold]


def select(
    boxes: Array, scores: Array, threshold: float, suppress_iou: float | None, merge_iou: float | None = None
) -> Detections:
    """Choose from N×4 boxes with N×K scores: every class above the threshold, suppressed within each class.

    With ``merge_iou``, each chosen box becomes the mean of the candidates that overlap it that much.
    """
    flat = scores.reshape(-1)
    found = np.flatnonzero(flat > (threshold if merge_iou is None else threshold * VOTER_SHARE))
    if len(found) > MAX_CANDIDATES:
        found = np.sort(found[np.argpartition(-flat[found], MAX_CANDIDATES)[:MAX_CANDIDATES]])
    found = found[np.argsort(-flat[found], kind="stable")]
    cells, labels = np.divmod(found, scores.shape[1])
    candidates = Detections(boxes[cells], flat[found], labels)
    chosen = candidates if merge_iou is None else candidates.above(threshold)
    if suppress_iou is not None and len(chosen) > 1:
        chosen = chosen[_unsuppressed(chosen, suppress_iou)]
    chosen = chosen[:MAX_DETECTIONS]
    return chosen if merge_iou is None or not len(chosen) else _merged(chosen, candidates, merge_iou)


def _unsuppressed(found: Detections, most_iou: float) -> Array:
    apart = found.boxes.astype(np.float64)
    apart[:, 2:] -= apart[:, :2]
    apart[:, 0] += found.labels * 1e5  # boxes of different classes never overlap
    # Suppression is quadratic, and goes best first: stop at the first part of the list that fills the result.
    for count in (2 * MAX_DETECTIONS, 4 * MAX_DETECTIONS, MAX_CANDIDATES):
        kept = cv2.dnn.NMSBoxes(apart[:count].tolist(), found.scores[:count].tolist(), 0.0, most_iou)
        if len(kept) >= MAX_DETECTIONS or count >= len(found):
            break
    return np.asarray(kept, int).reshape(-1)


def _merged(chosen: Detections, candidates: Detections, least_iou: float) -> Detections:
    """Box voting (Gidaris and Komodakis, 2015), weighted by the squares of the scores."""
    voters = candidates.above(chosen.scores[-1] * VOTER_SHARE)
    box, voter = np.nonzero(iou(chosen.boxes, voters.boxes) > least_iou)
    heard = (voters.labels[voter] == chosen.labels[box]) & (voters.scores[voter] > chosen.scores[box] * VOTER_SHARE)
    box, voter = box[heard], voter[heard]
    weights = np.square(voters.scores[voter], dtype=np.float64)
    shares = weights / np.bincount(box, weights)[box]
    boxes = chosen.boxes.astype(np.float64)
    np.add.at(boxes, box, shares[:, None] * (voters.boxes[voter] - chosen.boxes[box]))
    return replace(chosen, boxes=boxes.astype(chosen.boxes.dtype))
