"""Scores as a page: the whole of ``eval``'s report, and the first part of ``replay``'s."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from uw_perception.evaluation.assessment import Assessment
from uw_perception.evaluation.charts import chart
from uw_perception.evaluation.coco import FIGURES
from uw_perception.evaluation.html import Html, figure, notes, row, table, tag, write_page
from uw_perception.evaluation.outcomes import CORRECT, IGNORED, KINDS, THRESHOLDS, judge
from uw_perception.media.drawing import annotated
from uw_perception.media.images import fitted
from uw_perception.media.pictures import read_image

WORST = 12
_MEANINGS = {
    "correct": "the right class, at IoU 0.5 or more",
    "localisation": "the right class, at IoU 0.1 to 0.5",
    "class": "an object of another class, at IoU 0.5 or more",
    "duplicate": "an object that was found already",
    "background": "no labelled object",
    "missed": "an object that none of the above is about",
}


def score_parts(assessment: Assessment) -> list[Html]:
    scores, outcomes, classes = assessment.scores, assessment.outcomes, assessment.dataset.classes
    summary, counts = scores.summary(), assessment.dataset.counts()
    rows = [["All", sum(counts.values()), *(summary[name] for name in FIGURES)]]
    rows += [[name, counts[name], *(own[key] for key in FIGURES)] for name, own in summary["per_class"].items()]
    scored = [(index, name) for index, name in enumerate(classes) if counts[name]]
    curves = {name: (np.linspace(0, 1, 101), scores.precision[0, :, index, 0]) for index, name in scored}
    names = [*classes, "background"]
    best = f" F1 peaks at {outcomes.best_threshold}." if outcomes.best_threshold else ""
    return [
        *notes(assessment.notes),
        table(["Class", "Boxes", *FIGURES], rows),
        tag("p", "APs, APm and APl are for boxes under 32², up to 96² and above; a size without boxes shows 0."),
        row(
            chart("Precision at IoU 0.5", "recall", curves, top=1),
            chart("F1", "threshold", {name: (THRESHOLDS, outcomes.f1[index]) for index, name in scored}, top=1),
        ),
        tag("p", f"The counts below are at the threshold {assessment.threshold:g}.{best}"),
        row(
            table(
                ["True \\ detected", *names],
                ([name, *line] for name, line in zip(names, outcomes.confusion.tolist(), strict=True)),
            ),
            table(["Outcome", "Count", "Meaning"], ([kind, n, _MEANINGS[kind]] for kind, n in outcomes.errors.items())),
        ),
    ]


def write_score_page(path: Path, title: str, description: str, assessment: Assessment) -> None:
    errors = assessment.outcomes.errors_by_image
    worst = [_errors_drawn(assessment, int(i)) for i in np.argsort(-errors, kind="stable")[:WORST] if errors[i]]
    legend = tag("p", "White: correct. Pink: wrong, with its kind. Yellow: an object that no box found correctly.")
    parts = [tag("p", description), tag("h2", "Scores"), *score_parts(assessment), tag("h2", "The worst images")]
    write_page(path, title, [*parts, legend, row(*worst)])


def _errors_drawn(assessment: Assessment, index: int) -> Html:
    sample, classes = assessment.dataset.samples[index], assessment.dataset.classes
    found = assessment.detections[index].above(assessment.threshold)
    kinds, about = judge(sample, found)
    missed = np.setdiff1d(np.flatnonzero(~sample.crowd), about[kinds == CORRECT])
    found, kinds = found[kinds != IGNORED], kinds[kinds != IGNORED]
    captions = [classes[label] for label in sample.labels[missed]]
    captions += ["" if kind == CORRECT else KINDS[kind] for kind in kinds]
    colours = [0] * len(missed) + [2 if kind == CORRECT else 1 for kind in kinds]
    size = fitted(sample.size, 570)
    boxes = np.vstack([sample.boxes[missed], found.boxes]) * size[0] / sample.size[0]
    caption = f"{sample.path.name}: {assessment.outcomes.errors_by_image[index]} errors"
    return figure(annotated(read_image(sample.path, size), boxes, colours, captions), caption)
