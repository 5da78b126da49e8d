"""report.html of a replay. Its size does not depend on the length of the dive."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uw_perception.evaluation.assessment import Assessment
from uw_perception.evaluation.charts import chart
from uw_perception.evaluation.html import Html, figure, notes, row, table, tag, write_page
from uw_perception.evaluation.score_page import score_parts
from uw_perception.evaluation.survey import LEAST_SIGHTINGS, Survey
from uw_perception.media.images import Image, fitted, resized


def write_replay_page(
    path: Path,
    summary: dict[str, Any],
    surveys: Mapping[str, Survey],
    assessments: Mapping[str, Assessment],
    examples: Sequence[tuple[int, Image, Image]],
) -> None:
    models = summary["models"]
    partial = ["Partial: the run was interrupted, and this covers only the frames before that."] * summary["partial"]
    how = "played through the live node" if summary["live"] else "read from the bag"
    scored = f"{summary['scored_frames']} of them labelled" if assessments else "without labels to score on"
    keys = ["AP", "AP50"] * bool(assessments)
    overview = (
        [
            name,
            own["model"],
            *(own[key] for key in keys),
            f"{own['coverage']:.1%}",
            *(f"{ms:.1f}" for ms in own["latency_ms"].values()),
        ]
        for name, own in models.items()
    )
    latency = {name: (survey.timeline[0], np.array(survey.milliseconds)) for name, survey in surveys.items()}
    title = "From publishing to detections, ms" if summary["live"] else "Detection and tracking, ms"
    parts = [
        *notes([*partial, *summary["notes"]]),
        tag("p", f"{summary['frames']} frames of {summary['topic']}, {how}, {scored}."),
        table(["Model", "Runs as", *keys, "Answered", "ms, median", "95%", "99%"], overview),
        tag("h2", "Survey"),
        tag("p", f"Tracks are those seen in at least {LEAST_SIGHTINGS} frames. MaxN is the most in one frame."),
        row(*(tag("div", *_counts(name, survey, models[name])) for name, survey in surveys.items())),
        tag("h2", "Latency"),
        chart(title, "frame", latency),
    ]
    for name, assessment in assessments.items():
        parts += [tag("h2", f"Scores of {name}"), *score_parts(replace(assessment, notes=[]))]
    for name, survey in surveys.items():
        crops = [figure(c.image, f"{c.name} #{c.track}, {c.score:.2f}, frame {c.frame}") for c in survey.crops()]
        total = sum(own["tracks"] for own in models[name]["counts"].values())
        parts += [
            tag("h2", f"Tracks of {name}"),
            tag("p", f"The best view of {len(crops)} of {total} tracks."),
            row(*crops),
        ]
    parts.append(tag("h2", "Raw and enhanced"))
    for number, *pair in examples:
        small = (resized(image, fitted((image.shape[1], image.shape[0]), 570)) for image in pair)
        parts.append(
            row(
                *(
                    figure(image, f"Frame {number}, {kind}")
                    for image, kind in zip(small, ("raw", "enhanced"), strict=True)
                )
            )
        )
    write_page(path, f"Replay of {summary['source']}", parts)


def _counts(name: str, survey: Survey, summary: dict[str, Any]) -> list[Html]:
    frames, counts = survey.timeline
    rows = ([label, own["tracks"], own["max_n"], own["detections"]] for label, own in summary["counts"].items())
    series = {label: (frames, column) for label, column in zip(survey.classes, counts.T, strict=True)}
    return [table([name, "Tracks", "MaxN", "Detections"], rows), chart("In view", "frame", series)]
