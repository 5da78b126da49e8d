"""Where a frame lies on the network's input, and the way back."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from uw_perception.media.images import Array, Image, fitted
from uw_perception.media.pictures import Picture
from uw_perception.models.preprocessing import Preprocessing

GREY = 114
MIN_SIDE = 224  # SCSA pools windows of 7 cells at stride 32; below this the exported graph would not hold
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def upright(image: Image, rotation: int) -> Image:
    """Turn an image clockwise by 0, 90, 180 or 270 degrees."""
    return cv2.rotate(image, _TURNS[rotation]) if rotation else image  # type: ignore[return-value]


@dataclass(frozen=True)
class Placement:
    source: tuple[int, int]  # all sizes are (width, height)
    rotation: int  # clockwise degrees that make the source upright
    content: tuple[int, int]  # the source, upright and scaled
    canvas: tuple[int, int]

    @classmethod
    def of(cls, source: tuple[int, int], preprocessing: Preprocessing, rotation: int = 0) -> Placement:
        side = preprocessing.size
        content = (side, side) if preprocessing.stretch else fitted(source[::-1] if rotation % 180 else source, side)
        width, height = (max(-(-length // 32) * 32, MIN_SIDE) for length in content)
        return cls(source, rotation, content, (width, height))

    @property
    def corner(self) -> tuple[int, int]:
        return (self.canvas[0] - self.content[0]) // 2, (self.canvas[1] - self.content[1]) // 2

    def scale(self, picture: Picture) -> Image:
        """The picture at the network's scale, not yet turned."""
        return picture.rgb(self.content[::-1] if self.rotation % 180 else self.content)

    def place(self, scaled: Image) -> Image:
        """Turn the result of :meth:`scale` upright and centre it on grey."""
        left, top = self.corner
        right, bottom = self.canvas[0] - self.content[0] - left, self.canvas[1] - self.content[1] - top
        image = upright(scaled, self.rotation)
        return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(GREY,) * 3)  # type: ignore[return-value]

    def to_source(self, boxes: Array) -> Array:
        """Map xyxy boxes from the canvas to the source's pixels, clipped."""
        shares = ((boxes - self.corner * 2) / (self.content * 2)).clip(0, 1)
        for _ in range(self.rotation // 90):
            shares = shares[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, 1, 0, 1)
        return (shares * (self.source * 2)).astype(np.float32)
