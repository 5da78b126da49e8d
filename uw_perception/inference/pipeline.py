"""The one path from a frame to its detections, for the node, the command line and the evaluator."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uw_perception.inference.backends import Backend
from uw_perception.inference.backends.choice import open_backend
from uw_perception.inference.detections import Detections, select
from uw_perception.inference.placement import GREY, Placement
from uw_perception.inference.programs import DetectorProgram
from uw_perception.inference.runtime import Runtime
from uw_perception.media.exposure import brightened
from uw_perception.media.images import Image
from uw_perception.media.pictures import Picture, RgbPicture
from uw_perception.models.metadata import ModelInfo, find_weights, read_info


@dataclass(frozen=True)
class Prepared:
    """A frame ready for the network. Making it needs no back end, so another thread can."""

    placement: Placement
    scaled: Image  # at the network's scale, in the source's orientation
    canvas: Image


class Pipeline:
    def __init__(self, info: ModelInfo, backend: Backend, path: Path | None = None) -> None:
        self.info, self.backend, self.path = info, backend, path
        self._running = threading.Lock()

    @classmethod
    def load(
        cls, detector: str | None = None, weights: str | Path | None = None, runtime: Runtime | None = None
    ) -> Pipeline:
        """Open a detector's shipped weights, or the file ``weights``, on the fastest back end unless told which."""
        path = find_weights(detector, weights)
        info = read_info(path)
        program = DetectorProgram(info, path.read_bytes(), str(path))
        return cls(info, open_backend(program, runtime or Runtime()), path)

    def warm_up(self, size: tuple[int, int] = (1920, 1080), rotation: int = 0) -> None:
        """Compile for frames of (width, height), and prove that the model runs."""
        placement = Placement.of(size, self.info.preprocessing, rotation)
        blank = np.full((*placement.canvas[::-1], 3), GREY, np.uint8)
        self.detect(Prepared(placement, blank, blank))

    @property
    def description(self) -> str:
        return f"{self.info.architecture} on {self.backend.name}, {self.backend.device}, {self.backend.precision}"

    def __call__(self, image: Image | Picture, threshold: float | None = None) -> Detections:
        """Detect in H×W×3 uint8 RGB. The threshold defaults to the model's own."""
        return self.detect(self.prepare(image), threshold)

    def prepare(self, image: Image | Picture, rotation: int = 0) -> Prepared:
        picture = image if isinstance(image, Picture) else RgbPicture(image)
        placement = Placement.of(picture.size, self.info.preprocessing, rotation)
        scaled = placement.scale(picture)
        seen = brightened(scaled) if self.info.preprocessing.brighten else scaled
        return Prepared(placement, scaled, placement.place(seen))

    def detect(self, prepared: Prepared, threshold: float | None = None) -> Detections:
        with self._running:
            boxes, scores = (output[0] for output in self.backend.run(prepared.canvas[None]))
            if not np.isfinite(scores.sum() + boxes.sum()):
                raise FloatingPointError(f"the {self.backend.name} back end gave values that are not finite")
            limit = self.info.threshold if threshold is None else threshold
            found = select(boxes, scores, limit, self.info.config.suppress_iou, self.info.config.merge_iou)
        found = replace(found, boxes=prepared.placement.to_source(found.boxes))
        return found[np.flatnonzero((found.boxes[:, 2:] > found.boxes[:, :2]).all(1))]
