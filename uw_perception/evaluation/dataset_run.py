"""A pipeline scored on a dataset."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from uw_perception.datasets.dataset import Dataset, Sample
from uw_perception.evaluation.assessment import Assessment, class_notes
from uw_perception.evaluation.coco import coco_results
from uw_perception.evaluation.degrade import KINDS, LEVELS, degrade
from uw_perception.files import write_json
from uw_perception.inference.detections import SCORING_THRESHOLD, Detections
from uw_perception.inference.pipeline import Pipeline, Prepared
from uw_perception.media.images import Image
from uw_perception.media.pictures import open_picture, reading
from uw_perception.media.prefetch import prefetched

Spoil = Callable[[Image], Image]


def predict(pipeline: Pipeline, samples: Sequence[Sample], spoil: Spoil | None = None) -> Iterator[Detections]:
    def prepare(sample: Sample) -> Prepared:
        with reading(sample.path):
            prepared = pipeline.prepare(open_picture(sample.path))
        return replace(prepared, canvas=pipeline.prepare(spoil(prepared.scaled)).canvas) if spoil else prepared

    for prepared in prefetched(map(prepare, samples)):
        yield pipeline.detect(prepared, SCORING_THRESHOLD)


def evaluate(
    pipeline: Pipeline, dataset: Dataset, threshold: float | None = None, spoil: Spoil | None = None
) -> Assessment:
    class_notes(dataset, pipeline.info.classes)  # refuse before the work, not after
    found = tqdm(predict(pipeline, dataset.samples, spoil), total=len(dataset.samples), disable=None, leave=False)
    return Assessment.of(
        dataset, list(found), pipeline.info.classes, pipeline.info.threshold if threshold is None else threshold
    )


def evaluate_degraded(pipeline: Pipeline, dataset: Dataset) -> dict[str, list[dict[str, Any]]]:
    """AP and AP50 at each level of each kind of bad water."""
    results: dict[str, list[dict[str, Any]]] = {kind: [] for kind in KINDS}
    for kind, level in tqdm([(kind, level) for kind in KINDS for level in LEVELS], disable=None, leave=False):
        summary = evaluate(pipeline, dataset, spoil=partial(degrade, kind=kind, level=level)).summary()
        results[kind].append({"level": level, "AP": summary["AP"], "AP50": summary["AP50"]})
    return results


def write_coco_results(path: Path, assessment: Assessment) -> None:
    """Write the detections under the dataset's own image and category ids. An image without an id goes by name."""
    dataset = assessment.dataset
    ids = [dataset.category_ids.get(name, index + 1) for index, name in enumerate(dataset.classes)]
    pairs = zip(dataset.samples, assessment.detections, strict=True)
    write_json(
        path,
        [r for s, found in pairs for r in coco_results(found, s.path.stem if s.id is None else s.id, ids)],
        indent=None,
    )
