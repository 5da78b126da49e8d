"""What the commands share."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from uw_perception.evaluation.coco import FIGURES
from uw_perception.inference.runtime import Runtime
from uw_perception.models.metadata import find_weights

Report = dict[str, Any]


def runtime_of(arguments: Namespace) -> Runtime:
    return Runtime(arguments.backend, arguments.device, arguments.precision, arguments.threads)


def weights_of(arguments: Namespace) -> list[Path]:
    """The models of a command that takes several."""
    return list(
        dict.fromkeys(
            [*map(find_weights, arguments.detector), *(find_weights(None, path) for path in arguments.weights)]
        )
    )


def warn(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    lines = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def print_scores(summary: Report) -> None:
    rows = [("all", summary), *summary["per_class"].items()]
    print_table(["", *FIGURES], ([name, *map(own.get, FIGURES)] for name, own in rows))


def print_counts(summary: Report, *, tracked: bool = True) -> None:
    columns = {"detections": "detections", "max_n": "most at once", **({"tracks": "tracks"} if tracked else {})}
    print_table(["", *columns.values()], ([name, *map(own.get, columns)] for name, own in summary["counts"].items()))
    if summary["latency_ms"]:
        print("{model}: {p50:.1f} ms a frame (95% within {p95:.1f})".format(**summary, **summary["latency_ms"]))
