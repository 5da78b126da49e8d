"""Counting animals over a dive."""

from __future__ import annotations

from array import array
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from uw_perception.inference.stream import Result
from uw_perception.media.images import Array, Image, fitted, resized
from uw_perception.media.sources import Frame

LEAST_SIGHTINGS = 3  # a shorter track is taken for a false alarm
CROPS = 120
CROP_SIDE = 96


@dataclass(frozen=True)
class Crop:
    track: str
    name: str
    score: float
    frame: int
    image: Image


class Survey:
    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self.milliseconds = array("f")
        self._counts, self._frames = array("H"), array("q")
        self._sightings: Counter[tuple[str, int]] = Counter()
        self._crops: dict[str, Crop] = {}
        self._crop_floor = 0.0

    def add(self, frame: Frame, result: Result, milliseconds: float, view: Image | None = None) -> None:
        """Count a frame. With ``view``, the frame at any scale, keep each track's best crop."""
        self._frames.append(frame.index)
        self._counts.extend(np.bincount(result.shown.labels, minlength=len(self.classes)).tolist())
        self.milliseconds.append(milliseconds)
        for index, (track, label) in enumerate(zip(result.tracks, result.shown.labels.tolist(), strict=True)):
            if not track:
                continue
            self._sightings[track, label] += 1
            score, best = float(result.shown.scores[index]), self._crops.get(track)
            if view is not None and score > (best.score if best else self._crop_floor):
                box = result.shown.boxes[index] * (view.shape[1] / frame.picture.size[0])
                self._crops[track] = Crop(track, self.classes[label], score, frame.index, _cut(view, box))
        if len(self._crops) > 6 * CROPS:
            kept = sorted(self._crops.values(), key=lambda crop: -crop.score)[: 4 * CROPS]
            self._crops, self._crop_floor = {crop.track: crop for crop in kept}, kept[-1].score

    @property
    def timeline(self) -> tuple[Array, Array]:
        """Each frame's number, and its count of each class."""
        return np.array(self._frames), np.array(self._counts, int).reshape(-1, len(self.classes))

    def crops(self) -> list[Crop]:
        """The best-scoring of the counted tracks."""
        counted = {track for track, _ in self._counted()}
        return sorted((c for c in self._crops.values() if c.track in counted), key=lambda crop: -crop.score)[:CROPS]

    def summary(self) -> dict[str, Any]:
        counts, tracks = self.timeline[1], Counter(label for _, label in self._counted())
        return {
            "detections": int(counts.sum()),
            "counts": {
                name: {"detections": int(column.sum()), "tracks": tracks[label], "max_n": int(column.max(initial=0))}
                for label, (name, column) in enumerate(zip(self.classes, counts.T, strict=True))
            },
            "latency_ms": percentiles(np.array(self.milliseconds)),
        }

    def _counted(self) -> list[tuple[str, int]]:
        return [key for key, seen in self._sightings.items() if seen >= min(LEAST_SIGHTINGS, len(self._frames))]


def percentiles(values: Array) -> dict[str, float]:
    return {f"p{rank}": round(float(np.percentile(values, rank)), 2) for rank in (50, 95, 99)} if len(values) else {}


def _cut(view: Image, box: Array) -> Image:
    centre, reach = (box[:2] + box[2:]) / 2, max(0.7 * (box[2:] - box[:2]).max(), 4)
    (left, top), (right, bottom) = (centre - reach).clip(0).astype(int), (centre + reach).astype(int) + 1
    crop = view[min(top, len(view) - 1) : bottom, min(left, view.shape[1] - 1) : right]
    return resized(crop, fitted((crop.shape[1], crop.shape[0]), CROP_SIDE)).copy()
