"""Writing a video file."""

from __future__ import annotations

from pathlib import Path

import cv2

from uw_perception.errors import UserError
from uw_perception.media.images import Image, resized


class VideoWriter:
    """MPEG-4, at the size of the first frame."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, round(min(max(rate, 0.5), 120), 2)
        self._writer: cv2.VideoWriter | None = None

    def write(self, image: Image) -> None:
        if self._writer is None:
            self._size = (max(image.shape[1] // 2 * 2, 16), max(image.shape[0] // 2 * 2, 16))  # as the codec needs
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = cv2.VideoWriter(str(self._path), cv2.VideoWriter.fourcc(*"mp4v"), self._rate, self._size)
            if not self._writer.isOpened():
                raise UserError(f"cannot write the video {self._path}")
        self._writer.write(cv2.cvtColor(resized(image, self._size), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()
