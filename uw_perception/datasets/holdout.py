"""A validation split for a dataset that has none."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from uw_perception.datasets.dataset import Dataset
from uw_perception.datasets.reading import Splits, joined
from uw_perception.errors import UserError
from uw_perception.media.order import natural_key

SHARE = 0.15
LONGEST_RUN = 40


def training_pair(splits: Splits) -> tuple[Dataset, Dataset, str]:
    """The images to train on and to validate on, and a line if they had to be divided here."""
    parts = {name: part for name, part in splits.parts.items() if part.samples}
    names = ["train"] if "train" in parts else [name for name in parts if name not in ("val", "test")] or list(parts)
    train = joined([parts[name] for name in names])
    trained_on = {sample.path for sample in train.samples}
    if "val" in parts and not trained_on.issuperset(sample.path for sample in parts["val"].samples):
        return train, parts["val"], ""
    train, val = hold_out(train)
    return train, val, f"No separate validation split: holding out {len(val.samples)} images, in whole runs"


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """Take evenly spaced runs of successive frames, since neighbours are near copies. Those beside a run go unused."""
    samples = sorted(dataset.samples, key=lambda sample: natural_key(sample.path))
    if len(samples) < 2:
        raise UserError("training needs at least two images")
    wanted = max(round(SHARE * len(samples)), 1)
    runs = max(-(-wanted // LONGEST_RUN), min(3, -(-wanted // 5)))
    length = wanted // runs
    margin = length // 8
    role = np.zeros(len(samples), int)
    for start in ((np.arange(runs) + 0.5) * len(samples) / runs - length / 2).astype(int):
        role[max(start - margin, 0) : start + length + margin] = -1
        role[start : start + length] = 1
    train, val = (replace(dataset, samples=[samples[i] for i in np.flatnonzero(role == wanted)]) for wanted in (0, 1))
    return train, val
