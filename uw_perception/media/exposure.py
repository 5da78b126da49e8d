"""Making up for too little light."""

from __future__ import annotations

import math

import cv2
import numpy as np

from uw_perception.media.images import Image

LEVEL = 128  # that the highlights are raised to
MAX_GAIN = 8


def brightened(image: Image) -> Image:
    """Raise an underexposed image, and smooth the noise that rises with it. Any other is returned as it is.

    The highlights decide, not the mean, so a pool of lamplight in black water is not burnt out.
    """
    values = image[::8, ::8].ravel()
    rank = len(values) * 99 // 100
    gain = min(LEVEL / max(int(np.partition(values, rank)[rank]), 1), MAX_GAIN)
    if gain <= 1:
        return image
    return cv2.GaussianBlur(cv2.convertScaleAbs(image, alpha=gain), (0, 0), 0.4 * math.log2(gain))  # type: ignore[return-value]
