"""What ``check-data`` finds out about a dataset."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from uw_perception.datasets.dataset import Dataset, Problems, Sample
from uw_perception.datasets.reading import Splits
from uw_perception.media.boxes import areas
from uw_perception.media.images import Array, BadFrame, decode

SKETCH = (24, 16)
ALIKE = 0.9  # the correlation of two sketches
BLOCK = 2048


def audit(splits: Splits, split: str | None, *, pixels: bool = True) -> dict[str, Any]:
    """Describe ``split`` at the top level and every split under 'splits'. With ``pixels``, decode every image."""
    chosen, problems = splits.get(split), Problems()
    for part in splits.parts.values():
        problems.extend(part.problems)
    duplicates = []
    if pixels:
        sketches = {name: _sketches(part.samples, problems, name) for name, part in splits.parts.items()}
        for first, second in combinations(sorted(sketches, key=lambda name: len(sketches[name])), 2):
            for own, other, likeness in _alike(sketches[first], sketches[second]):
                paths = splits.parts[first].samples[own].path, splits.parts[second].samples[other].path
                duplicates.append({first: str(paths[0]), second: str(paths[1]), "correlation": round(likeness, 3)})
                problems.add(
                    f"{first} images with a near-duplicate in {second}", f"{paths[0].name} and {paths[1].name}"
                )
    return {
        "format": splits.format,
        "split": split or splits.default,
        **_describe(chosen),
        "classes": list(chosen.classes),
        "category_ids": chosen.category_ids,
        "splits": {name: _describe(part) for name, part in splits.parts.items()},
        "problems": {kind: {"count": n, "examples": problems.examples[kind]} for kind, n in problems.counts.items()},
        "near_duplicates": duplicates,
    }


def _describe(dataset: Dataset) -> dict[str, Any]:
    sides = np.sqrt(np.concatenate([np.zeros(0), *(areas(s.boxes[~s.crowd]) for s in dataset.samples)]))
    small, medium, large = np.histogram(sides, [0, 32, 96, np.inf])[0].tolist()
    quantiles = np.quantile(sides, [0.05, 0.5, 0.95]).round(1).tolist() if len(sides) else []
    return {
        "images": len(dataset.samples),
        "boxes": len(sides),
        "crowd_regions": sum(int(sample.crowd.sum()) for sample in dataset.samples),
        "background_images": sum(bool(sample.crowd.all()) for sample in dataset.samples),
        "per_class": dataset.counts(),
        "box_sizes": {"small": small, "medium": medium, "large": large, "side_5_50_95": quantiles},
    }


def _sketch(path: Path) -> Array | BadFrame:
    """The image's coarse shapes as a unit vector, without the smooth shading that all seabeds share."""
    try:
        data = path.read_bytes()
        grey = cv2.cvtColor(decode(data, 8 if data.startswith(b"\xff\xd8") else 1), cv2.COLOR_RGB2GRAY)
    except BadFrame as error:
        return error
    small = cv2.resize(grey.astype(np.float32), SKETCH, interpolation=cv2.INTER_AREA)
    shapes = (small - cv2.GaussianBlur(small, (0, 0), 1.5)).ravel()
    return shapes / max(float(np.linalg.norm(shapes)), 1.0)


def _sketches(samples: list[Sample], problems: Problems, name: str) -> Array:
    table = np.zeros((len(samples), SKETCH[0] * SKETCH[1]), np.float32)
    with (
        ThreadPoolExecutor(cv2.getNumberOfCPUs()) as threads,
        tqdm(desc=name, total=len(samples), disable=None, leave=False) as bar,
    ):
        for start in range(0, len(samples), BLOCK):
            paths = [sample.path for sample in samples[start : start + BLOCK]]
            for index, sketch in enumerate(threads.map(_sketch, paths), start):
                if isinstance(sketch, BadFrame):
                    problems.add("images that cannot be decoded", f"{samples[index].path} ({sketch})")
                else:
                    table[index] = sketch
                bar.update()
    return table


def _alike(first: Array, second: Array) -> list[tuple[int, int, float]]:
    """Each row of ``first`` that has a like row in ``second``."""
    pairs = []
    for start in range(0, len(first) if len(second) else 0, BLOCK // 8):
        correlations = first[start : start + BLOCK // 8] @ second.T
        best, likeness = correlations.argmax(1), correlations.max(1)
        pairs += [(start + int(row), int(best[row]), float(likeness[row])) for row in np.flatnonzero(likeness > ALIKE)]
    return pairs
