"""A picture in the form it arrived in, converted only when and at the size it is needed."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from uw_perception.media.images import Array, BadFrame, Image, decode, read_header, resized


class Picture(ABC):
    size: tuple[int, int]  # width, height
    _full: Image | None = None

    def rgb(self, size: tuple[int, int] | None = None) -> Image:
        """The pixels at (width, height), or at their own size. Do not write to them.

        The result for a size never depends on what was asked for before.
        """
        try:
            if size is not None and size != self.size:
                return self._convert(size)
            if self._full is None:
                self._full = self._convert(self.size)
        except cv2.error as error:
            raise BadFrame(f"OpenCV cannot convert it ({error.err})") from None
        return self._full

    @abstractmethod
    def _convert(self, size: tuple[int, int]) -> Image: ...


class RgbPicture(Picture):
    def __init__(self, image: Image) -> None:
        if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
            raise BadFrame(f"an image must be H×W×3 uint8 RGB, not {image.dtype} of shape {image.shape}")
        self.size, self._image = (image.shape[1], image.shape[0]), image

    def _convert(self, size: tuple[int, int]) -> Image:
        return resized(self._image, size)


class BitDepth:
    """How many of a camera's 16 bits it uses: as stated, or an estimate that only rises."""

    def __init__(self, stated: int = 0) -> None:
        self._stated, self.bits = stated, stated or 8

    def to_8_bits(self, pixels: Array) -> Image:
        if pixels.dtype == np.uint8:
            return pixels
        if not self._stated:
            used = int(pixels.max()).bit_length()
            self.bits = max(self.bits, used + used % 2)
        return cv2.convertScaleAbs(pixels, alpha=255 / (2**self.bits - 1))  # type: ignore[return-value]


class CompressedPicture(Picture):
    """The bytes of a JPEG, PNG or other image file."""

    def __init__(self, data: bytes, depth: BitDepth | None = None) -> None:
        self.size = read_header(io.BytesIO(data)).size
        self._data, self._depth = data, depth or BitDepth()

    def _convert(self, size: tuple[int, int]) -> Image:
        reduction = 1
        if self._data.startswith(b"\xff\xd8"):
            spare = min(self.size[0] / size[0], self.size[1] / size[1])
            # Only an exact reduction keeps the corners of the picture where they are.
            reduction = next(
                n for n in (8, 4, 2, 1) if n == 1 or (n <= spare and not (self.size[0] % n or self.size[1] % n))
            )
        if reduction == 1 and size != self.size:
            return resized(self.rgb(), size)
        return resized(self._depth.to_8_bits(decode(self._data, reduction)), size)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name ``path`` in the error if its picture turns out to be bad."""
    try:
        yield
    except BadFrame as error:
        raise BadFrame(f"cannot read {path}: {error}") from None


def open_picture(path: Path) -> Picture:
    try:
        return CompressedPicture(path.read_bytes())
    except OSError as error:
        raise BadFrame(str(error.strerror)) from None


def read_image(path: Path, size: tuple[int, int] | None = None) -> Image:
    """Read an image file as upright 8-bit RGB."""
    with reading(path):
        return open_picture(path).rgb(size)
