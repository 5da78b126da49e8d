"""Our trainer beside Ultralytics', from random weights, one after the other. Usage: training.py DATA OUT [MINUTES]

The peer gets MINUTES (60) and ours half of that. Both are scored by this package on the validation split.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from common import peer_model

from uw_perception.datasets.dataset import Dataset
from uw_perception.datasets.reading import Splits, read_dataset
from uw_perception.evaluation.coco import score
from uw_perception.evaluation.dataset_run import evaluate
from uw_perception.inference.detections import SCORING_THRESHOLD, Detections
from uw_perception.inference.pipeline import Pipeline

# Its automatic optimiser is ten times slower on some processors.
PEER = {"imgsz": 320, "batch": 16, "nbs": 16, "cache": "ram", "optimizer": "AdamW", "lr0": 0.00125}


def as_yolo(splits: Splits, folder: Path) -> Path:
    """The dataset in the peer's format, which has no crowd regions."""
    for name in ("train", "val"):
        for kind in ("images", "labels"):
            (folder / kind / name).mkdir(parents=True)
        for sample in splits.get(name).samples:
            shutil.copyfile(sample.path, folder / "images" / name / sample.path.name)  # it rewrites odd JPEGs
            first, second = np.split(sample.boxes / (sample.size * 2), 2, 1)
            rows = np.column_stack([sample.labels, (first + second) / 2, second - first])[~sample.crowd]
            np.savetxt(folder / "labels" / name / f"{sample.path.stem}.txt", rows, "%g")
    fields = {"path": str(folder), "train": "images/train", "val": "images/val", "names": [*splits.get().classes]}
    (folder / "data.yaml").write_text(yaml.safe_dump(fields))
    return folder / "data.yaml"


def train_peer(splits: Splits, out: Path, minutes: float) -> Any:
    """It validates only at the end, so that all its time goes to training."""
    model = peer_model(out)
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(len(os.sched_getaffinity(0))))
    data = as_yolo(splits, out / "data")
    model.train(
        data=data, time=minutes / 60, val=False, plots=False, pretrained=False, project=out, name="peer", **PEER
    )
    return model


def score_peer(model: Any, val: Dataset, side: int) -> dict[str, Any]:
    found = []
    for sample in val.samples:
        boxes = model.predict(sample.path, imgsz=side, conf=SCORING_THRESHOLD, verbose=False)[0].boxes.numpy()
        found.append(Detections(boxes.xyxy, boxes.conf, boxes.cls.astype(int)))
    return score(val, found).summary()


def report(name: str, minutes: float, epochs: float, scores: dict[str, Any]) -> None:
    print(
        f"{name}: {minutes:g} minutes, {epochs:g} epochs, AP50 {scores['AP50']:.3f}, AP {scores['AP']:.3f}", flush=True
    )


def main() -> None:
    data, out = (Path(argument).resolve() for argument in sys.argv[1:3])
    minutes = float(sys.argv[3]) if len(sys.argv) > 3 else 60
    splits = read_dataset(data)
    out.mkdir(parents=True)
    command = ["train", "yolo_dafs_compact", "--data", data, "--out", out / "ours", "--minutes", str(minutes / 2)]
    subprocess.run([sys.executable, "-m", "uw_perception.cli", *command], check=True)
    ours = Pipeline.load(weights=out / "ours" / "best.safetensors")
    report("Ours", minutes / 2, ours.info.training["epoch"], evaluate(ours, splits.get("val")).summary())
    peer = train_peer(splits, out, minutes)
    for side in (PEER["imgsz"], 640):
        report(f"YOLO11n at {side}", minutes, peer.trainer.epoch + 1, score_peer(peer, splits.get("val"), side))


if __name__ == "__main__":
    main()
