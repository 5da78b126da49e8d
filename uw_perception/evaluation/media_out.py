"""Pictures of a source written back in its own form: a file for each still, or one video."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from uw_perception.inference.stream import Result
from uw_perception.media.drawing import annotated
from uw_perception.media.images import Image, encode
from uw_perception.media.sources import Frame
from uw_perception.media.video import VideoWriter


def annotate(frame: Frame, result: Result | None) -> Image:
    if result is None:
        return frame.picture.rgb()
    return annotated(frame.picture.rgb(), result.shown.boxes, result.shown.labels, result.captions())


class MediaWriter:
    """Draws and encodes in another thread, beside the next frame's inference."""

    def __init__(self, path: Path, rate: float, *, jpeg: bool = False) -> None:
        """``path`` is the video or, at a ``rate`` of 0, the stills' folder. ``jpeg`` makes every still one."""
        self._path, self._jpeg = path, jpeg
        self._video = VideoWriter(path, rate) if rate else None
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def write(self, name: str, draw: Callable[[], Image]) -> None:
        self._waiting.append(self._thread.submit(self._write, name, draw))
        if len(self._waiting) > 2:
            self._waiting.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        if self._video:
            self._video.close()
        for written in self._waiting:
            written.result()

    def _write(self, name: str, draw: Callable[[], Image]) -> None:
        if self._video:
            self._video.write(draw())
            return
        path = self._path / (f"{name}.jpg" if self._jpeg and not name.lower().endswith(".jpg") else name)
        if path.suffix.lower() == ".pgm":  # which cannot hold colour
            path = path.with_name(f"{path.name}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(draw(), path.suffix, 90 if self._jpeg else 95))
