"""The four named architectures."""

from __future__ import annotations

from uw_perception.errors import UserError
from uw_perception.models.ucf_detr.config import UcfDetrConfig
from uw_perception.models.yolo_dafs.config import BackboneConfig, YoloDafsConfig
from uw_perception.settings import nearest

Config = YoloDafsConfig | UcfDetrConfig

_COMPACT_BACKBONE = BackboneConfig(
    stem=(16,), entries=(48, 96, 192), widths=(64, 128, 192), hidden=(32, 64, 96), adown_from=32
)

ARCHITECTURES: dict[str, Config] = {
    "yolo_dafs_paper": YoloDafsConfig(),
    "yolo_dafs_compact": YoloDafsConfig(
        backbone=_COMPACT_BACKBONE,
        neck=(96, 48, 48),
        levels=(48, 48, 48),
        dynamic_blocks=1,
        deformable_from=16,
        box_width=32,
        class_width=48,
        class_depth=1,
        small_start=0.5,
        suppress_iou=0.5,
        merge_iou=0.7,
    ),
    "ucf_detr_paper": UcfDetrConfig(),
    "ucf_detr_compact": UcfDetrConfig(
        resnet=None,
        backbone=_COMPACT_BACKBONE,
        width=96,
        heads=3,
        feed_forward=256,
        fuse_blocks=2,
        points=3,
        layers=3,
        queries=150,
        cells_per_query=32,
        denoising=0,
        relative_boxes=True,
        overlap_bias=True,
    ),
}
DETECTORS = tuple(dict.fromkeys(config.detector for config in ARCHITECTURES.values()))


def architecture(name: str) -> Config:
    if name not in ARCHITECTURES:
        raise UserError(f"unknown architecture '{name}': {nearest(name, ARCHITECTURES)}")
    return ARCHITECTURES[name]
