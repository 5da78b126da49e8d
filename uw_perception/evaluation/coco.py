"""COCO scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uw_perception.datasets.dataset import Dataset, Sample
from uw_perception.inference.detections import Detections
from uw_perception.media.images import Array

FIGURES = ("AP", "AP50", "AP75", "APs", "APm", "APl")
SIZES = {"APs": 1, "APm": 2, "APl": 3}  # COCO's area ranges


@dataclass(frozen=True)
class Scores:
    """Precision by IoU threshold (10), recall (101), class and size (4); -1 where there are no true boxes."""

    classes: tuple[str, ...]
    precision: Array

    def summary(self) -> dict[str, Any]:
        """The JSON of ``eval``. A class without true boxes has no entry; a size without any scores 0."""
        per_class = {
            name: self._figures(self.precision[:, :, [index]])
            for index, name in enumerate(self.classes)
            if self.precision[0, 0, index, 0] >= 0
        }
        return {**self._figures(self.precision), "per_class": per_class}

    @staticmethod
    def _figures(precision: Array) -> dict[str, float]:
        parts = {"AP": precision[..., 0], "AP50": precision[0, ..., 0], "AP75": precision[5, ..., 0]}
        parts |= {name: precision[..., index] for name, index in SIZES.items()}
        return {name: float(part[part >= 0].mean()) if (part >= 0).any() else 0.0 for name, part in parts.items()}


def coco_results(found: Detections, image_id: int | str, category_ids: Sequence[int]) -> list[dict[str, Any]]:
    """One image's detections in COCO's result format."""
    rows = zip(_xywh(found.boxes), found.scores.tolist(), found.labels.tolist(), strict=True)
    return [
        {"image_id": image_id, "category_id": category_ids[label], "bbox": box, "score": score}
        for box, score, label in rows
    ]


def score(dataset: Dataset, detections: Sequence[Detections]) -> Scores:
    """Score each sample's detections, whose labels index the dataset's classes."""
    from faster_coco_eval import COCO, COCOeval_faster

    ids = range(1, len(dataset.classes) + 1)
    truth = [row for image, sample in enumerate(dataset.samples, 1) for row in _annotations(sample, image)]
    results = [row for image, found in enumerate(detections, 1) for row in coco_results(found, image, ids)]
    if not truth or not results:
        precision = np.full((10, 101, len(ids), 4), -1.0)
        precision[:, :, [count > 0 for count in dataset.counts().values()]] = 0
        return Scores(dataset.classes, precision)
    reference = COCO(
        {
            "images": [{"id": image} for image in range(1, len(dataset.samples) + 1)],
            "annotations": [{"id": number, **row} for number, row in enumerate(truth, 1)],  # id 0 would be a miss
            "categories": [{"id": number} for number in ids],
        }
    )
    evaluation = COCOeval_faster(reference, reference.loadRes(results), "bbox", print_function=lambda *_: None)
    evaluation.evaluate()
    evaluation.accumulate()
    return Scores(dataset.classes, np.asarray(evaluation.eval["precision"])[..., -1])


def _annotations(sample: Sample, image: int) -> list[dict[str, Any]]:
    rows = zip(_xywh(sample.boxes), sample.labels.tolist(), sample.crowd.tolist(), sample.areas.tolist(), strict=True)
    return [
        {"image_id": image, "category_id": label + 1, "bbox": box, "iscrowd": int(crowd), "area": area}
        for box, label, crowd, area in rows
    ]


def _xywh(boxes: Array) -> list[list[float]]:
    exact = boxes.astype(np.float64)
    return np.hstack([exact[:, :2], exact[:, 2:] - exact[:, :2]]).tolist()
