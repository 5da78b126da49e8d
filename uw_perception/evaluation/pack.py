"""A dataset or a video as a bag."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from uw_perception.datasets.dataset import Dataset
from uw_perception.evaluation.footage import Pass
from uw_perception.evaluation.truth import CROWD_SUFFIX, LABELS_SUFFIX, TRUTH_TOPIC
from uw_perception.media.bags.writer import BagWriter
from uw_perception.media.images import encode, read_header
from uw_perception.media.messages import Stamp
from uw_perception.media.pictures import read_image
from uw_perception.media.sources import Source

IMAGE_TOPIC = "/image/compressed"
START = 10**9  # a stamp of zero means "unset" in ROS
_AS_THEY_ARE = ("jpeg", "png", "webp")


def pack_dataset(dataset: Dataset, out: Path, rate: float) -> int:
    with closing(BagWriter(out)) as bag:
        bag.write(TRUTH_TOPIC + LABELS_SUFFIX, START, bag.label_info(Stamp(START, "camera"), dataset.classes, 0.0))
        for index, sample in enumerate(tqdm(dataset.samples, unit="image", disable=None, leave=False)):
            stamp = Stamp(START + round(index * 1e9 / rate), "camera")
            bag.write(IMAGE_TOPIC, stamp.nanoseconds, bag.compressed_image(stamp, *_contents(sample.path)))
            for topic, which in ((TRUTH_TOPIC, ~sample.crowd), (TRUTH_TOPIC + CROWD_SUFFIX, sample.crowd)):
                names = [dataset.classes[label] for label in sample.labels[which]]
                message = bag.detections(stamp, sample.boxes[which], names, [1.0] * len(names), [""] * len(names))
                bag.write(topic, stamp.nanoseconds, message)
    return len(dataset.samples)


def pack_source(source: Source, out: Path) -> int:
    run = Pass(source)
    with closing(BagWriter(out)) as bag:
        for frame, data in run(lambda frame: encode(frame.picture.rgb(), quality=95)):
            stamp = Stamp(START + frame.stamp, frame.frame_id)
            bag.write(IMAGE_TOPIC, stamp.nanoseconds, bag.compressed_image(stamp, "jpeg", data))
    if run.partial:
        raise KeyboardInterrupt
    return run.frames


def _contents(path: Path) -> tuple[str, bytes]:
    """The file's own bytes, so that no pixel changes; or a PNG where other tools would show them differently."""
    header = read_header(path)
    if header.format in _AS_THEY_ARE and header.orientation == 1:
        return header.format, path.read_bytes()
    return "png", encode(read_image(path), ".png")
