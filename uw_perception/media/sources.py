"""Images, folders, videos and bags as one stream of frames."""

from __future__ import annotations

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from uw_perception.errors import UserError
from uw_perception.media.images import SUFFIXES, Array, BadFrame, Image, check_size, resized
from uw_perception.media.order import natural_key
from uw_perception.media.pictures import Picture, open_picture

BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".active")


@dataclass(frozen=True)
class Frame:
    source: str  # the file's name, below the folder if one was given
    index: int
    stamp: int  # nanoseconds
    picture: Picture
    frame_id: str = "camera"
    recorded: int | None = None  # when a bag took it down


class Source(ABC):
    def __init__(self, name: str, count: int | None, rate: float) -> None:
        """``count`` is how many frames to expect. A ``rate`` of 0 marks unrelated still images."""
        self.name, self.count, self.rate = name, count, rate
        self.bad = 0
        self.first_bad = ""
        self.notes: list[str] = []  # anything else that the user should know of what was read

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def reject(self, name: str, index: int, error: BadFrame) -> None:
        """Count a frame that cannot be read."""
        self.bad += 1
        self.first_bad = self.first_bad or f"cannot read frame {index} of {name}: {error}"


class Stills(Source):
    def __init__(self, root: Path, paths: list[Path], rate: float) -> None:
        super().__init__(root.resolve().name, len(paths), rate)
        self._root, self.paths = root, paths

    @property
    def names(self) -> list[str]:
        return [path.relative_to(self._root).as_posix() for path in self.paths]

    def __iter__(self) -> Iterator[Frame]:
        for index, (path, name) in enumerate(zip(self.paths, self.names, strict=True)):
            try:
                picture = open_picture(path)
            except BadFrame as error:
                self.reject(name, index, error)
                continue
            yield Frame(name, index, round(index * 1e9 / self.rate) if self.rate else 0, picture)

    def reject(self, name: str, index: int, error: BadFrame) -> None:
        self.first_bad = self.first_bad or f"cannot read {self._root / name}: {error}"
        super().reject(name, index, error)


class _BgrPicture(Picture):
    def __init__(self, pixels: Array) -> None:
        self.size, self._pixels = (pixels.shape[1], pixels.shape[0]), pixels

    def _convert(self, size: tuple[int, int]) -> Image:
        return cv2.cvtColor(resized(self._pixels, size), cv2.COLOR_BGR2RGB)  # type: ignore[return-value]


class Video(Source):
    def __init__(self, path: Path) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # its complaints are ours to put into one line
        self._path = path
        capture = self._open()
        rate, count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        super().__init__(path.name, count if count > 0 else None, rate if 0 < rate < math.inf else 25.0)

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
        if not capture.isOpened() or self._path.suffix.lower() == ".txt":  # FFmpeg would draw the text
            raise UserError(f"cannot read {self._path}: it is not an image, a video or a bag, or is cut short")
        try:
            check_size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
        except BadFrame as error:
            raise UserError(f"cannot read {self._path}: {error}") from None
        return capture

    def __iter__(self) -> Iterator[Frame]:
        capture, index, stamp = self._open(), 0, -1
        while (read := capture.read())[0]:
            stated = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
            stamp = stated if stated > stamp else stamp + round(1e9 / self.rate)
            yield Frame(self.name, index, stamp, _BgrPicture(read[1]))
            index += 1
        if self.count and index < 0.98 * self.count - 1:
            self.notes.append(f"{self.name} ends after {index} of the {self.count} frames that it announces")


def bag_files(path: Path) -> list[Path]:
    """The files of the bag at ``path``, in order, or none if it is not a bag."""
    files = sorted(path.iterdir(), key=natural_key) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and file.suffix.lower() in BAG_SUFFIXES and file.name[0] != "."]


def open_source(
    path: Path, topic: str | None = None, rate: float = 0, bit_depth: int = 0, out: Path | None = None
) -> Source:
    """``topic`` and ``bit_depth`` are for a bag's camera. A ``rate`` makes a folder's images a sequence.

    A folder ``out`` below the source holds results, and is not read.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if path.name == "metadata.yaml":
        path = path.parent
    if bag_files(path):
        from uw_perception.media.bags.camera import BagCamera

        return BagCamera(path, topic, bit_depth)
    if topic:
        raise UserError(f"{path} is not a bag, so it has no topic {topic}")
    if not path.is_dir():
        return Stills(path.parent, [path], 0) if path.suffix.lower() in SUFFIXES else Video(path)
    visible = (p for p in path.rglob("*") if not any(part[0] == "." for part in p.relative_to(path).parts))
    if out and path.resolve() in out.resolve().parents:
        visible = (p for p in visible if not p.resolve().is_relative_to(out.resolve()))
    images = sorted((p for p in visible if p.suffix.lower() in SUFFIXES and p.is_file()), key=natural_key)
    if not images:
        raise UserError(f"{path} holds no images and no bag")
    return Stills(path, images, rate)
