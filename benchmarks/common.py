"""What the benchmarks share."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from uw_perception.media.images import Image
from uw_perception.media.sources import open_source

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
FULL_HD = (1920, 1080)


def frames(sources: Sequence[Path], size: tuple[int, int] = FULL_HD) -> list[Image]:
    """Up to four frames of each source."""
    return [frame.picture.rgb(size).copy() for path in sources for frame in islice(open_source(path), 4)]


def race(runners: Mapping[str, Callable[[int], object]], rounds: int = 6, calls: int = 16) -> dict[str, float]:
    """Median milliseconds of each runner. They take turns, so that a noisy minute is the same for all."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            time.sleep(0.25)  # the last runner's threads stop spinning
            for index in range(calls + 1):
                started = time.perf_counter()
                run(index)
                times[name] += [(time.perf_counter() - started) * 1e3] * bool(index)
    return {name: statistics.median(own) for name, own in times.items()}


def peer_model(folder: Path) -> Any:
    """Ultralytics YOLO11n with four classes and every core. With random weights it has nothing to suppress."""
    import numpy as np
    import torch
    import ultralytics
    import yaml

    layout = yaml.safe_load(next(Path(ultralytics.__file__).parent.rglob("yolo11.yaml")).read_text())
    (folder / "yolo11n.yaml").write_text(yaml.safe_dump({**layout, "nc": 4}))
    model = ultralytics.YOLO(folder / "yolo11n.yaml")
    model.predict(np.zeros((64, 64, 3), np.uint8), verbose=False)  # its first call takes a core away
    torch.set_num_threads(os.cpu_count() or 1)
    return model


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
