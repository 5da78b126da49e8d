"""detections.csv."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path

from uw_perception.inference.stream import Result
from uw_perception.media.sources import Frame
from uw_perception.outputs import as_text, seconds

COLUMNS = ("source", "frame", "stamp", "class", "score", "x0", "y0", "x1", "y1", "track")


class DetectionTable:
    def __init__(self, path: Path, more_columns: Sequence[str] = ()) -> None:
        self._file = path.open("w", newline="", encoding="utf-8", errors="backslashreplace")
        self._writer = csv.writer(self._file)
        self._writer.writerow([*COLUMNS, *more_columns])

    def add(self, frame: Frame, result: Result, more: Sequence[object] = ()) -> None:
        place = [as_text(frame.source), frame.index, seconds(frame.stamp)]
        rows = zip(result.names, result.shown.scores.tolist(), result.shown.boxes.tolist(), result.tracks, strict=True)
        self._writer.writerows(
            [*place, as_text(name), f"{score:.4f}", *(f"{edge:.2f}" for edge in box), track, *more]
            for name, score, box, track in rows
        )
        self._file.flush()  # whole rows, whenever the run is cut short

    def close(self) -> None:
        self._file.close()
