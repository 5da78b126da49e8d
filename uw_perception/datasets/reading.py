"""Open a dataset, finding its format and splits from its files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uw_perception.datasets.coco import is_coco, read_coco
from uw_perception.datasets.dataset import Dataset, Problems, class_key
from uw_perception.datasets.tree import EVERYTHING, Tree, split_in, split_name
from uw_perception.datasets.voc import read_voc
from uw_perception.datasets.yolo import find_description, read_yolo
from uw_perception.errors import UserError


@dataclass(frozen=True)
class Splits:
    """A dataset's splits, all with the same classes."""

    path: Path
    format: str
    parts: dict[str, Dataset]

    @property
    def default(self) -> str:
        return next((name for name in ("val", "test") if name in self.parts), EVERYTHING)

    def get(self, split: str | None = None) -> Dataset:
        """A split by name. The default is the validation split, else the test split, else everything."""
        name = split_name(split) if split else self.default
        if name == EVERYTHING:
            return joined(list(self.parts.values()))
        if name not in self.parts:
            raise UserError(f"{self.path} has no split '{split}': it has {', '.join(self.parts)}")
        return self.parts[name]


def read_dataset(path: Path) -> Splits:
    """Read a folder, or one COCO JSON or YOLO YAML file."""
    if not path.exists():
        raise UserError(f"{path} does not exist")
    path, suffix = path.absolute(), path.suffix.lower() if path.is_file() else ""
    if path.is_file() and suffix not in (".json", ".yaml", ".yml"):
        raise UserError(f"{path} is not a dataset: give its folder, a COCO .json or a YOLO .yaml")
    tree = Tree(path.parent if suffix else path)
    if suffix == ".json" and not tree.images:  # it lies in annotations/, beside the images' folder
        tree = Tree(path.parent.parent)

    description = find_description(tree) if not suffix else path if suffix != ".json" else None
    files = [path] if suffix == ".json" else [] if suffix else list(filter(is_coco, tree.files(".json")))
    if files and not (description and tree.files(".txt")):
        kind, parts = "COCO", _read_coco_files(files, tree)
    elif not description and tree.files(".xml") and (parts := read_voc(tree)):
        kind = "VOC"
    else:
        kind, parts = "YOLO", read_yolo(tree, description)

    if not any(part.samples for part in parts.values()):
        problems = [line for part in parts.values() for line in part.problems.lines()]
        raise UserError("; ".join([f"{path} has no usable images", *problems[:2]]))
    classes = _all_classes(list(parts.values()))
    return Splits(
        path,
        kind,
        {name: part.with_classes(classes) for name, part in parts.items() if part.samples or part.problems.counts},
    )


def _read_coco_files(files: list[Path], tree: Tree) -> dict[str, Dataset]:
    files = [path for path in files if path.name.startswith("instances")] or files  # not captions or keypoints
    named = any(split_in(path, tree.root) for path in files)
    parts: dict[str, list[Dataset]] = defaultdict(list)
    owners: dict[tuple[str, Path], Path] = {}
    for path in files:
        split = split_in(path, tree.root) or (path.stem.lower().removeprefix("instances_") if named else EVERYTHING)
        parts[split].append(read_coco(path, tree))
        for sample in parts[split][-1].samples:
            if (owner := owners.setdefault((split, sample.path), path)) != path:
                raise UserError(f"both {owner} and {path} label {sample.path.name}: give the one to use")
    return {split: joined(datasets) for split, datasets in parts.items()}


def _all_classes(datasets: Sequence[Dataset]) -> tuple[str, ...]:
    names: dict[str, str] = {}
    for name in (name for dataset in datasets for name in dataset.classes):
        names.setdefault(class_key(name), name)
    return tuple(names.values())


def joined(datasets: Sequence[Dataset]) -> Dataset:
    """One dataset, with each image once."""
    if len(datasets) == 1:
        return datasets[0]
    classes, problems = _all_classes(datasets), Problems()
    datasets = [dataset.with_classes(classes) for dataset in datasets]
    for dataset in datasets:
        problems.extend(dataset.problems)
    samples = {sample.path: sample for dataset in datasets for sample in dataset.samples}
    ids = {name: number for dataset in reversed(datasets) for name, number in dataset.category_ids.items()}
    return Dataset(classes, list(samples.values()), ids, problems)
