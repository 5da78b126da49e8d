"""YOLO label files, with a data.yaml or a plain list of class names."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from uw_perception.datasets.dataset import Dataset, Problems, class_name, clean_sample
from uw_perception.datasets.tree import EVERYTHING, IMAGE_FOLDERS, Tree, name_key, shown_size, split_in, split_name
from uw_perception.errors import UserError
from uw_perception.files import read_text, read_yaml

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")


def find_description(tree: Tree) -> Path | None:
    """The YAML file that names the classes."""
    found = [path for path in tree.files(".yaml", ".yml") if b"names" in path.read_bytes().replace(b"\0", b"")]
    found = [path for path in found if path.stem.lower() in ("data", "dataset")] or found
    found = [path for path in found if len(path.parts) == min(len(other.parts) for other in found)]
    if len(found) > 1:
        raise UserError(f"{tree.root} has several descriptions: name one, such as {found[0]} or {found[1]}")
    return found[0] if found else None


def read_yolo(tree: Tree, description: Path | None) -> dict[str, Dataset]:
    fields = read_yaml(description) if description else {}
    classes = _names(fields, description) if description else _listed_names(tree)
    images: dict[str, list[Path]] = defaultdict(list)
    absent = Problems()
    for key, entries in fields.items():
        split = split_name(str(key))
        if description and entries and split in ("train", "val", "test"):
            for entry in entries if isinstance(entries, list) else [entries]:
                place = _locate(str(entry), description.parent, str(fields.get("path") or ""))
                if place is None:
                    absent.add("splits whose folder is missing, left out", f"{key}: {entry} in {description}")
                else:
                    images[split] += Tree(place).images if place.is_dir() else _listed_images(place, tree, absent)
    if not images:
        for image in tree.images:
            images[split_in(image.parent, tree.root) or EVERYTHING].append(image)
    labels = {name_key(str(path)): path for path in tree.files(".txt")}
    splits = {name: _read_split(paths, classes, labels, "kpt_shape" in fields) for name, paths in images.items()}
    for dataset in list(splits.values())[:1]:
        dataset.problems.extend(absent)
    return splits


def _names(fields: dict[str, Any], path: Path) -> dict[int, str]:
    names = fields.get("names")
    if isinstance(names, dict) and all(str(number).isdecimal() for number in names):
        numbered = dict(sorted((int(number), name) for number, name in names.items()))
    elif isinstance(names, list):
        numbered = dict(enumerate(names))
    else:
        raise UserError(f"'names' in {path} must list the classes")
    if any(isinstance(name, (bool, dict, list)) or name is None for name in numbered.values()):
        raise UserError(f"a class in {path} is not read as text: put the names in quotes")
    return {number: class_name(name, path) for number, name in numbered.items()}


def _listed_names(tree: Tree) -> dict[int, str]:
    for path in tree.files(".txt", ".names", ".labels"):
        if path.name.lower() in NAME_LISTS:
            return dict(enumerate(class_name(line, path) for line in read_text(path).splitlines() if line.strip()))
    raise UserError(f"{tree.root} has no labels: expected COCO JSON, VOC XML, or YOLO's data.yaml or classes.txt")


def _locate(entry: str, folder: Path, base: str) -> Path | None:
    """Exports name places on the machine that made them, so try ever shorter tails of the path."""
    parts = Path(base.replace("\\", "/"), entry.replace("\\", "/")).parts
    tails = [folder.joinpath(*parts[start:]) for start in range(len(parts) or 1)]
    inside = [tail for tail in tails if ".." not in tail.parts[len(folder.parts) :] and tail.is_relative_to(folder)]
    return next((Path(os.path.normpath(tail)) for tail in inside + tails if tail.exists()), None)


def _listed_images(path: Path, tree: Tree, problems: Problems) -> list[Path]:
    images = []
    for line in filter(None, map(str.strip, read_text(path).splitlines())):
        image = tree.image(line, path) or _locate(line, path.parent, "")
        if image is None:
            shown_size(None, line, problems)
        else:
            images.append(image)
    return images


def _label_file(image: Path, known: dict[str, Path]) -> Path | None:
    beside = os.path.splitext(image)[0] + ".txt"
    folders = beside.split(os.sep)
    swapped = [
        os.sep.join([*folders[:index], "labels", *folders[index + 1 :]])
        for index in reversed(range(len(folders) - 1))
        if folders[index].lower() in IMAGE_FOLDERS
    ]
    for name in (*swapped, beside):
        if name_key(name) in known or os.path.isfile(name):
            return known.get(name_key(name)) or Path(name)
    return None


def _read_split(images: list[Path], names: dict[int, str], labels: dict[str, Path], poses: bool) -> Dataset:
    problems, samples = Problems(), []
    classes = tuple(dict.fromkeys(names.values()))
    index = {number: classes.index(name) for number, name in names.items()}
    for image in dict.fromkeys(images):
        if size := shown_size(image, image, problems):
            path = _label_file(image, labels)
            problems.add("images without a label file, taken as background", image, path is None)
            rows = _rows(path, size[0], size[1], index, poses) if path else []
            samples.append(clean_sample(image, size, rows, problems))
    return Dataset(classes, samples, {name: number for number, name in names.items()}, problems)


def _rows(path: Path, width: int, height: int, index: dict[int, int], poses: bool) -> list[tuple[float, ...]]:
    rows: list[tuple[float, ...]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            label, *values = map(float, words)
        except ValueError:
            values = []
        if len(values) < 4:
            raise UserError(
                f"line {number} of {path} is '{line[:60]}', not 'class x y width height' with decimal points"
            )
        if label not in index:
            raise UserError(f"line {number} of {path} has class {words[0]}, which is not among the {len(index)} names")
        if len(values) < 6 or poses:  # a fifth value is a confidence
            x, y, w, h = values[:4]
            box = (x - w / 2, y - h / 2, x + w / 2, y + h / 2)
        else:
            xs, ys = values[0:-1:2], values[1::2]
            box = (min(xs), min(ys), max(xs), max(ys))
        if max(box) > 2:
            raise UserError(
                f"line {number} of {path} is in pixels: YOLO's numbers are shares of the image, from 0 to 1"
            )
        rows.append((box[0] * width, box[1] * height, box[2] * width, box[3] * height, index[int(label)], 0, 0))
    return rows
