"""Pascal VOC: an XML file for each image."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from uw_perception.datasets.dataset import Dataset, Problems, Sample, class_key, class_name, clean_sample
from uw_perception.datasets.rescale import to_image_pixels
from uw_perception.datasets.tree import EVERYTHING, Tree, name_key, shown_size, split_in
from uw_perception.errors import UserError
from uw_perception.files import read_text
from uw_perception.media.order import natural_key


def read_voc(tree: Tree) -> dict[str, Dataset]:
    listed = _image_sets(tree)
    classes: dict[str, tuple[int, str]] = {}
    samples: dict[str, list[Sample]] = defaultdict(list)
    problems: dict[str, Problems] = defaultdict(Problems)

    def split_of(image: Path) -> str:
        return (
            listed.get(name_key(image.stem)) or split_in(image.parent, tree.root) or ("other" if listed else EVERYTHING)
        )

    labelled: set[Path] = set()
    for path in tree.files(".xml"):
        try:
            root = ElementTree.fromstring(path.read_bytes().lstrip())
        except (ElementTree.ParseError, ValueError) as error:
            raise UserError(f"{path} is not valid XML: {error}") from None
        if root.tag != "annotation":
            continue
        # Renaming a pair of files leaves the old name inside, so the file's own name comes first.
        image = tree.image(path.stem, path) or tree.image((root.findtext("filename") or "").strip(), path)
        split = split_of(image or path)
        size = shown_size(image, f"the image of {path}", problems[split])
        if image is None or image in labelled:
            problems[split].add("second label files of an image, left out", path, image is not None)
            continue
        labelled.add(image)
        rows = np.array([_row(item, classes, path) for item in root.findall("object")], float).reshape(-1, 7)
        stated = (_number(root, "size/width", path, "0"), _number(root, "size/height", path, "0"))
        if size and to_image_pixels(rows, stated, size, image, problems[split]):
            samples[split].append(clean_sample(image, size, rows, problems[split]))

    folders = {image.parent for image in labelled}
    for image in (image for image in tree.images if image.parent in folders and image not in labelled):
        split = split_of(image)
        if size := shown_size(image, image, problems[split]):
            problems[split].add("images without a label file, taken as background", image)
            samples[split].append(clean_sample(image, size, [], problems[split]))
    names = tuple(name for _, name in classes.values())
    return {
        split: Dataset(names, sorted(samples[split], key=lambda s: natural_key(s.path)), {}, found).with_classes(
            sorted(names)
        )
        for split, found in problems.items()
    }


def _image_sets(tree: Tree) -> dict[str, str]:
    """The split of each image that ImageSets/Main lists."""
    lists = {p.stem.lower(): p for p in tree.files(".txt") if p.parent.name.lower() in ("main", "imagesets")}
    listed = {}
    for name, split in (
        ("trainval", "train"),
        ("train", "train"),
        ("test", "test"),
        ("valid", "val"),
        ("validation", "val"),
        ("val", "val"),
    ):
        for line in read_text(lists[name]).splitlines() if name in lists else ():
            listed[name_key(line.strip().replace("\\", "/").rpartition("/")[2])] = split
    return listed


def _row(item: ElementTree.Element, classes: dict[str, tuple[int, str]], path: Path) -> list[float]:
    name = class_name(item.findtext("name"), path)
    label = classes.setdefault(class_key(name), (len(classes), name))[0]
    difficult = (item.findtext("difficult") or "").strip().lower() in ("1", "true")  # neither rewarded nor punished
    return [*(_number(item, f"bndbox/{edge}", path) for edge in ("xmin", "ymin", "xmax", "ymax")), label, difficult, 0]


def _number(element: ElementTree.Element, tag: str, path: Path, default: str = "") -> float:
    text = (element.findtext(tag) or "").strip() or default
    try:
        return float(text)
    except ValueError:
        raise UserError(f"<{tag}> in {path} is '{text}', not a number") from None
