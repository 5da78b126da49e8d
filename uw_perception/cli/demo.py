"""``demo``."""

from __future__ import annotations

import dataclasses
import time
from argparse import Namespace
from pathlib import Path

from uw_perception.cli.common import Report, print_counts, runtime_of
from uw_perception.cli.footage import conclude, source_of
from uw_perception.datasets.dive import Dive
from uw_perception.models.metadata import find_weights, read_info
from uw_perception.outputs import claim


def demo_command(arguments: Namespace) -> Report:
    source = source_of(arguments) if arguments.source else Dive()
    weights = find_weights(arguments.detector, arguments.weights)
    info = read_info(weights)
    video = arguments.out or Path("out", time.strftime("demo_%Y%m%d_%H%M%S.mp4"))
    if video.suffix.lower() not in (".mp4", ".avi", ".mov", ".mkv"):
        video = video / "demo.mp4"

    from uw_perception.ros.playback import demonstrate

    claim(video.parent, [video.name], overwrite=arguments.overwrite, inputs=[arguments.source])
    parameters = {
        "detector": info.detector,
        f"{info.detector}.weights": str(weights.resolve()),
        "score_threshold": arguments.score_threshold,
        "tracking": bool(source.rate),
        **dataclasses.asdict(runtime_of(arguments)),
    }
    print(f"Playing {source.name if arguments.source else 'a drawn dive'} through the node, over DDS on this machine")
    summary = demonstrate(source, parameters, info.classes, video)
    print_counts(summary, tracked=bool(source.rate))
    return conclude({**summary, "video": str(video)}, source, video)
