"""COCO JSON, as COCO, Roboflow, CVAT and Label Studio write it."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from uw_perception.datasets.dataset import Dataset, Problems, class_key, class_name, clean_sample
from uw_perception.datasets.rescale import to_image_pixels
from uw_perception.datasets.tree import Tree, shown_size
from uw_perception.errors import UserError
from uw_perception.files import read_json


def is_coco(path: Path) -> bool:
    if path.name.startswith("instances") or "coco" in path.name.lower():
        return True  # so that a damaged one is reported, not passed over
    text = path.read_bytes().replace(b"\0", b"")
    return b'"images"' in text and (b'"annotations"' in text or b'"categories"' in text)


def read_coco(path: Path, tree: Tree) -> Dataset:
    content = read_json(path)
    try:
        return _read(content, path, tree)
    except KeyError as error:
        raise UserError(f"{path} is not COCO JSON: an entry lacks {error}") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is not COCO JSON: {error}") from None


def _read(content: dict[str, Any], path: Path, tree: Tree) -> Dataset:
    problems = Problems()
    annotations = content.get("annotations") or []
    used = {int(annotation["category_id"]) for annotation in annotations}
    categories = sorted(content["categories"], key=lambda category: int(category["id"]))
    names: dict[str, str] = {}
    labels: dict[int, int] = {}
    category_ids: dict[str, int] = {}
    for category in categories:
        number, name = int(category["id"]), class_name(category["name"], path)
        is_parent = any(
            other is not category and other.get("supercategory") == name != other["name"] for other in categories
        )
        if number in used or not (is_parent or class_key(name) == "background"):
            name = names.setdefault(class_key(name), name)
            labels[number] = list(names.values()).index(name)
            if number in used or name not in category_ids:
                category_ids[name] = number
    if unknown := used - labels.keys():
        raise UserError(f"{path} has boxes of category {min(unknown)}, which its 'categories' do not list")

    rows = defaultdict(list)
    for annotation in annotations:
        x, y, width, height = map(float, annotation.get("bbox") or _outline_box(annotation))
        crowd = int(annotation.get("iscrowd") or 0)
        row = (x, y, x + width, y + height, labels[int(annotation["category_id"])], crowd, annotation.get("area") or 0)
        rows[str(annotation["image_id"])].append(row)

    samples, seen = [], set()
    for image in content["images"]:
        key, written = str(image["id"]), str(image["file_name"])
        if key in seen:
            raise UserError(f"{path} gives the id {key} to two images, so their boxes cannot be told apart")
        seen.add(key)
        table = np.array(rows.pop(key, []), float).reshape(-1, 7)
        file = tree.image(written, path)
        size = shown_size(file, written, problems)
        stated = (float(image.get("width") or 0), float(image.get("height") or 0))
        if file and size and to_image_pixels(table, stated, size, file, problems):
            samples.append(clean_sample(file, size, table, problems, image["id"]))
    for key, orphans in rows.items():
        problems.add("boxes of images that are not listed, dropped", f"image id {key} in {path}", len(orphans))
    return Dataset(tuple(names.values()), samples, category_ids, problems)


def _outline_box(annotation: dict[str, Any]) -> tuple[float, ...]:
    if not isinstance(annotation.get("segmentation"), list) or not annotation["segmentation"]:
        raise KeyError("bbox")
    points = np.hstack(annotation["segmentation"]).reshape(-1, 2)
    return (*points.min(0), *np.ptp(points, axis=0))
