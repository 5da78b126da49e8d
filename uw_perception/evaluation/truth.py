"""The true boxes of a bag's frames: from a topic in it, or from a dataset whose images are named after them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from uw_perception.datasets.dataset import Dataset, Problems, Sample, class_key, clean_sample
from uw_perception.errors import UserError
from uw_perception.media.bags.reader import Bag
from uw_perception.media.bags.writer import DETECTIONS
from uw_perception.media.messages import stamp_of
from uw_perception.outputs import seconds

TRUTH_TOPIC, CROWD_SUFFIX, LABELS_SUFFIX = "/ground_truth", "/crowd", "/label_info"


class Seen(NamedTuple):
    """A frame that was read."""

    number: int
    stamp: int
    size: tuple[int, int]


class Truth(Protocol):
    @property
    def classes(self) -> tuple[str, ...]: ...

    def pair(self, frames: Sequence[Seen]) -> tuple[dict[int, Sample], list[str]]:
        """The truth of each labelled frame by its position in ``frames``, and notes on labels that found none."""


class TopicTruth:
    def __init__(self, bag: Bag, topic: str) -> None:
        self._topic = topic
        numbered: dict[str, str] = {}
        for entry in bag.read(
            *(t for t in bag.topics(["vision_msgs/msg/LabelInfo"]) if t.startswith(topic.rpartition("/")[0]))
        ):
            if entry.channel.topic == topic + LABELS_SUFFIX or not numbered:
                numbered = {str(item.class_id): item.class_name for item in entry.message().class_map}
        self._classes: dict[str, tuple[int, str]] = {}
        for name in numbered.values() if topic + LABELS_SUFFIX in bag.types else ():
            self._label(name)
        self._boxes: dict[int, list[list[tuple[float, ...]]]] = defaultdict(list)
        self._crowds: dict[int, list[list[tuple[float, ...]]]] = defaultdict(list)
        for entry in bag.read(topic, topic + CROWD_SUFFIX):
            message, crowd = entry.message(), entry.channel.topic != topic
            rows = [
                (*box, self._label(name if name in numbered.values() else numbered.get(name, name)), crowd, 0)
                for box, name, _ in _items(message, topic)
            ]
            (self._crowds if crowd else self._boxes)[stamp_of(message).nanoseconds].append(rows)
        self.classes = tuple(name for _, name in self._classes.values())

    def _label(self, name: str) -> int:
        return self._classes.setdefault(class_key(name), (len(self._classes), name))[0]

    def pair(self, frames: Sequence[Seen]) -> tuple[dict[int, Sample], list[str]]:
        at_stamp = _positions([frame.stamp for frame in frames])
        paired, problems = {}, Problems()
        for stamp, labels in self._boxes.items():
            positions, crowds = at_stamp.get(stamp, []), self._crowds.get(stamp) or [[] for _ in labels]
            if not len(positions) == len(labels) == len(crowds):  # equally many pair off in order; others cannot
                kind = "share a repeated stamp ambiguously" if positions else "have no readable frame with their stamp"
                problems.add(f"Labels on {self._topic} that {kind}, not scored", f"{seconds(stamp)} s", len(labels))
                continue
            for position, rows, regions in zip(positions, labels, crowds, strict=True):
                frame = frames[position]
                paired[position] = clean_sample(Path(f"frame {frame.number}"), frame.size, rows + regions, problems)
        return paired, problems.lines()


def find_truth_topic(bag: Bag, asked: str | None) -> tuple[str | None, list[str]]:
    """A detector's recorded output must not be taken for truth: its scores, unlike labels', lie between 0 and 1."""
    if asked:
        return bag.find(asked, [DETECTIONS], "Detection2DArray"), []
    topics = [topic for topic in bag.topics([DETECTIONS]) if not topic.endswith(CROWD_SUFFIX)]
    likely = [topic for topic in topics if re.search(r"truth|(\b|_)gt(\b|_)", topic)] or [
        topic
        for topic in topics
        if (scores := {score for entry in bag.read(topic) for _, _, score in _items(entry.message(), topic)})
        and scores <= {0, 1}
    ]
    if len(likely) > 1:
        raise UserError(
            f"{bag.path} has several topics of labels: choose one of {', '.join(likely)} with --truth-topic"
        )
    hint = [f"Not scored: {', '.join(topics)} looks like a detector's output. If it is the truth, give --truth-topic"]
    return (likely[0], []) if likely else (None, hint * bool(topics))


def _items(message: Any, topic: str) -> list[tuple[tuple[float, ...], str, float]]:
    items: list[tuple[tuple[float, ...], str, float]] = []
    for detection in message.detections:
        if not detection.results:
            raise UserError(f"a box on {topic} has no class")
        # Before version 4, vision_msgs had these fields one level up.
        best = max((getattr(result, "hypothesis", result) for result in detection.results), key=lambda h: h.score)
        centre, box = getattr(detection.bbox.center, "position", detection.bbox.center), detection.bbox
        corners = (
            centre.x - box.size_x / 2,
            centre.y - box.size_y / 2,
            centre.x + box.size_x / 2,
            centre.y + box.size_y / 2,
        )
        items.append((corners, str(best.class_id if hasattr(best, "class_id") else best.id), best.score))
    return items


@dataclass(frozen=True)
class NamedTruth:
    """Images named by a frame's stamp (in seconds with a fraction, or whole ns, µs or ms) or by its number."""

    dataset: Dataset
    first_frame: int = 0

    @property
    def classes(self) -> tuple[str, ...]:
        return self.dataset.classes

    def pair(self, frames: Sequence[Seen]) -> tuple[dict[int, Sample], list[str]]:
        numbers = [_number_in(sample.path) for sample in self.dataset.samples]
        decimals = max((-int(number.as_tuple().exponent) for number in numbers), default=0)
        wanted = [int(number.scaleb(decimals)) for number in numbers]
        units = [10 ** max(9 - decimals, 0)] if decimals else [1, 10**3, 10**6]
        readings = [[(f.stamp + half) // unit for f in frames] for unit in units for half in (0, unit // 2)]
        if not decimals:
            readings.insert(0, [frame.number + self.first_frame for frame in frames])
        at = max(map(_positions, readings), key=lambda at: sum(key in at for key in wanted))
        paired, problems, claims = {}, Problems(), _positions(wanted)
        for sample, key in zip(self.dataset.samples, wanted, strict=True):
            positions = at.get(key, [])
            if len(positions) == len(claims[key]) == 1:
                paired[positions[0]] = _scaled(sample, frames[positions[0]].size)
            else:
                kind = "share their number or stamp with another" if positions else "match no frame's stamp or number"
                problems.add(f"Labelled images that {kind}, not scored", sample.path.name)
        return paired, problems.lines()


def _number_in(path: Path) -> Decimal:
    stem = re.sub(r"_(jpe?g|png)\.rf\.\w+$", "", path.stem, flags=re.IGNORECASE)  # what Roboflow appends
    found = re.search(r"(\d+)(?:\.(\d{1,9})|[_-](\d{9}))$|(\d+)\D*$", stem)
    if not found:
        raise UserError(f"{path} is not named by a stamp or a frame number")
    return Decimal(found[4] or f"{found[1]}.{found[2] or found[3]}")


def _positions(keys: Sequence[int]) -> dict[int, list[int]]:
    positions: dict[int, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions


def _scaled(sample: Sample, size: tuple[int, int]) -> Sample:
    x, y = size[0] / sample.size[0], size[1] / sample.size[1]
    return replace(sample, size=size, boxes=sample.boxes * (x, y, x, y), areas=sample.areas * x * y)
