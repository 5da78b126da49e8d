"""One camera's frames through a pipeline: what is shown of the detections, and their tracks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uw_perception.datasets.dataset import match_classes
from uw_perception.errors import UserError
from uw_perception.inference.detections import SCORING_THRESHOLD, Detections
from uw_perception.inference.pipeline import Pipeline, Prepared
from uw_perception.inference.tracking import WEAK_SCORE, Tracker
from uw_perception.media.boxes import share_inside
from uw_perception.media.images import Array


@dataclass(frozen=True)
class Policy:
    """What to report."""

    threshold: float | None = None  # the model's own
    classes: tuple[str, ...] = ()  # all
    tracking: bool = True
    scoring: bool = False  # also keep the weak detections that AP needs

    def threshold_for(self, pipeline: Pipeline) -> float:
        return pipeline.info.threshold if self.threshold is None else self.threshold

    def labels_for(self, pipeline: Pipeline) -> list[int]:
        labels = match_classes(self.classes, pipeline.info.classes)
        if -1 in labels:
            known = ", ".join(pipeline.info.classes)
            raise UserError(f"the model has no class '{self.classes[labels.index(-1)]}': it knows {known}")
        return labels


@dataclass(frozen=True)
class Result:
    classes: tuple[str, ...]
    shown: Detections
    tracks: list[str]  # one for each shown; empty text without tracking
    candidates: Detections  # those too, and the weaker ones

    @property
    def names(self) -> list[str]:
        return [self.classes[label] for label in self.shown.labels.tolist()]

    def captions(self) -> list[str]:
        rows = zip(self.names, self.tracks, self.shown.scores.tolist(), strict=True)
        return [f"{name}{' #' + track if track else ''} {score:.2f}" for name, track, score in rows]


class Stream:
    def __init__(self, ignore: Sequence[float] = ()) -> None:
        """``ignore`` lists x0, y0, x1, y1 of regions, as shares of the frame. A box half inside one is dropped."""
        self._ignore: Array = np.reshape(ignore, (-1, 4))
        self._tracker = Tracker()
        self._scene: object = None

    def process(self, pipeline: Pipeline, prepared: Prepared, stamp: int, policy: Policy) -> Result:
        least = SCORING_THRESHOLD if policy.scoring else WEAK_SCORE if policy.tracking else 1
        found = pipeline.detect(prepared, min(policy.threshold_for(pipeline), least))
        return self.interpret(found, pipeline, prepared, stamp, policy)

    def interpret(
        self, found: Detections, pipeline: Pipeline, prepared: Prepared, stamp: int, policy: Policy
    ) -> Result:
        """Filter and track what was detected in a frame."""
        threshold, size = policy.threshold_for(pipeline), prepared.placement.source
        if policy.classes:
            found = found[np.isin(found.labels, policy.labels_for(pipeline))]
        if len(self._ignore):
            found = found[share_inside(found.boxes, self._ignore * (size * 2)).max(1) < 0.5]

        scene = (size, pipeline.info.classes, policy.tracking)
        if scene != self._scene:
            self._scene = scene
            self._tracker.restart()
        shown = found.above(threshold)
        tracks = [""] * len(shown)
        if policy.tracking:
            ids = self._tracker.update(found.above(min(threshold, WEAK_SCORE)), threshold, stamp, prepared.scaled, size)
            tracks = [str(number) for number in ids.tolist()]
        return Result(pipeline.info.classes, shown, tracks, found)
