"""``detect`` and ``enhance``."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from uw_perception.cli.common import Report, print_counts, runtime_of, warn
from uw_perception.evaluation.footage import STILLS, SUMMARY, TABLE, VIDEO, detect_source, enhance_source
from uw_perception.inference.enhancement import Enhancement
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.stream import Policy, Stream
from uw_perception.media.sources import Source, Stills, open_source
from uw_perception.outputs import claim


def source_of(arguments: Namespace) -> Source:
    return open_source(arguments.source, arguments.topic, arguments.fps, arguments.bit_depth, arguments.out)


def conclude(summary: Report, source: Source, where: Path) -> Report:
    """A recording may have bad frames. A file that the user named and that cannot be read is their mistake."""
    print(f"{summary['frames']} frames{' (interrupted)' * summary['partial']}, written to {where}")
    if source.bad and isinstance(source, Stills):
        return {**summary, "error": summary["notes"][0]}
    warn(summary["notes"])
    return summary


def detect_command(arguments: Namespace) -> Report:
    source, stream = source_of(arguments), Stream(arguments.ignore)
    pipeline = Pipeline.load(arguments.detector, arguments.weights, runtime_of(arguments))
    policy = Policy(arguments.score_threshold, tuple(arguments.classes), tracking=bool(source.rate))
    policy.labels_for(pipeline)
    claim(arguments.out, (TABLE, SUMMARY, STILLS, VIDEO), overwrite=arguments.overwrite, inputs=[arguments.source])
    summary = detect_source(
        source, pipeline, policy, stream, arguments.out, rotation=arguments.rotation, media=not arguments.no_media
    )
    print_counts(summary, tracked=policy.tracking)
    return conclude(summary, source, arguments.out)


def enhance_command(arguments: Namespace) -> Report:
    source, enhancement = source_of(arguments), Enhancement(arguments.tone, runtime_of(arguments))
    if isinstance(source, Stills) and not source.rate:
        claim(arguments.out, source.names, overwrite=arguments.overwrite, inputs=source.paths)
        path = arguments.out
    else:
        path = arguments.out / f"{Path(source.name).stem}_enhanced.mp4"
        claim(arguments.out, [path.name], overwrite=arguments.overwrite, inputs=[arguments.source])
    return conclude(enhance_source(source, enhancement, path), source, path)
