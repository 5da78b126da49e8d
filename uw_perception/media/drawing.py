"""Boxes and captions on a picture."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import cv2

from uw_perception.media.images import Array, Image

Colour = tuple[int, int, int]

# Bright, and unlike water.
PALETTE: tuple[Colour, ...] = (
    (255, 200, 0),
    (255, 110, 200),
    (255, 255, 255),
    (255, 120, 60),
    (170, 160, 255),
    (200, 255, 120),
    (120, 235, 255),
    (255, 190, 170),
)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def annotated(image: Image, boxes: Array, labels: Sequence[int] | Array, captions: Sequence[str]) -> Image:
    """A copy of the image with xyxy boxes, coloured by label, the first on top."""
    canvas = image.copy()
    unit = max(max(image.shape[:2]) / 1280, 0.6)
    thickness, scale = max(round(2 * unit), 1), 0.55 * unit
    for box, label, caption in reversed(list(zip(boxes.round().astype(int).tolist(), labels, captions, strict=True))):
        colour = PALETTE[label % len(PALETTE)]
        cv2.rectangle(canvas, box[:2], box[2:], colour, thickness)
        if caption:
            text = unicodedata.normalize("NFKD", caption).encode("ascii", "ignore").decode()  # all that the font has
            (width, height), below = cv2.getTextSize(text, _FONT, scale, 1)
            left, base = max(min(box[0], image.shape[1] - width), 0), max(box[1], height + below)
            cv2.rectangle(canvas, (left, base - height - below), (left + width, base), colour, cv2.FILLED)
            cv2.putText(
                canvas, text, (left, base - below // 2 - 1), _FONT, scale, (0, 0, 0), max(round(unit), 1), cv2.LINE_AA
            )
    return canvas
