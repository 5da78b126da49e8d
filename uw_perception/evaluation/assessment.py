"""A model's detections against the truth: the one place where ``eval`` and ``replay`` get their scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uw_perception.datasets.dataset import Dataset, match_classes
from uw_perception.errors import UserError
from uw_perception.evaluation.coco import Scores, score
from uw_perception.evaluation.outcomes import Outcomes, analyse
from uw_perception.inference.detections import Detections


def class_notes(dataset: Dataset, classes: Sequence[str]) -> list[str]:
    """Say which classes cannot be scored, having checked that some can."""
    matches = match_classes(dataset.classes, classes)
    unknown = [name for name, match in zip(dataset.classes, matches, strict=True) if match < 0]
    if unknown and len(unknown) == len(dataset.classes):
        raise UserError(
            f"none of the labelled classes ({', '.join(unknown)}) is one of the model's ({', '.join(classes)})"
        )
    unlabelled = [name for index, name in enumerate(classes) if index not in matches]
    return [
        *[f"Not scored, since the model has no such class: {', '.join(unknown)}"] * bool(unknown),
        *[f"Not scored, since the labels have no such class: {', '.join(unlabelled)}"] * bool(unlabelled),
    ]


@dataclass(frozen=True)
class Assessment:
    dataset: Dataset  # with only the classes that it shares with the model, in the model's order and spelling
    detections: list[Detections]  # of those classes
    threshold: float
    scores: Scores
    outcomes: Outcomes
    notes: list[str]

    @classmethod
    def of(
        cls, dataset: Dataset, detections: Sequence[Detections], classes: Sequence[str], threshold: float
    ) -> Assessment:
        notes = class_notes(dataset, classes)
        shared = [classes[index] for index in sorted(set(match_classes(dataset.classes, classes)) - {-1})]
        table = np.array(match_classes(classes, shared))
        dataset = dataset.with_classes(shared)
        found = [replace(d, labels=table[d.labels])[table[d.labels] >= 0] for d in detections]
        return cls(dataset, found, threshold, score(dataset, found), analyse(dataset, found, threshold), notes)

    def summary(self) -> dict[str, Any]:
        return {
            **self.scores.summary(),
            "images": len(self.dataset.samples),
            "threshold": self.threshold,
            "best_threshold": self.outcomes.best_threshold,
            "errors": self.outcomes.errors,
        }
