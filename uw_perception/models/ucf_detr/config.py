"""The shape of a UCF-DETR network. The defaults are the paper's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from uw_perception.models.preprocessing import Tone
from uw_perception.models.yolo_dafs.config import BackboneConfig

if TYPE_CHECKING:
    from uw_perception.models.detector import Detector


@dataclass(frozen=True)
class UcfDetrConfig:
    detector: ClassVar[str] = "ucf_detr"
    suppress_iou: ClassVar[float | None] = None
    merge_iou: ClassVar[float | None] = None

    resnet: str | None = "resnet50d.ra2_in1k"  # a timm name; without one, ``backbone`` is used
    backbone: BackboneConfig = BackboneConfig()
    tone: Tone = "restore"  # of the enhanced stream
    cfp: bool = True  # the cross-domain feature pyramid
    cqi: bool = True  # cross-domain query interaction
    width: int = 256
    heads: int = 8
    feed_forward: int = 1024
    fuse_blocks: int = 3
    points: int = 4  # sampled by each head on each level
    layers: int = 6
    queries: int = 300
    cells_per_query: int = 0  # if given, a small training picture gets fewer queries, in proportion
    denoising: int = 100  # boxes to copy with noise in each training picture
    relative_boxes: bool = False  # refine a box in units of its own size, so that crops teach whole frames
    overlap_bias: bool = False  # queries attend more to those whose boxes they overlap

    def build(self, classes: int) -> Detector:
        from uw_perception.models.ucf_detr.network import UcfDetr

        return UcfDetr(self, classes)
