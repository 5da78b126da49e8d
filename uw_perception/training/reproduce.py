"""Train and score the rows of a paper's table."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uw_perception.datasets.dataset import Dataset, class_key, spread
from uw_perception.datasets.holdout import training_pair
from uw_perception.datasets.reading import Splits, joined
from uw_perception.errors import UserError
from uw_perception.evaluation.dataset_run import evaluate
from uw_perception.files import read_json, write_json
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.runtime import Runtime
from uw_perception.inference.timing import median_ms
from uw_perception.media.pictures import read_image
from uw_perception.models.cost import gigaflops, trainable_parameters
from uw_perception.training.parallel import Team
from uw_perception.training.recipe import Recipe, load_recipe
from uw_perception.training.run import BEST, Run
from uw_perception.training.tables import BENCHMARKS, SYNONYMS, Row, Table

SPLIT_SEED = 0
_HARMLESS = ("seed", "workers", "cache_gb")


def recognise(splits: Splits) -> str | None:
    """The benchmark that has this many images, these classes and, where it is fixed, this split."""
    everything = joined(list(splits.parts.values()))
    keys = (class_key(name).replace(" ", "") for name, count in everything.counts().items() if count)
    classes = {SYNONYMS.get(key, key) for key in keys}
    for name, benchmark in BENCHMARKS.items():
        if (len(everything.samples), classes) == (benchmark.images, set(benchmark.classes)):
            return name
    return None


def eight_one_one(splits: Splits, path: Path, *, write: bool) -> tuple[Dataset, Dataset, Dataset]:
    """YOLO-DAFS's random split of all the images. The file at ``path`` records it."""
    everything = joined(list(splits.parts.values()))
    root = os.path.commonpath([sample.path for sample in everything.samples])
    by_name = {os.path.relpath(sample.path, root): sample for sample in everything.samples}
    names = sorted(by_name)
    if len(names) < 10:
        raise UserError("an 8:1:1 split needs at least 10 images")
    order = np.random.RandomState(SPLIT_SEED).permutation(len(names))  # this generator is frozen across NumPy releases
    parts = np.split(order, [round(0.8 * len(names)), round(0.9 * len(names))])
    saved = {name: [names[i] for i in sorted(part)] for name, part in zip(("train", "val", "test"), parts, strict=True)}
    if path.exists() and read_json(path) != saved:
        raise UserError(f"{path} is a split of other images: choose another --out")
    if write:
        write_json(path, saved)
    train, val, test = (dataclasses.replace(everything, samples=[by_name[n] for n in part]) for part in saved.values())
    return train, val, test


def reproduce(
    table: Table,
    splits: Splits,
    out: Path,
    team: Team,
    changes: Mapping[str, Any],
    seeds: Sequence[int],
    limit: int | None,
) -> list[dict[str, Any]]:
    """A result for each row. Rows that are finished in ``out`` are read back, and an unfinished one resumes."""
    benchmark = recognise(splits)
    folder = out / (benchmark or re.sub(r"\W+", "_", splits.path.stem)) / table.recipe
    reasons = [] if benchmark in table.benchmarks else [f"the data is not {' or '.join(table.benchmarks)}"]
    if table.resplit:
        train, val, test = eight_one_one(splits, folder / "split.json", write=team.leads)
    elif "train" in splits.parts and "test" in splits.parts:
        train, val, test = splits.parts["train"], splits.parts["test"], splits.parts["test"]  # as the paper did
    else:
        train, val, divided = training_pair(splits)
        test, reasons = val, reasons + ["the data lacks the published split"] * bool(divided)
    if benchmark and not table.resplit and BENCHMARKS[benchmark].test_images not in (None, len(test.samples)):
        reasons.append("the split is not the published one")
    if limit:
        train, val, test = (dataclasses.replace(p, samples=spread(p.samples, limit)) for p in (train, val, test))
        reasons.append(f"only {limit} images of each split were used")

    results = []
    for row in table.rows:
        published = load_recipe(table.recipe, {"model": row.model})
        recipe = load_recipe(table.recipe, {"model": row.model}, changes)
        changed = [
            f.name
            for f in dataclasses.fields(Recipe)
            if f.name not in _HARMLESS and getattr(recipe, f.name) != getattr(published, f.name)
        ]
        own = reasons + [f"the recipe has another {', '.join(changed)}"] * bool(changed)
        runs = [
            _run(
                dataclasses.replace(recipe, seed=seed), train, val, test, folder / f"{_slug(row)}_seed{seed}", team, own
            )
            for seed in seeds
        ]
        results.append(_summarise(table, row, benchmark, runs, own))
    return results


def _remark(reasons: list[str]) -> str:
    return f"not comparable: {'; '.join(reasons)}" if reasons else ""


def _slug(row: Row) -> str:
    return re.sub(r"\W+", "_", row.name).strip("_").lower()


def _run(
    recipe: Recipe, train: Dataset, val: Dataset, test: Dataset, out: Path, team: Team, reasons: list[str]
) -> dict[str, Any]:
    path = out / "result.json"
    settings = {"recipe": repr(dataclasses.replace(recipe, workers=None, cache_gb=0)), "boxes": train.counts()}
    if team.gather(path.exists())[0]:
        result: dict[str, Any] = team.gather(read_json(path) if team.leads else {})[0]
        if result["settings"] != settings:
            raise UserError(f"{out} holds a finished run with other settings or data: choose another --out")
        return result
    remark = _remark(reasons)
    if not Run(recipe, train, val, out, team, remark=remark)():
        raise KeyboardInterrupt
    result = {}
    if team.leads:
        pipeline = Pipeline.load(weights=out / BEST, runtime=Runtime("torch", str(team.device), "float32"))
        model = recipe.config.build(len(train.classes))
        result = {
            **evaluate(pipeline, test).summary(),
            "parameters": trainable_parameters(model) / 1e6,
            "gflops": gigaflops(model),
            "fps": 1e3 / median_ms(pipeline, [read_image(test.samples[0].path)], 1),
            "comparable": not reasons,
            "remark": remark,
            "settings": settings,
        }
        write_json(path, result)
    return team.gather(result)[0]


def _summarise(
    table: Table, row: Row, benchmark: str | None, runs: list[dict[str, Any]], reasons: list[str]
) -> dict[str, Any]:
    shown = benchmark if benchmark in row.scores else table.benchmarks[0]
    values = {name: [100 * run[name] for run in runs] for name in table.metrics}
    values |= {name: [run[name] for run in runs] for name in ("parameters", "gflops", "fps")}
    return {
        "row": row.name,
        "comparable": not reasons,
        "remark": _remark(reasons),
        "seeds": len(runs),
        "ours": {name: float(np.mean(own)) for name, own in values.items()},
        "deviation": {name: float(np.std(values[name], ddof=1)) for name in table.metrics if len(runs) > 1},
        "paper_benchmark": shown,
        "paper": {**dict(zip(table.metrics, row.scores[shown], strict=True)), **row.cost},
    }
