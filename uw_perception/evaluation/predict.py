"""A pipeline's detections on a dataset."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uw_perception.datasets.dataset import Sample
from uw_perception.inference.detections import SCORING_THRESHOLD, Detections
from uw_perception.inference.pipeline import Pipeline
from uw_perception.media.pictures import open_picture, reading


def predict(pipeline: Pipeline, samples: Sequence[Sample]) -> Iterator[Detections]:
    for sample in samples:
        with reading(sample.path):
            yield pipeline(open_picture(sample.path), SCORING_THRESHOLD)
