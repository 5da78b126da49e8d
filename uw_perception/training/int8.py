"""Measuring what INT8 costs a trained model, which decides whether ``auto`` may ever choose it."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from uw_perception.datasets.dataset import Dataset
from uw_perception.evaluation.dataset_run import evaluate
from uw_perception.inference.backends.choice import installed_backends
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.runtime import Runtime
from uw_perception.models.file import load_model, save_model


def record_int8_score(path: Path, val: Dataset, threads: int) -> None:
    """Add ``int8_AP`` to the file's scores, if it lacks one and this machine can measure it."""
    model, info = load_model(path)
    if "int8_AP" in info.scores or installed_backends()[0] != "openvino":
        return
    pipeline = Pipeline.load(weights=path, runtime=Runtime("openvino", "cpu", "int8", threads))
    scores = {**info.scores, "int8_AP": evaluate(pipeline, val).summary()["AP"]}
    save_model(path, model, dataclasses.replace(info, scores=scores))
