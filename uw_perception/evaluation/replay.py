"""A bag through one or more models, each frame decoded once, with everything that is written about it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from uw_perception.datasets.dataset import Dataset
from uw_perception.evaluation.assessment import Assessment, class_notes
from uw_perception.evaluation.footage import SUMMARY, TABLE, Pass
from uw_perception.evaluation.media_out import MediaWriter, annotate
from uw_perception.evaluation.positions import Positions
from uw_perception.evaluation.replay_page import write_replay_page
from uw_perception.evaluation.survey import Survey
from uw_perception.evaluation.table import DetectionTable
from uw_perception.evaluation.truth import Seen, Truth
from uw_perception.files import write_json
from uw_perception.inference.detections import Detections
from uw_perception.inference.enhancement import Enhancement
from uw_perception.inference.pipeline import Pipeline, Prepared
from uw_perception.inference.stream import Policy, Result, Stream
from uw_perception.media.bags.camera import BagCamera
from uw_perception.media.bags.writer import BagWriter
from uw_perception.media.images import Image
from uw_perception.media.messages import Stamp
from uw_perception.media.sources import Frame
from uw_perception.outputs import as_text

BAG, REPORT = "detections", "report.html"
EXAMPLES = 3

Answers = Mapping[int, tuple[Result, float]]  # what a live node said of each frame, and after how many ms


@dataclass
class Contender:
    """One model's part in a replay. With ``answers`` it was run live, and the pipeline only describes it."""

    name: str
    pipeline: Pipeline
    stream: Stream
    answers: Answers | None = None
    candidates: list[Detections] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.survey = Survey(self.pipeline.info.classes)
        self._compiled: set[tuple[int, int]] = set()

    def answer(self, frame: Frame, prepared: Prepared, policy: Policy) -> Result | None:
        if self.answers is None:
            if prepared.placement.canvas not in self._compiled:
                self._compiled.add(prepared.placement.canvas)
                self.pipeline.detect(prepared)  # compiling for a shape is not the frame's latency
            started = time.perf_counter()
            result = self.stream.process(self.pipeline, prepared, frame.stamp, policy)
            milliseconds = (time.perf_counter() - started) * 1e3
        elif frame.index in self.answers:
            result, milliseconds = self.answers[frame.index]
            if policy.scoring:  # the node published down to the scoring threshold
                result = self.stream.interpret(result.candidates, self.pipeline, prepared, frame.stamp, policy)
        else:
            result = None
        if policy.scoring:
            self.candidates.append(result.candidates if result else Detections())
        if result:
            self.survey.add(frame, result, milliseconds, prepared.scaled)
        return result


def video_name(contender: str, alone: bool) -> str:
    return "annotated.mp4" if alone else f"annotated_{contender}.mp4"


def check_truth(truth: Truth, contenders: Sequence[Contender]) -> None:
    for contender in contenders:
        class_notes(Dataset(truth.classes, []), contender.pipeline.info.classes)


def replay(
    source: BagCamera,
    contenders: Sequence[Contender],
    policy: Policy,
    out: Path,
    *,
    truth: Truth | None = None,
    positions: Positions | None = None,
    rotation: int = 0,
    video: bool = False,
    notes: Sequence[str] = (),
    last_frame: int | None = None,
) -> dict[str, Any]:
    """Write the bag, table, summary and report into ``out``. ``last_frame`` is where a live run was stopped."""
    policy, alone = replace(policy, scoring=truth is not None), len(contenders) == 1
    seen: list[Seen] = []
    examples: list[tuple[int, Image]] = []

    def prepare(frame: Frame) -> list[Prepared]:
        by_size = {c.pipeline.info.preprocessing: c.pipeline for c in contenders}
        prepared = {size: pipeline.prepare(frame.picture, rotation) for size, pipeline in by_size.items()}
        return [prepared[c.pipeline.info.preprocessing] for c in contenders]

    run = Pass(source)
    write_json(out / SUMMARY, run.summary())
    with ExitStack() as stack:
        bag = stack.enter_context(closing(BagWriter(out / BAG)))
        table = stack.enter_context(
            closing(DetectionTable(out / TABLE, ["model", *(positions.columns if positions else ())]))
        )
        videos = {
            c.name: stack.enter_context(closing(MediaWriter(out / video_name(c.name, alone), source.rate)))
            for c in contenders
            if video
        }
        for frame, prepared in stack.enter_context(closing(run(prepare))):
            if last_frame is not None and frame.index > last_frame:
                break
            if len(seen) >= (len(examples) + 0.5) * (source.count or 0) / EXAMPLES - 1 and len(examples) < EXAMPLES:
                examples.append((frame.index, prepared[0].scaled.copy()))
            seen.append(Seen(frame.index, frame.stamp, frame.picture.size))
            place, stamp = positions.at(frame.stamp) if positions else [], Stamp(frame.stamp, frame.frame_id)
            for contender, own in zip(contenders, prepared, strict=True):
                result = contender.answer(frame, own, policy)
                if result:
                    table.add(frame, result, [as_text(contender.name), *place])
                    message = bag.detections(
                        stamp, result.shown.boxes, result.names, result.shown.scores, result.tracks
                    )
                    bag.write("/detections" if alone else f"/{contender.name}/detections", frame.recorded or 0, message)
                if video:
                    videos[contender.name].write(frame.source, partial(annotate, frame, result))

    summary = {**run.summary(), "topic": source.topic, "frames_before_key_frame": source.undecodable}
    paired, pairing_notes = truth.pair(seen) if truth else ({}, [])
    summary["notes"] += [*notes, *pairing_notes]
    assessments, models = {}, {}
    for contender in contenders:
        pipeline, threshold = contender.pipeline, policy.threshold_for(contender.pipeline)
        answered = len(contender.survey.milliseconds)
        models[contender.name] = {
            "model": pipeline.description,
            "live": contender.answers is not None,
            "threshold": threshold,
            "answered": answered,
            "coverage": answered / max(len(seen), 1),
            **contender.survey.summary(),
        }
        if truth and paired:
            dataset = Dataset(truth.classes or pipeline.info.classes, list(paired.values()))
            found = [contender.candidates[position] for position in paired]
            assessments[contender.name] = assessment = Assessment.of(dataset, found, pipeline.info.classes, threshold)
            models[contender.name] |= assessment.summary()
            summary["notes"] += [note for note in assessment.notes if note not in summary["notes"]]
    summary |= {"scored_frames": len(paired), **models[contenders[0].name], "models": models}
    enhance = Enhancement()
    pairs = [(number, image, enhance(image)) for number, image in examples]
    write_replay_page(out / REPORT, summary, {c.name: c.survey for c in contenders}, assessments, pairs)
    write_json(out / SUMMARY, summary)
    return summary
