"""The shape of a YOLO-DAFS network. The defaults are the paper's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from uw_perception.settings import bounded

if TYPE_CHECKING:
    from uw_perception.models.detector import Detector


@dataclass(frozen=True)
class BackboneConfig:
    stem: tuple[int, ...] = (16, 32, 64)  # stride 2, stride 4 and its C3k2; a single width is one stride-4 layer
    entries: tuple[int, ...] = (64, 128, 256)  # widths on entering strides 8, 16 and 32
    widths: tuple[int, ...] = (128, 128, 256)  # and on leaving them
    hidden: tuple[int, ...] = (32, 64, 128)  # h of each C3k2
    dual: bool = True  # the paper's A: C3k2-Dual
    adown: bool = True  # C
    adown_from: int = 4  # the finest stride that an ADown produces
    focal: bool = True  # half of D: C2PSF in place of C2PSA


@dataclass(frozen=True)
class YoloDafsConfig:
    detector: ClassVar[str] = "yolo_dafs"

    backbone: BackboneConfig = BackboneConfig()
    neck: tuple[int, ...] = (128, 64, 128)  # top-down stride 16, then the two bottom-up reductions
    levels: tuple[int, ...] = (128, 128, 128)  # the neck's outputs; dynamic blocks need them equal
    scsa: bool = True  # the other half of D
    dynamic_blocks: int = 3  # B, with ``ghost``
    deformable_from: int = 8  # levels of a finer stride than this sample a regular grid
    ghost: bool = True  # GDConv in the box towers
    box_width: int = 64
    class_width: int = 128
    class_depth: int = 2
    # How steeply an untrained edge prefers the near bins. At 0 a box starts 15 cells wide, so a small object
    # overlaps it too little to get any weight in the loss, and in a small dataset may never be learnt.
    small_start: float = bounded(0.0, 0)
    suppress_iou: float = bounded(0.7, 0, 1)  # a box that overlaps a better one of its class by more is dropped
    merge_iou: float | None = bounded(None, 0, 1)  # if given, a box is averaged with those that overlap it by more

    def build(self, classes: int) -> Detector:
        from uw_perception.models.yolo_dafs.network import YoloDafs

        return YoloDafs(self, classes)
