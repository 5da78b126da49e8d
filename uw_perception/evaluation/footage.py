"""A whole source through the detector or the enhancer, into a folder."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from uw_perception.evaluation.media_out import MediaWriter, annotate
from uw_perception.evaluation.survey import Survey
from uw_perception.evaluation.table import DetectionTable
from uw_perception.files import write_json
from uw_perception.inference.enhancement import Enhancement
from uw_perception.inference.pipeline import Pipeline, Prepared
from uw_perception.inference.stream import Policy, Stream
from uw_perception.media.prefetch import decoded
from uw_perception.media.sources import Frame, Source
from uw_perception.process import stop_requests

T = TypeVar("T")
TABLE, SUMMARY, STILLS, VIDEO = "detections.csv", "summary.json", "annotated", "annotated.mp4"


class Pass:
    """One pass over a source, with progress, that SIGINT or SIGTERM ends in good order."""

    def __init__(self, source: Source) -> None:
        self._source, self._started = source, time.perf_counter()
        self.frames, self.partial = 0, True

    def __call__(self, decode: Callable[[Frame], T]) -> Generator[tuple[Frame, T], None, None]:
        with stop_requests() as stop:
            for item in tqdm(
                decoded(self._source, decode), total=self._source.count, unit="frame", disable=None, leave=False
            ):
                yield item
                self.frames += 1
                if stop.is_set():
                    return
        self.partial = False

    def summary(self) -> dict[str, Any]:
        source, seconds = self._source, time.perf_counter() - self._started
        unread = [f"{source.first_bad} ({source.bad} in all)" if source.bad > 1 else source.first_bad] * bool(
            source.bad
        )
        return {
            "source": source.name,
            "frames": self.frames,
            "bad_frames": source.bad,
            "partial": self.partial,
            "seconds": round(seconds, 3),
            "frames_per_second": round(self.frames / seconds, 2),
            "notes": [*unread, *source.notes],
        }


def detect_source(
    source: Source,
    pipeline: Pipeline,
    policy: Policy,
    stream: Stream,
    out: Path,
    *,
    rotation: int = 0,
    media: bool = True,
) -> dict[str, Any]:
    def prepare(frame: Frame) -> Prepared:
        return pipeline.prepare(frame.picture, rotation)

    run, survey = Pass(source), Survey(pipeline.info.classes)
    with ExitStack() as stack:
        table = writer = None
        for frame, prepared in run(prepare):
            if table is None:  # only now, so that a source that cannot be read leaves nothing in the way
                write_json(out / SUMMARY, run.summary())
                table = stack.enter_context(closing(DetectionTable(out / TABLE)))
                if media:
                    path = out / (VIDEO if source.rate else STILLS)
                    writer = stack.enter_context(closing(MediaWriter(path, source.rate, jpeg=True)))
            started = time.perf_counter()
            result = stream.process(pipeline, prepared, frame.stamp, policy)
            survey.add(frame, result, (time.perf_counter() - started) * 1e3)
            table.add(frame, result)
            if writer:
                writer.write(frame.source, partial(annotate, frame, result))
    model = {"model": pipeline.description, "threshold": policy.threshold_for(pipeline)}
    summary = {**run.summary(), **model, **survey.summary()}
    write_json(out / SUMMARY, summary)
    return summary


def enhance_source(source: Source, enhancement: Enhancement, path: Path) -> dict[str, Any]:
    """``path`` is the video, or the folder for stills."""
    run = Pass(source)
    with closing(MediaWriter(path, source.rate)) as writer:
        for frame, image in run(lambda frame: frame.picture.rgb()):
            elapsed = 1 / source.rate if source.rate and run.frames else math.inf
            writer.write(frame.source, enhancement(image, elapsed).view)
    return run.summary()
