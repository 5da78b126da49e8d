"""The pixel encodings of sensor_msgs/Image, as a table over ``cv2.cvtColor``."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np

from uw_perception.media.images import Array, BadFrame, Image, check_size, resized
from uw_perception.media.pictures import BitDepth, Picture


class Encoding(NamedTuple):
    channels: int
    depth: int  # bytes in each
    conversion: int | None
    mosaic: bool = False  # a colour needs neighbouring pixels, so the picture cannot be resized first
    half_planes: bool = False  # half as many rows again hold the colour


_PLAIN = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
}
# OpenCV names a Bayer pattern from the second pixel of its second row.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
ENCODINGS = {
    **{f"{name}{8 * n}": Encoding(channels, n, code) for name, (channels, code) in _PLAIN.items() for n in (1, 2)},
    **{f"bayer_{name}{8 * n}": Encoding(1, n, code, True) for name, code in _BAYER.items() for n in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), Encoding(2, 1, cv2.COLOR_YUV2RGB_UYVY, True)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), Encoding(2, 1, cv2.COLOR_YUV2RGB_YUY2, True)),
    "nv12": Encoding(1, 1, cv2.COLOR_YUV2RGB_NV12, True, True),
    "nv21": Encoding(1, 1, cv2.COLOR_YUV2RGB_NV21, True, True),
    "8uc1": Encoding(1, 1, cv2.COLOR_GRAY2RGB),
    "8uc3": Encoding(3, 1, cv2.COLOR_BGR2RGB),  # as OpenCV, where such images come from, orders them
    "8uc4": Encoding(4, 1, cv2.COLOR_BGRA2RGB),
}


class RawPicture(Picture):
    """A view of a sensor_msgs/Image, from rclpy or from a bag."""

    def __init__(self, message: Any, depth: BitDepth | None = None) -> None:
        name, width, height = message.encoding.lower(), int(message.width), int(message.height)
        if name not in ENCODINGS:
            kind = "holds depth, not a picture" if name in ("16uc1", "32fc1", "64fc1") else "is not supported"
            raise BadFrame(f"its encoding '{message.encoding}' {kind}")
        check_size(width, height)
        self.size, self._depth = (width, height), depth or BitDepth()
        self._encoding = encoding = ENCODINGS[name]
        if (encoding.channels == 2 and width % 2) or (encoding.half_planes and (width % 2 or height % 2)):
            raise BadFrame(f"{name} cannot have the odd size {width}×{height}")

        data = np.frombuffer(message.data, np.uint8)
        rows = height * 3 // 2 if encoding.half_planes else height
        pixel = encoding.channels * encoding.depth
        step = int(message.step) or width * pixel
        if encoding.half_planes and step * height == len(data) == width * rows:
            step = width  # some drivers count the colour planes in the step
        if step < width * pixel:
            raise BadFrame(f"its step of {step} bytes is too short for {width} pixels of {name}")
        if len(data) < step * (rows - 1) + width * pixel:
            raise BadFrame(f"its buffer has {len(data)} bytes, and {width}×{height} {name} needs {step * rows}")
        dtype = f"{'>' if message.is_bigendian else '<'}u{encoding.depth}"
        self._pixels: Array = np.ndarray(
            (rows, width, encoding.channels), dtype, data, 0, (step, pixel, encoding.depth)
        )

    def _convert(self, size: tuple[int, int]) -> Image:
        encoding = self._encoding
        if encoding.mosaic and size != self.size:
            return resized(self.rgb(), size)
        pixels = self._pixels
        if encoding.depth == 2:
            pixels = self._depth.to_8_bits(np.require(pixels, np.uint16, ["C", "A"]))
        if not encoding.mosaic:
            pixels = resized(pixels, size)
        return pixels if encoding.conversion is None else cv2.cvtColor(pixels, encoding.conversion)  # type: ignore[return-value]
