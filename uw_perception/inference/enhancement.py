"""The enhanced pictures of one camera or video."""

from __future__ import annotations

import math

import cv2
import numpy as np

from uw_perception.inference.backends.choice import open_backend
from uw_perception.inference.programs import EnhancerProgram
from uw_perception.inference.runtime import Runtime
from uw_perception.media.images import Array, Image, fitted, resized
from uw_perception.models.preprocessing import Tone

THUMBNAIL = 160
SETTLING_SECONDS = 0.5


class Enhancement:
    def __init__(self, tone: Tone = "restore", runtime: Runtime | None = None) -> None:
        self.tone = tone
        self._backend = open_backend(EnhancerProgram(tone), runtime or Runtime())
        self._memory = np.zeros((4, 3), np.float32)

    def __call__(self, image: Image, elapsed: float = math.inf) -> Image:
        """Enhance H×W×3 uint8 RGB, ``elapsed`` seconds after the last frame. A still image has no last frame."""
        size = image.shape[1], image.shape[0]
        width, height = fitted(size, min(THUMBNAIL, max(size)))
        sampled = resized(image, (4 * width, 4 * height))
        thumbnail = cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
        planes = np.empty((3, *image.shape[:2]), np.uint8)
        cv2.split(image, list(planes))
        controls = np.array([math.exp(-elapsed / SETTLING_SECONDS), _detail_over_noise(image, thumbnail)], np.float32)
        enhanced, memory = self._backend.run(planes, thumbnail.transpose(2, 0, 1).copy(), self._memory, controls)
        self._memory = memory.copy()
        return cv2.merge(list(enhanced))  # type: ignore[return-value]


def _detail_over_noise(image: Image, thumbnail: Array) -> float:
    """Compare the strongest shapes of some 2 to 6% of the picture's size with the noise of single pixels."""
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)
    shapes = np.abs(cv2.GaussianBlur(grey, (0, 0), 1.5) - cv2.GaussianBlur(grey, (0, 0), 4))
    rows = image[:: max(len(image) // 16, 1), :, 1].astype(np.float32)
    noise = np.abs(np.diff(rows, axis=1, prepend=rows[:, :1])).mean()
    return float(np.quantile(shapes[::2, ::2], 0.98) / max(noise, 1.0))
