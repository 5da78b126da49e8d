"""What became of each detection and true box at IoU 0.5: F1, the best threshold, confusions and kinds of error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uw_perception.datasets.dataset import Dataset, Sample
from uw_perception.inference.detections import Detections
from uw_perception.media.boxes import iou, share_inside
from uw_perception.media.images import Array

KINDS = ("correct", "localisation", "class", "duplicate", "background", "ignored")
CORRECT, LOCALISATION, CLASS, DUPLICATE, BACKGROUND, IGNORED = range(len(KINDS))
THRESHOLDS = np.arange(1, 100) / 100
MATCH, TOUCH = 0.5, 0.1  # IoU


def judge(sample: Sample, found: Detections) -> tuple[Array, Array]:
    """For each detection its kind, and the index among the sample's boxes of the one it is about, or -1.

    Detections are taken best first, so raising the threshold never changes the kind of one that stays.
    """
    kinds, about = np.full(len(found), BACKGROUND), np.full(len(found), -1)
    if not len(sample.boxes):
        return kinds, about
    same = found.labels[:, None] == sample.labels
    overlap = iou(found.boxes, sample.boxes) * ~sample.crowd
    own, other = overlap * same, overlap * ~same
    for kind, table, least in ((LOCALISATION, own, TOUCH), (CLASS, other, MATCH), (DUPLICATE, own, MATCH)):
        hit = table.max(1) >= least
        kinds[hit], about[hit] = kind, table.argmax(1)[hit]
    kinds[((share_inside(found.boxes, sample.boxes) >= MATCH) & same & sample.crowd).any(1)] = IGNORED
    for index in np.flatnonzero(own.max(1) >= MATCH):
        best = own[index].argmax()
        if own[index, best] >= MATCH:
            kinds[index], about[index] = CORRECT, best
            own[:, best] = 0
    return kinds, about


@dataclass(frozen=True)
class Outcomes:
    f1: Array  # by class and THRESHOLDS; NaN for a class without true boxes
    confusion: Array  # true class by detected class, with a last row and column for the background
    errors: dict[str, int]  # at the deployed threshold, like the confusion
    errors_by_image: Array

    @property
    def best_threshold(self) -> float | None:
        """Where the mean F1 of the classes peaks, if anything was found at all."""
        known = self.f1[~np.isnan(self.f1[:, 0])]
        if not known.any():
            return None
        return float(THRESHOLDS[np.convolve(known.mean(0), np.hanning(9), "same").argmax()])


def analyse(dataset: Dataset, detections: Sequence[Detections], threshold: float) -> Outcomes:
    count = len(dataset.classes)
    tallies = np.zeros((2, count, len(THRESHOLDS) + 1))  # wrong and right, by how many thresholds they pass
    confusion, kinds_seen = np.zeros((count + 1, count + 1), int), np.zeros(len(KINDS), int)
    missed, by_image = 0, []
    for sample, found in zip(dataset.samples, detections, strict=True):
        kinds, about = judge(sample, found)
        right, passed = (kinds == CORRECT).astype(int), np.searchsorted(THRESHOLDS, found.scores)
        np.add.at(tallies, (right, found.labels, passed), kinds != IGNORED)

        shown = (found.scores > threshold) & (kinds != IGNORED)
        kinds, about, labels = kinds[shown], about[shown], found.labels[shown]
        kinds_seen += np.bincount(kinds, minlength=len(KINDS))
        unfound = ~sample.crowd
        for kind in (CORRECT, CLASS, LOCALISATION, DUPLICATE, BACKGROUND):
            for box, label in zip(about[kinds == kind], labels[kinds == kind], strict=True):
                claims = kind in (CORRECT, CLASS) and unfound[box]
                confusion[sample.labels[box] if claims else count, label] += 1
                if claims:
                    unfound[box] = False
        confusion[:count, count] += np.bincount(sample.labels[unfound], minlength=count)
        unfound[about[kinds == LOCALISATION]] = False  # that error is counted already
        missed += int(unfound.sum())
        by_image.append(int(unfound.sum() + (kinds != CORRECT).sum()))

    wrong, correct = tallies[..., ::-1].cumsum(-1)[..., -2::-1]
    truths = np.array(list(dataset.counts().values()), float)[:, None]
    f1 = np.where(truths > 0, 2 * correct / np.maximum(correct + wrong + truths, 1), np.nan)
    errors = {**dict(zip(KINDS[:IGNORED], kinds_seen[:IGNORED].tolist(), strict=True)), "missed": missed}
    return Outcomes(f1, confusion, errors, np.array(by_image))
