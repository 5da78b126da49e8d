"""Labelled images in memory, whatever format they were read from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uw_perception.errors import UserError
from uw_perception.media.images import Array

EXAMPLES = 5


@dataclass(frozen=True, slots=True)
class Sample:
    path: Path
    size: tuple[int, int]  # width and height as the image is shown
    boxes: Array  # N×4 xyxy float32, in its pixels
    labels: Array  # N indices into the dataset's classes
    crowd: Array  # N booleans: a region where the class is neither rewarded nor punished
    areas: Array  # N, for COCO's size ranges
    id: int | str | None = None  # as its file numbered it


@dataclass
class Problems:
    """What was wrong with a dataset: a count of each kind, and the first few places."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    def add(self, kind: str, where: object, count: int = 1) -> None:
        if count:
            self.counts[kind] += int(count)
            places = self.examples.setdefault(kind, [])
            if len(places) < EXAMPLES:
                places.append(str(where))

    def extend(self, other: Problems) -> None:
        self.counts += other.counts
        for kind, places in other.examples.items():
            self.examples[kind] = [*self.examples.get(kind, []), *places][:EXAMPLES]

    def lines(self) -> list[str]:
        return [f"{kind}: {count}, such as {self.examples[kind][0]}" for kind, count in self.counts.items()]


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    samples: list[Sample]
    category_ids: dict[str, int] = field(default_factory=dict)  # each class's number in the files
    problems: Problems = field(default_factory=Problems)

    def counts(self) -> dict[str, int]:
        """Boxes in each class, not counting crowd regions."""
        labels = [sample.labels[~sample.crowd] for sample in self.samples]
        totals = np.bincount(np.concatenate([np.zeros(0, int), *labels]), minlength=len(self.classes))
        return dict(zip(self.classes, totals.tolist(), strict=True))

    def with_classes(self, classes: Sequence[str]) -> Dataset:
        """Renumber by name. Boxes of a class that is not among ``classes`` are left out."""
        if tuple(classes) == self.classes:
            return self
        table = np.array(match_classes(self.classes, classes), int)
        samples = []
        for s in self.samples:
            labels = table[s.labels]
            keep = labels >= 0
            samples.append(
                replace(s, boxes=s.boxes[keep], labels=labels[keep], crowd=s.crowd[keep], areas=s.areas[keep])
            )
        ids = {
            classes[new]: self.category_ids[old]
            for old, new in zip(self.classes, table, strict=True)
            if new >= 0 and old in self.category_ids
        }
        return replace(self, classes=tuple(classes), samples=samples, category_ids=ids)


def spread(samples: list[Sample], most: int) -> list[Sample]:
    """At most so many, evenly spaced."""
    return samples[:: max(-(-len(samples) // most), 1)]


def class_name(written: object, path: Path) -> str:
    """A class's name as a file gives it, with plain single spaces."""
    name = "" if written is None else " ".join(str(written).replace("\0", "").split())
    if not name:
        raise UserError(f"a class in {path} has no name")
    return name


def class_key(name: str) -> str:
    """What two spellings of one class share: 'Sea_Urchin' is 'sea urchin'."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def match_classes(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """The index in ``known`` of each name, or -1."""
    index = {class_key(name): position for position, name in enumerate(known)}
    return [index.get(class_key(name), -1) for name in names]


def clean_sample(
    path: Path,
    size: tuple[int, int],
    rows: Sequence[Sequence[float]] | Array,
    problems: Problems,
    id: int | str | None = None,
) -> Sample:
    """Build a sample from rows of (x0, y0, x1, y1, label, crowd, area or 0), as their author meant them."""
    table = np.array(rows, np.float64).reshape(-1, 7)
    first, second = table[:, :2], table[:, 2:4]
    problems.add("boxes with swapped corners, put right", path, (first > second).any(1).sum())
    drawn = np.hstack([np.minimum(first, second), np.maximum(first, second)])
    boxes = np.minimum(np.maximum(drawn, 0), size * 2)
    sides = boxes[:, 2:] - boxes[:, :2]
    keep = (sides > 0).all(1)  # false for NaN too
    problems.add("boxes without area inside the image, dropped", path, len(keep) - keep.sum())
    problems.add("boxes past the edge, clipped", path, ((np.abs(boxes - drawn) > 0.01).any(1) & keep).sum())
    seen: set[tuple[float, ...]] = set()
    for index, row in enumerate(map(tuple, table[:, :6].tolist())):
        if row in seen and keep[index]:
            keep[index] = False
            problems.add("repeated boxes, dropped", path)
        seen.add(row)
    areas = np.where(table[:, 6] > 0, table[:, 6], sides[:, 0] * sides[:, 1])
    table = table[keep]
    return Sample(path, size, boxes[keep].astype(np.float32), table[:, 4].astype(int), table[:, 5] > 0, areas[keep], id)
