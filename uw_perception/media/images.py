"""The one decoder of image files and compressed frames, and the encoders."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from uw_perception.errors import UserError

Image = NDArray[np.uint8]  # H×W×3, RGB
Array = NDArray[Any]

MAX_SIDE = 8192
SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm"})
_WIDTH, _HEIGHT, _ORIENTATION = 0x0100, 0x0101, 0x0112
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # cv2.flip's code for each orientation

warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd EXIF in every frame, or of a size that MAX_SIDE refuses


class BadFrame(UserError):
    """One picture cannot be read. Those after it may be."""


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise BadFrame(f"its size is {width}×{height}")
    if max(width, height) > MAX_SIDE:
        raise BadFrame(f"its size, {width}×{height}, is above the limit of {MAX_SIDE}×{MAX_SIDE}")


class Header(NamedTuple):
    format: str  # in lower case, as in 'jpeg'
    size: tuple[int, int]  # width and height as the image is shown
    orientation: int  # EXIF's, if it is left for us to apply; else 1


def read_header(source: Path | io.BytesIO) -> Header:
    try:
        with Pillow.open(source, formats=["JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM"]) as header:
            tiff = header.format == "TIFF"  # which OpenCV always turns itself
            exif = header.getexif() if tiff or "exif" in header.info else Pillow.Exif()
            width, height = (exif[_WIDTH], exif[_HEIGHT]) if tiff else header.size
            orientation = exif.get(_ORIENTATION, 1)
    except Pillow.DecompressionBombError:
        raise BadFrame(f"its header claims a size above the limit of {MAX_SIDE}×{MAX_SIDE}") from None
    except FileNotFoundError:
        raise BadFrame("the file is missing") from None
    except Exception:  # Pillow lets through whatever a damaged header causes
        raise BadFrame("it is not a JPEG, PNG, WebP, BMP, TIFF or PNM image, or is cut short") from None
    check_size(width, height)
    size = (height, width) if orientation in (5, 6, 7, 8) else (width, height)
    return Header(str(header.format).lower(), size, 1 if tiff else orientation)


def decode(data: bytes, reduction: int = 1) -> Array:
    """Decode to upright RGB of 8 or 16 bits. A JPEG can be decoded at 1/2, 1/4 or 1/8 of its size."""
    orientation = read_header(io.BytesIO(data)).orientation  # OpenCV 4 would apply it only to a JPEG
    if data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):
        raise BadFrame("its JPEG data is cut short")  # OpenCV 4 would fill the rest with grey
    flags = {
        1: cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH,
        2: cv2.IMREAD_REDUCED_COLOR_2,
        4: cv2.IMREAD_REDUCED_COLOR_4,
        8: cv2.IMREAD_REDUCED_COLOR_8,
    }
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags[reduction] | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise BadFrame("its compressed data is broken")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise BadFrame(f"its pixels are {pixels.dtype}, not 8 or 16 bits")
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    if orientation in _FLIPS:
        pixels = cv2.flip(pixels, _FLIPS[orientation])
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)


def encode(image: Image, suffix: str = ".jpg", quality: int = 90) -> bytes:
    options = {".jpg": [cv2.IMWRITE_JPEG_QUALITY, quality], ".jpeg": [cv2.IMWRITE_JPEG_QUALITY, quality]}
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options.get(suffix.lower(), []))[1].tobytes()


def resized(image: Array, size: tuple[int, int]) -> Array:
    """Bilinear resizing to (width, height), which costs nothing when the size is right already."""
    if image.shape[:2] == (1, 1):  # OpenCV 4.5 takes a single pixel for a column
        return np.tile(image, (size[1], size[0], 1)[: image.ndim])
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def fitted(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    """Scale (width, height) to a long side."""
    scale = long_side / max(size)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
