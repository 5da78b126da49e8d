"""Our pipeline against its peers, from pixels to boxes. Usage: in_process.py SOURCE... [--paper]"""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
import torch
from common import frames, peer_model, race
from torchvision.ops import deform_conv2d

from uw_perception.inference.backends import intel, onnxruntime  # noqa: F401  (imported first, without telemetry)
from uw_perception.inference.enhancement import Enhancement
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.timing import processor
from uw_perception.media.images import Array, Image
from uw_perception.models.architectures import ARCHITECTURES
from uw_perception.models.file import save_model
from uw_perception.models.metadata import ModelInfo
from uw_perception.models.preprocessing import Preprocessing
from uw_perception.models.yolo_dafs import head
from uw_perception.process import keep_large_buffers


def pyramid_retinex(image: Image) -> Array:
    """The paper's method: halve the image until the Gaussian is small, blur there, and enlarge again."""

    def blur(levels: Array, sigma: float) -> Array:
        if sigma < 2 or min(levels.shape[:2]) < 4:
            return cv2.GaussianBlur(levels, (0, 0), sigma)
        return cv2.resize(blur(cv2.pyrDown(levels), sigma / 2), levels.shape[1::-1])

    levels = image.astype(np.float32) + 1
    logs, scale = np.log10(levels), max(image.shape) / 640
    retinex = sum(logs - np.log10(blur(levels, sigma * scale)) for sigma in (30, 150, 300)) / 3
    return (
        (2700 * retinex * np.log10(1 + 2 * levels / levels.sum(2, keepdims=True)) + 128).clip(0, 255).astype(np.uint8)
    )


def on_torchvision() -> Any:
    return patch.multiple(
        head,
        deformable_columns=lambda x, offsets, mask, stride=1: (x, offsets, mask, stride),
        convolve_columns=lambda c, weight, bias: deform_conv2d(c[0], c[1], weight, bias, c[3], 1, mask=c[2]),
    )


def with_threads(count: int, run: Callable[[int], object]) -> Callable[[int], object]:
    """Beside OpenVINO, torch's idle threads only get in the way: each peer gets the setting that suits it."""

    def limited(index: int) -> object:
        if torch.get_num_threads() != count:
            torch.set_num_threads(count)
        return run(index)

    return limited


def report(times: dict[str, float], ours: str, peer: str, target: float) -> None:
    ratio = times[peer] / times[ours]
    print(f"| {ours} | {times[ours]:.1f} | {peer} | {times[peer]:.1f} | {ratio:.2f}x | {target:g}x |", flush=True)


def shipped(images: list[Image], folder: Path) -> None:
    import ultralytics

    bgr, count = [image[..., ::-1].copy() for image in images], len(images)
    peer, yolo, detr, enhance = peer_model(folder), Pipeline.load("yolo_dafs"), Pipeline.load("ucf_detr"), Enhancement()
    print(yolo.description, detr.description, sep="\n")
    gpu = yolo.backend.device != "cpu"
    runners = {
        "YOLO-DAFS": lambda n: yolo(images[n % count]),
        "UCF-DETR": lambda n: detr(images[n % count]),
        "Ultralytics predict": lambda n: peer.predict(bgr[n % count], verbose=False, **({"half": True} if gpu else {})),
    }
    if not gpu:
        with contextlib.chdir(folder):
            exported = ultralytics.YOLO(Path(peer.export(format="openvino", imgsz=(384, 640))).resolve(), task="detect")
            session = onnxruntime.ort.InferenceSession(peer.export(format="onnx", imgsz=(384, 640), simplify=False))
        blank = np.zeros((1, 3, 384, 640), np.float32)
        runners["Ultralytics on OpenVINO"] = lambda n: exported.predict(bgr[n % count], imgsz=(384, 640), verbose=False)
        runners["YOLO11n alone on ONNX Runtime"] = lambda _: session.run(None, {"images": blank})
    for run in runners.values():
        run(0)
    cv2.setNumThreads(cores := cv2.getNumberOfCPUs())  # Ultralytics turns OpenCV's threads off
    times = race({name: with_threads(1 if "OpenVINO" in name else cores, run) for name, run in runners.items()})
    torch.set_num_threads(cores)
    for peer_name, target in zip(list(runners)[2:], (2, 1.3, 1.5), strict=False):
        report(times, "YOLO-DAFS", peer_name, target)
    report(times, "UCF-DETR", "Ultralytics predict", 0.7)
    enhancers = {"Enhancer": enhance, "Pyramid in OpenCV and NumPy": pyramid_retinex}
    report(race({name: lambda n, f=f: f(images[n % count]) for name, f in enhancers.items()}, 4, 6), *enhancers, 10)


@torch.no_grad()
def paper(name: str, target: float, image: Image, folder: Path) -> None:
    config = ARCHITECTURES[name]
    model, preprocessing = config.build(4).eval(), Preprocessing(stretch=name == "ucf_detr_paper")
    save_model(folder / name, model, ModelInfo(name, config, tuple("abcd"), preprocessing, threshold=1))
    pipeline = Pipeline.load(weights=folder / name)
    device = pipeline.backend.device
    model.to(device)

    def eager(_: int) -> None:
        pixels = torch.from_numpy(pipeline.prepare(image).canvas).to(device)
        with on_torchvision():
            model.predict(pixels.permute(2, 0, 1)[None].contiguous() / 255)[1].cpu()

    times = race({name: lambda _: pipeline(image), "the same, eager": eager}, 3, 3)
    report(times, name, "the same, eager", target if device == "cpu" else 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--paper", action="store_true", help="also time the paper-size models")
    arguments = parser.parse_args()
    keep_large_buffers()  # for the peers too
    images = frames(arguments.sources)
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        shipped(images, Path(folder))
        for name, target in (("yolo_dafs_paper", 10), ("ucf_detr_paper", 3)) * arguments.paper:
            paper(name, target, images[0], Path(folder))


if __name__ == "__main__":
    main()
