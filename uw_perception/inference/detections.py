"""Detections, and the one decoder that makes them from any back end's output."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from uw_perception.media.images import Array

MAX_DETECTIONS = 300
MAX_CANDIDATES = 3000
SCORING_THRESHOLD = 0.001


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


def select(boxes: Array, scores: Array, threshold: float, suppress_iou: float | None) -> Detections:
    """Choose from N×4 boxes with N×K scores: every class above the threshold, suppressed within each class."""
    flat = scores.reshape(-1)
    found = np.flatnonzero(flat > threshold)
    if len(found) > MAX_CANDIDATES:
        found = np.sort(found[np.argpartition(-flat[found], MAX_CANDIDATES)[:MAX_CANDIDATES]])
    found = found[np.argsort(-flat[found], kind="stable")]
    cells, labels = np.divmod(found, scores.shape[1])
    chosen = Detections(boxes[cells], flat[found], labels)
    if suppress_iou is not None and len(chosen) > 1:
        apart = chosen.boxes.astype(np.float64)
        apart[:, 2:] -= apart[:, :2]
        apart[:, 0] += labels * 1e5  # boxes of different classes never overlap
        # Suppression is quadratic, and goes best first: stop at the first part of the list that fills the result.
        for count in (2 * MAX_DETECTIONS, 4 * MAX_DETECTIONS, MAX_CANDIDATES):
            kept = cv2.dnn.NMSBoxes(apart[:count].tolist(), chosen.scores[:count].tolist(), 0.0, suppress_iou)
            if len(kept) >= MAX_DETECTIONS or count >= len(chosen):
                break
        chosen = chosen[np.asarray(kept, int).reshape(-1)]
    return chosen[:MAX_DETECTIONS]
