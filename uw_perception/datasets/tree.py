"""One walk over a dataset's folder, to find the files that its labels name."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from uw_perception.datasets.dataset import Problems
from uw_perception.errors import UserError
from uw_perception.media.images import SUFFIXES, BadFrame, read_header
from uw_perception.media.order import natural_key

EVERYTHING = "all"
IMAGE_FOLDERS = ("images", "image", "imgs", "jpegimages")
_SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def split_name(name: str) -> str:
    """The one name of a split: 'valid' and 'validation' are 'val'."""
    return _SPLITS.get(name.lower(), name.lower())


def split_in(path: Path, root: Path) -> str | None:
    """The split that the innermost part of a path below ``root`` names, as in 'instances_val2017.json'."""
    for part in reversed(Path(os.path.relpath(path, root)).parts):
        for word in "".join(c if c.isalpha() else " " for c in part.lower()).split():
            if word in _SPLITS:
                return _SPLITS[word]
    return None


def name_key(name: str) -> str:
    """A file's name without what differs between systems: case and the composition of accents."""
    return unicodedata.normalize("NFC", name).casefold()


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.images: list[Path] = []
        self._others: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        visited = set()
        for folder, folders, names in os.walk(root, followlinks=True):
            visited.add(os.path.realpath(folder))
            folders[:] = sorted(
                name
                for name in folders
                if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(folder, name)) not in visited
            )
            parent = Path(folder)
            for name in sorted((name for name in names if not name.startswith(".")), key=natural_key):
                stem, suffix = os.path.splitext(name)
                if suffix.lower() in SUFFIXES:
                    self.images.append(parent / name)
                    self._by_stem[name_key(stem)].append(self.images[-1])
                else:
                    self._others[suffix.lower()].append(parent / name)

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._others[suffix]]

    def image(self, written: str, labels: Path) -> Path | None:
        """The image that the label file ``labels`` calls ``written``, which may be a path on another machine."""
        parts = [name_key(part) for part in written.replace("\\", "/").split("/")]
        stem, suffix = os.path.splitext(parts[-1])
        found = self._by_stem.get(stem if suffix in SUFFIXES else parts[-1], [])
        if len(found) < 2:
            return found[0] if found else None
        split = split_in(labels, self.root)

        def likeness(path: Path) -> tuple[object, ...]:
            tail = _shared(parts[-2::-1], [name_key(part) for part in path.parts[-2::-1]])
            near = _shared(path.parts, labels.parts)
            usual = any(part.lower() in IMAGE_FOLDERS for part in path.parts[-3:-1])  # not masks or previews
            named_alike = len(set(path.parts[:-1]) & {*labels.parts[:-1], labels.stem})
            return (
                tail,
                split_in(path.parent, self.root) == split,
                near,
                named_alike,
                usual,
                path.suffix.lower() == suffix,
            )

        best, second = sorted(found, key=likeness, reverse=True)[:2]
        if likeness(best) == likeness(second):
            raise UserError(f"{labels} names '{written}', which could be {best} or {second}")
        return best


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    """How many parts two paths begin with in common."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def shown_size(path: Path | None, written: object, problems: Problems) -> tuple[int, int] | None:
    """The size of a dataset's image, or None with the problem noted."""
    if path is None:
        problems.add("missing images, left out", written)
        return None
    try:
        return read_header(path).size
    except BadFrame as error:
        problems.add("broken images, left out", f"{path} ({error})")
        return None
