"""How long each stage of the pipeline takes on this machine."""

from __future__ import annotations

import platform
import statistics
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from uw_perception.inference.enhancement import Enhancement
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.stream import Policy, Stream
from uw_perception.media.images import Image, encode
from uw_perception.media.pictures import CompressedPicture


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())


def median_ms(work: Callable[[Any], object], inputs: Sequence[Any], seconds: float) -> float:
    """Time ``work`` on each of ``inputs`` in turn, after a warm-up, for about ``seconds``."""
    for item in inputs[:3]:
        work(item)
    times, end = [], time.perf_counter() + seconds
    for index in count():
        started = time.perf_counter()
        if started > end and index >= 3:
            break
        work(inputs[index % len(inputs)])
        times.append(time.perf_counter() - started)
    return round(statistics.median(times) * 1e3, 2)


def time_stages(
    pipeline: Pipeline, enhancement: Enhancement, images: Sequence[Image], seconds: float
) -> dict[str, float]:
    """Milliseconds a frame. 'total' is from RGB pixels to boxes, and 'from_jpeg' the same from a JPEG."""
    prepared = [pipeline.prepare(image) for image in images]
    found = [(pipeline.detect(one, 0.1), one) for one in prepared]
    stream, policy = Stream(), Policy()
    return {
        "resize": median_ms(pipeline.prepare, images, seconds / 8),
        "network": median_ms(lambda one: pipeline.backend.run(one.canvas[None]), prepared, seconds),
        "total": median_ms(pipeline, images, seconds),
        "from_jpeg": median_ms(lambda data: pipeline(CompressedPicture(data)), [encode(i) for i in images], seconds),
        "tracking": median_ms(lambda pair: stream.interpret(pair[0], pipeline, pair[1], 0, policy), found, seconds / 8),
        "enhancer": median_ms(enhancement, images, seconds / 2),
    }
