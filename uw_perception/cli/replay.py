"""``replay`` and ``pack``."""

from __future__ import annotations

import dataclasses
import re
from argparse import Namespace
from pathlib import Path

from uw_perception.cli.common import Report, print_counts, print_scores, runtime_of, warn, weights_of
from uw_perception.datasets.reading import read_dataset
from uw_perception.errors import UserError
from uw_perception.evaluation.footage import SUMMARY, TABLE
from uw_perception.evaluation.pack import IMAGE_TOPIC, pack_dataset, pack_source
from uw_perception.evaluation.positions import Positions
from uw_perception.evaluation.replay import BAG, REPORT, Contender, check_truth, replay, video_name
from uw_perception.evaluation.truth import TRUTH_TOPIC, NamedTruth, TopicTruth, Truth, find_truth_topic
from uw_perception.inference.detections import SCORING_THRESHOLD
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.stream import Policy, Stream
from uw_perception.media.bags.camera import BagCamera
from uw_perception.media.sources import bag_files, open_source
from uw_perception.models.metadata import find_weights
from uw_perception.outputs import claim


def replay_command(arguments: Namespace) -> Report:
    if arguments.rate and not arguments.live:
        raise UserError("--rate is the pace of --live")
    source = BagCamera(arguments.bag, arguments.topic, arguments.bit_depth)
    truth, notes = _truth(arguments, source)
    positions = Positions(source.bag, arguments.position_topic) if arguments.position_topic else None
    policy, paths = (
        Policy(arguments.score_threshold, tuple(arguments.classes)),
        weights_of(arguments) or [find_weights()],
    )
    contenders = [
        Contender(name, Pipeline.load(weights=path, runtime=runtime_of(arguments)), Stream(arguments.ignore))
        for name, path in zip(_names(paths), paths, strict=True)
    ]
    try:
        if truth:
            check_truth(truth, contenders)
    except UserError as error:
        if arguments.labels or arguments.truth_topic:
            raise
        truth, notes = None, [f"Not scored: {error}"]  # nobody asked for the bag's own labels
    for contender in contenders:
        policy.labels_for(contender.pipeline)
    videos = [video_name(contender.name, len(contenders) == 1) for contender in contenders]
    claim(
        arguments.out,
        (BAG, TABLE, SUMMARY, REPORT, *videos),
        overwrite=arguments.overwrite,
        inputs=[arguments.bag, arguments.labels],
    )

    last = _play_live(arguments, source, contenders, scoring=truth is not None) if arguments.live else None
    summary = replay(
        source,
        contenders,
        policy,
        arguments.out,
        truth=truth,
        positions=positions,
        rotation=arguments.rotation,
        video=arguments.video,
        notes=notes,
        last_frame=last,
    )
    warn(summary["notes"])
    for name, own in summary["models"].items():
        print(f"\n{name}: answered {own['answered']} of {summary['frames']} frames ({own['coverage']:.1%})")
        print_counts(own)
        if "AP" in own:
            print_scores(own)
    pace = "" if arguments.live else f" at {summary['frames_per_second']:.0f} frames a second"
    print(f"\n{'Interrupted' if summary['partial'] else 'Done'}{pace}. Report: {arguments.out / REPORT}")
    if (
        truth
        and not summary["scored_frames"]
        and not summary["partial"]
        and (arguments.labels or arguments.truth_topic)
    ):
        summary["error"] = "none of the labels belongs to a frame of this bag, so nothing was scored"
    return summary


def _truth(arguments: Namespace, source: BagCamera) -> tuple[Truth | None, list[str]]:
    if arguments.labels:
        dataset = read_dataset(arguments.labels).get("all")
        return NamedTruth(dataset, arguments.first_frame), dataset.problems.lines()
    topic, notes = find_truth_topic(source.bag, arguments.truth_topic)
    return TopicTruth(source.bag, topic) if topic else None, notes


def _names(paths: list[Path]) -> list[str]:
    """Names that can stand in a topic. Every run's file is called 'best', so it goes by its folder."""
    names = [re.sub(r"\W", "_", p.resolve().parent.name if p.stem == "best" else p.stem, flags=re.ASCII) for p in paths]
    names = [name if name[:1].isalpha() else f"model_{name}" for name in names]
    return [name if names.count(name) == 1 else f"{name}_{number}" for number, name in enumerate(names, 1)]


def _play_live(arguments: Namespace, source: BagCamera, contenders: list[Contender], *, scoring: bool) -> int | None:
    """One model after another, so that they do not compete for the processor."""
    from uw_perception.ros.playback import play_bag

    last = None
    for contender in contenders:
        info = contender.pipeline.info
        parameters = {
            "detector": info.detector,
            f"{info.detector}.weights": str(Path(contender.pipeline.path or "").resolve()),
            "score_threshold": SCORING_THRESHOLD if scoring else arguments.score_threshold,
            "tracking": not scoring,
            "classes": tuple(arguments.classes),
            "rotation": arguments.rotation,
            "ignore_regions": tuple(arguments.ignore),
            "bit_depth": arguments.bit_depth,
            **dataclasses.asdict(runtime_of(arguments)),
        }
        contender.answers, last = play_bag(source, parameters, info.classes, arguments.rate or 1, last)
    return last


def pack_command(arguments: Namespace) -> Report:
    path, out = arguments.path, arguments.out
    is_video = path.is_file() and path.suffix.lower() not in (".json", ".yaml", ".yml")
    if out.suffix.lower() in (".mcap", ".db3"):
        raise UserError(f"a bag is a folder: give --out {out.with_suffix('')}")
    source = open_source(path, rate=arguments.fps) if is_video else None
    dataset = None if is_video else read_dataset(path).get(arguments.split)
    if out.is_dir() and not any(out.iterdir()):
        out.rmdir()
    if out.exists() and not (out.is_dir() and {*out.iterdir()} <= {*bag_files(out), out / "metadata.yaml"}):
        raise UserError(f"{out} exists and is not just a bag: choose another --out")
    claim(out.parent, [out.name], overwrite=arguments.overwrite, inputs=[path])
    if dataset:
        warn(dataset.problems.lines())
        frames = pack_dataset(dataset, out, arguments.fps)
    elif source:
        frames = pack_source(source, out)
        warn(source.notes)
    print(f"Wrote {frames} frames on {IMAGE_TOPIC}{f', with their boxes on {TRUTH_TOPIC},' * bool(dataset)} to {out}")
    return {"bag": str(out), "frames": frames, "topic": IMAGE_TOPIC}
