"""Offline replay beside the bare pipeline, and its memory, by the bag's length. Usage: replay.py VIDEO FRAMES..."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from uw_perception.inference.pipeline import Pipeline
from uw_perception.media.bags.writer import BagWriter
from uw_perception.media.images import encode
from uw_perception.media.messages import Stamp
from uw_perception.media.pictures import CompressedPicture
from uw_perception.media.sources import open_source
from uw_perception.process import keep_large_buffers


def rate(pipeline: Pipeline, pictures: list[object]) -> float:
    started = time.perf_counter()
    for picture in pictures:
        pipeline(picture)
    return len(pictures) / (time.perf_counter() - started)


def main() -> None:
    keep_large_buffers()
    jpegs = [encode(frame.picture.rgb()) for frame in open_source(Path(sys.argv[1]))]
    for count in map(int, sys.argv[2:]):
        with tempfile.TemporaryDirectory() as folder:
            with closing(BagWriter(Path(folder, "bag"))) as bag:
                for index in range(count):
                    stamp = Stamp(index * 10**8, "camera")
                    bag.write(
                        "/camera", stamp.nanoseconds, bag.compressed_image(stamp, "jpeg", jpegs[index % len(jpegs)])
                    )
            command = [sys.executable, "-m", "uw_perception.cli", "replay", "bag", "--out", "out"]
            usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)[2]
            speed = json.loads(Path(folder, "out/summary.json").read_text())["frames_per_second"]
            page = Path(folder, "out/report.html").stat().st_size
        print(f"{count} frames: {speed:.0f} a second, peak {usage.ru_maxrss / 1e3:.0f} MB, report {page / 1e3:.0f} kB")
    pipeline = Pipeline.load()
    pipeline.warm_up()
    decoded = [CompressedPicture(data).rgb() for data in jpegs[:30]] * 10
    print(f"bare pipeline: {rate(pipeline, decoded):.0f} a second on decoded frames,", end=" ")
    print(f"{rate(pipeline, [CompressedPicture(data) for data in jpegs * 2]):.0f} on the JPEGs")


if __name__ == "__main__":
    main()
