"""Footage through a live node: the demo, frame by frame, and a bag at its recorded pace."""

from __future__ import annotations

import queue
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from uw_perception.errors import UserError
from uw_perception.evaluation.footage import Pass
from uw_perception.evaluation.media_out import MediaWriter, annotate
from uw_perception.evaluation.survey import Survey
from uw_perception.inference.detections import Detections
from uw_perception.inference.stream import Result
from uw_perception.media.bags.camera import BagCamera
from uw_perception.media.images import BadFrame
from uw_perception.media.messages import TRANSPORTS, Stamp, stamp_of
from uw_perception.media.prefetch import prefetched
from uw_perception.media.sources import Source
from uw_perception.process import stop_requests
from uw_perception.ros import messages
from uw_perception.ros.harness import Player, private_node

LAST_ANSWER_SECONDS = 2.0
WARM_UP = "warm-up"


def result_of(message: Any, classes: tuple[str, ...]) -> Result:
    """The inverse of :func:`messages.detections`."""
    items = message.detections
    sizes = np.reshape([(d.bbox.size_x, d.bbox.size_y) for d in items], (-1, 2))
    centres = np.reshape([(d.bbox.center.position.x, d.bbox.center.position.y) for d in items], (-1, 2))
    found = Detections(
        np.hstack([centres - sizes / 2, centres + sizes / 2]).astype(np.float32),
        np.array([d.results[0].hypothesis.score for d in items], np.float32),
        np.array([classes.index(d.results[0].hypothesis.class_id) for d in items], int),
    )
    return Result(classes, found, [d.id for d in items], found)


def demonstrate(source: Source, parameters: Mapping[str, Any], classes: tuple[str, ...], video: Path) -> dict[str, Any]:
    """Send each frame when the last one is answered, and draw the answers."""
    survey = Survey(classes)
    with private_node(parameters) as player, closing(MediaWriter(video, source.rate or 2)) as writer:
        run = Pass(source)
        for frame, image in run(lambda frame: frame.picture.rgb()):
            if not run.frames:
                _warm_up(player, messages.raw_image(messages.header(Stamp(0, WARM_UP)), np.zeros_like(image)))
            milliseconds, answer = player.ask(
                messages.raw_image(messages.header(Stamp(frame.stamp, str(frame.index))), image), 20
            )
            result = result_of(answer, classes)
            survey.add(frame, result, milliseconds)
            writer.write(frame.source, partial(annotate, frame, result))
        log = player.node.log
    return {**run.summary(), **survey.summary(), "model": log.partition("Detecting with ")[2].partition(", from")[0]}


def _warm_up(player: Player, blank: Any) -> None:
    """An answer proves that both directions are matched, and that the node has compiled for this size."""
    player.ask(blank, patience=0.5)
    time.sleep(0.2)


def play_bag(
    source: BagCamera, parameters: Mapping[str, Any], classes: tuple[str, ...], rate: float, last: int | None
) -> tuple[dict[int, tuple[Result, float]], int | None]:
    """Publish the bag's own messages up to ``last``. Returns the answers by frame, and where a signal stopped it."""
    transport = next(name for name, kind in TRANSPORTS.items() if kind == source.bag.types[source.topic])
    first = next(iter(source), None)
    if first is None:
        raise UserError(source.first_bad or f"{source.name} has no frames")
    source.bad, source.first_bad = 0, ""
    sent: dict[int, float] = {}
    answers: dict[int, tuple[Result, float]] = {}
    stopped = None

    with private_node({**parameters, "image_transport": transport}) as player, stop_requests() as stop:

        def collect(until: float) -> None:
            with suppress(queue.Empty):
                while True:
                    arrived, answer = player.answers.get(timeout=max(until - time.perf_counter(), 0))
                    if answer.header.frame_id != WARM_UP:
                        index = int(answer.header.frame_id)
                        answers[index] = result_of(answer, classes), (arrived - sent[index]) * 1e3

        kind, blank = messages.message_type(TRANSPORTS[transport]), np.zeros((*first.picture.size[::-1], 3), np.uint8)
        head = messages.header(Stamp(0, WARM_UP))
        if transport in ("raw", "compressed"):
            _warm_up(
                player, messages.raw_image(head, blank) if transport == "raw" else messages.jpeg_image(head, blank, 50)
            )
        else:
            time.sleep(0.5)
        origin: tuple[float, int] | None = None
        entries = prefetched(enumerate(source.bag.read(source.topic)))
        for index, entry in tqdm(entries, total=source.count, unit="frame", disable=None, leave=False):
            with suppress(BadFrame):  # counted when the bag is read for the report
                message = _converted(entry.message(), kind, index)
                origin = origin or (time.perf_counter(), entry.recorded)
                due = origin[0] + (entry.recorded - origin[1]) / 1e9 / rate
                while time.perf_counter() < due and not stop.is_set():
                    collect(min(due, time.perf_counter() + 0.2))
                sent[index] = time.perf_counter()
                player.publisher.publish(message)
            if stop.is_set() or index == last:
                stopped = index
                break
            player.node.check()
        deadline = time.perf_counter() + LAST_ANSWER_SECONDS + max((ms for _, ms in answers.values()), default=0) / 500
        while time.perf_counter() < deadline and max(sent, default=0) not in answers:
            collect(time.perf_counter() + 0.05)
    return answers, stopped


def _converted(recorded: Any, kind: Any, index: int) -> Any:
    """A bag's message as rclpy's. Its frame id becomes its number, since stamps may repeat."""
    message, head = kind(), messages.header(Stamp(stamp_of(recorded).nanoseconds, str(index)))
    own = {
        "header": head,
        "timestamp": head.stamp,
        "frame_id": head.frame_id,
        "data": messages.byte_array(recorded.data.data),
    }
    for name in kind.get_fields_and_field_types():
        default = getattr(message, name)
        setattr(message, name, own[name] if name in own else type(default)(getattr(recorded, name, default)))
    return message
