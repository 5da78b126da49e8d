"""Inputs that the tests make for themselves."""

import csv
import json
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from uw_perception.datasets.dive import CLASSES
from uw_perception.media.boxes import iou
from uw_perception.media.images import encode
from uw_perception.models.architectures import ARCHITECTURES
from uw_perception.models.detector import Batch, Targets
from uw_perception.settings import updated

TINY_BACKBONE = {"stem": [8], "entries": [16, 16, 32], "widths": [16, 16, 32], "hidden": [8, 16, 16]}
TINY = {
    "yolo_dafs_compact": {
        "backbone": TINY_BACKBONE,
        "neck": [16, 16, 16],
        "levels": [32, 32, 32],
        "box_width": 16,
        "class_width": 16,
    },
    "ucf_detr_compact": {
        "backbone": TINY_BACKBONE,
        "width": 32,
        "heads": 2,
        "feed_forward": 32,
        "fuse_blocks": 1,
        "layers": 2,
        "queries": 20,
        "cells_per_query": 0,
        "denoising": 12,
    },
}
AS_IN_THE_PAPER = {"relative_boxes": False, "overlap_bias": False}


def tiny_model(name, classes=4, **changes):
    torch.manual_seed(0)
    return updated(ARCHITECTURES[name], {**TINY[name], **changes}).build(classes)


def shaken(model):
    """A model in evaluation mode in which no layer is zero or the identity any more."""
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(0.05 * torch.randn_like(weight))
        for _ in range(60):
            model.train()(torch.rand(2, 3, 64, 64))
    return model.eval()


def targets(*rows):
    """From (image, label, x0, y0, x1, y1)."""
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
    return Targets(table[:, 2:], table[:, 1].long(), table[:, 0].long())


def batch_of(*rows, crowds=(), size=96, count=2):
    images = torch.rand(count, 3, size, size, generator=torch.Generator().manual_seed(1))
    return Batch(images, targets(*rows), targets(*crowds))


def write_coco(root, split, dive, frames):
    (root / "images" / split).mkdir(parents=True)
    (root / "annotations").mkdir(exist_ok=True)
    images, annotations = [], []
    for index in frames:
        image, truth = dive.frame(index)
        (root / "images" / split / f"frame_{index:04d}.png").write_bytes(encode(image, ".png"))
        images.append(
            {"id": index, "file_name": f"frame_{index:04d}.png", "width": dive.size[0], "height": dive.size[1]}
        )
        for (x0, y0, x1, y1), label in zip(truth.boxes.tolist(), truth.labels.tolist(), strict=True):
            box = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
            annotations.append({"id": len(annotations) + 1, "image_id": index, "category_id": 2 * label + 1, **box})
    categories = [{"id": 2 * label + 1, "name": name} for label, name in enumerate(CLASSES)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (root / "annotations" / f"instances_{split}.json").write_text(json.dumps(content))


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def same_objects(expected, actual, least_iou=0.8):
    """Every confident detection of one has a match of its class in the other."""
    confident = expected.above(0.5)
    assert len(confident) and len(actual)
    overlap = iou(confident.boxes, actual.boxes) * (confident.labels[:, None] == actual.labels)
    return overlap.max(1).min() >= least_iou


def psnr(first, second):
    return 10 * np.log10(255**2 / max(np.mean((np.asarray(first, float) - second) ** 2), 1e-12))


def raw_message(rgb, encoding, *, padding=0, big_endian=False, bits=16):
    """Encode as a camera would, written from the definitions and without OpenCV."""
    height, width = rgb.shape[:2]
    r, g, b = rgb.astype(float).transpose(2, 0, 1)
    name = {"8UC1": "mono8", "8UC3": "bgr8", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}.get(encoding, encoding)
    luma = 0.299 * r + 0.587 * g + 0.114 * b
    y, u, v = 16 + luma * 219 / 255, 128 + (b - luma) / 1.772 * 224 / 255, 128 + (r - luma) / 1.402 * 224 / 255
    if name in ("uyvy", "yuyv"):
        planes = {"y": iter((y[:, ::2], y[:, 1::2])), "u": iter([u[:, ::2]]), "v": iter([v[:, ::2]])}
        values = np.stack([next(planes[letter]) for letter in name], -1)
    elif name in ("nv12", "nv21"):
        colours = np.stack([u[::2, ::2], v[::2, ::2]][:: 1 if name == "nv12" else -1], -1)
        values = np.vstack([y, colours.reshape(height // 2, width)])
    elif name.startswith("bayer"):
        values = np.empty((height, width))
        for index, letter in enumerate(name[6:10]):
            values[index // 2 :: 2, index % 2 :: 2] = {"r": r, "g": g, "b": b}[letter][index // 2 :: 2, index % 2 :: 2]
    else:
        planes = {"r": r, "g": g, "b": b, "a": np.full_like(r, 255)}
        values = luma if name.startswith("mono") else np.stack([planes[c] for c in name.rstrip("816")], -1)
    deep = name.endswith("16")
    dtype = (">u2" if big_endian else "<u2") if deep else "u1"
    rows = (values * ((2**bits - 1) / 255 if deep else 1)).round().astype(dtype).reshape(len(values), -1).view("u1")
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return SimpleNamespace(
        width=width,
        height=height,
        encoding=encoding,
        step=rows.shape[1],
        is_bigendian=int(big_endian),
        data=rows.ravel(),
    )


def video_packets(images, codec, folder, *, b_frames=2, key_every=10):
    """Encode with the ffmpeg program. Returns (frame number, packet) in the order of transmission."""
    import av

    if shutil.which("ffmpeg") is None:
        pytest.skip("needs the ffmpeg program")
    height, width = images[0].shape[:2]
    settings = f"keyint={key_every}:min-keyint={key_every}:bframes={b_frames}:b-adapt=0:scenecut=0:repeat-headers=1"
    options = ["-x264-params", settings] if codec == "libx264" else ["-x265-params", f"{settings}:log-level=none"]
    path = folder / f"{codec}_{b_frames}.ts"
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", "10", "-i", "-"]
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-y",
        *source,
        "-c:v",
        codec,
        "-crf",
        "18",
        "-pix_fmt",
        "yuv420p",
        *options,
        path,
    ]
    subprocess.run(command, input=b"".join(image.tobytes() for image in images), check=True)
    with av.open(str(path)) as container:
        packets = [(packet.pts, bytes(packet)) for packet in container.demux() if packet.size]
    order = sorted(pts for pts, _ in packets)
    return [(order.index(pts), data) for pts, data in packets]
