import json

import numpy as np
import pytest
from PIL import Image

from uw_perception.datasets.holdout import training_pair
from uw_perception.datasets.reading import read_dataset
from uw_perception.errors import UserError

BOX = [20.0, 10.0, 60.0, 40.0]


def put(root, files):
    """Text, JSON or, for None, a 100×50 image."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (100, 50)).save(path, "JPEG")
        else:
            path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return root


def coco(name="a.jpg", *, boxes=((20, 10, 40, 30),), size=(100, 50), categories=None, category=7):
    return {
        "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
        "annotations": [{"id": n, "image_id": 0, "category_id": category, "bbox": box} for n, box in enumerate(boxes)],
        "categories": categories or [{"id": category, "name": "crab"}],
    }


def voc(more="", name="crab"):
    edges = "<xmin>20</xmin><ymin>10</ymin><xmax>60.0</xmax><ymax>40</ymax>"
    item = f"<object><name>{name}</name>{more}<bndbox>{edges}</bndbox></object>"
    return f"<annotation><filename>old.jpg</filename>{item}</annotation>"


YOLO = "0 0.4 0.5 0.4 0.6\n"
ROBOFLOW = [{"id": 0, "name": "all", "supercategory": "none"}, {"id": 7, "name": "crab", "supercategory": "all"}]
EXPORTS = {
    "coco": {"annotations/instances_val2017.json": coco(), "val2017/a.jpg": None, "train2017/a.jpg": None},
    "roboflow coco": {"valid/_annotations.coco.json": coco(categories=ROBOFLOW), "valid/a.jpg": None},
    "cvat coco": {"annotations/instances_default.json": coco(category=0), "images/default/a.jpg": None},
    "label studio": {"result.json": coco("/label-studio/data/1/a.jpg"), "images/a.jpg": None, "notes.json": {}},
    "windows coco": {"x.json": "\ufeff" + json.dumps(coco("C:\\dive 1\\Cafe\u0301.jpg")), "dive 1/Café.JPG": None},
    "coco at half size": {"x.json": coco(boxes=[(10, 5, 20, 15)], size=(50, 25)), "a.jpg": None},
    "ultralytics": {
        "d.yaml": "path: /home/x/set\nval: images/val\nnames:\n  0: crab",
        "images/val/a.jpg": None,
        "labels/val/a.txt": YOLO,
    },
    "roboflow yolo": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['crab']",
        "valid/images/a.b.JPG": None,
        "valid/labels/a.b.txt": "\ufeff0\t0.4 0.5  0.4 0.6\r\n\r\n",
    },
    "yolo polygon": {"classes.txt": "crab\r\n", "images/a.jpg": None, "labels/a.txt": "0 .2 .2 .6 .3 .5 .8"},
    "darknet": {"obj.names": "crab", "train.txt": "data/x/a.jpg", "obj_data/a.jpg": None, "obj_data/a.txt": YOLO},
    "yolo list": {
        "data.yaml": "val: v.txt\nnames: [crab]",
        "v.txt": "data\\images\\a.jpg\r\n",
        "images/a.jpg": None,
        "labels/a.txt": YOLO,
    },
    "voc": {
        "Annotations/a.xml": voc(),
        "JPEGImages/a.jpg": None,
        "ImageSets/Main/val.txt": "a\r\n",
        "SegmentationClass/a.png": None,
    },
    "labelimg": {"a b.xml": "\ufeff" + voc("<part><name>claw</name></part>"), "a b.jpg": None},
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_box(tmp_path, export):
    dataset = read_dataset(put(tmp_path, EXPORTS[export])).get()
    [sample] = dataset.samples
    assert dataset.classes == ("crab",) and sample.labels.tolist() == [0]
    np.testing.assert_allclose(sample.boxes, [BOX], atol=1e-4)
    assert "train2017" not in str(sample.path) and sample.path.suffix.lower() == ".jpg"


def test_bad_boxes_are_repaired_and_counted(tmp_path):
    boxes = [(20, 10, 40, 30), (20, 10, 40, 30), (90, 40, 20, 20), (5, 5, 0, 9), (200, 5, 9, 9), (30, 30, -10, -10)]
    dataset = read_dataset(put(tmp_path, {"x.json": coco(boxes=boxes), "a.jpg": None})).get()
    assert dataset.samples[0].boxes.tolist() == [BOX, [90, 40, 100, 50], [20, 20, 30, 30]]
    assert dataset.category_ids == {"crab": 7}
    assert dataset.problems.counts == {
        "repeated boxes, dropped": 1,
        "boxes past the edge, clipped": 1,
        "boxes without area inside the image, dropped": 2,
        "boxes with swapped corners, put right": 1,
    }


def test_missing_and_empty_label_files_are_background_and_difficult_is_ignored(tmp_path):
    yolo = {"classes.txt": "crab", "a.jpg": None, "a.txt": YOLO, "b.jpg": None, "b.txt": "", "c.jpg": None}
    assert [len(s.boxes) for s in read_dataset(put(tmp_path / "y", yolo)).get().samples] == [1, 0, 0]
    xml = {"a.jpg": None, "a.xml": voc("<difficult>1</difficult>"), "b.jpg": None}
    assert [s.crowd.tolist() for s in read_dataset(put(tmp_path / "v", xml)).get().samples] == [[True], []]


def test_splits_share_their_classes_by_name(tmp_path):
    files = {"train/a.jpg": None, "train/a.xml": voc(name="Sea_Urchin"), "train/b.jpg": None, "train/b.xml": voc()}
    splits = read_dataset(
        put(tmp_path, {**files, "validation/a.jpg": None, "validation/a.xml": voc(name="sea urchin")})
    )
    assert splits.get("valid").counts() == {"Sea_Urchin": 1, "crab": 0}
    with pytest.raises(UserError, match="no split 'test'"):
        splits.get("test")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.jpg": None}, "has no labels"),
        ({"x.json": json.dumps(coco())[:-9], "a.jpg": None}, "not valid JSON"),
        ({"x.json": coco("b.jpg"), "a.jpg": None}, "missing images"),
        ({"x.json": coco(), "a.jpg": "not a picture"}, "broken images"),
        ({"x.json": coco(size=(50, 100)), "a.jpg": None}, "another rotation"),
        ({"x.json": coco(categories=[{"id": 1, "name": "x"}]), "a.jpg": None}, "category 7"),
        ({"x.json": coco(), "p/a.jpg": None, "q/a.jpg": None}, "could be"),
        ({"x.json": coco(), "y.json": coco(), "a.jpg": None}, "give the one to use"),
        ({"classes.txt": "crab", "a.jpg": None, "a.txt": "0 0,4 0,5 0,4 0,6"}, "line 1 .* decimal points"),
        ({"classes.txt": "crab", "a.jpg": None, "a.txt": YOLO + "1 .4 .5 .4 .6"}, "line 2 .* class 1"),
        ({"classes.txt": "crab", "a.jpg": None, "a.txt": "0 40 25 40 30"}, "in pixels"),
        ({"data.yaml": "names: [crab, no]", "a.jpg": None}, "in quotes"),
        ({"a.xml": voc()[:-4], "a.jpg": None}, "not valid XML"),
    ],
)
def test_a_bad_dataset_names_its_cause(tmp_path, files, cause):
    with pytest.raises(UserError, match=cause):
        read_dataset(put(tmp_path, files))


@pytest.mark.parametrize("count", [2, 7, 300])
def test_a_set_without_validation_gives_up_whole_runs(tmp_path, count):
    put(tmp_path, {"classes.txt": "crab", **{f"f{n}.jpg": None for n in range(count)}})
    train, val = ({int(s.path.stem[1:]) for s in part.samples} for part in training_pair(read_dataset(tmp_path))[:2])
    assert train and val and not train & val
    if count == 300:
        assert len(val) == 45 and sum(n + 1 not in val for n in val) == 3
        assert not any(n + 1 in train or n - 1 in train for n in val)


def test_check_data_finds_the_same_frame_on_both_sides(tmp_path, dive, cli):
    put(tmp_path, {"classes.txt": "crab", "train/a.txt": YOLO, "val/c.txt": ""})
    for name, index, quality in (("train/a", 0, 95), ("train/b", 30, 95), ("val/c", 30, 40), ("val/d", 60, 95)):
        Image.fromarray(dive.frame(index)[0]).save(tmp_path / f"{name}.jpg", quality=quality)
    report = cli("check-data", tmp_path, "--split", "train")
    assert (report["images"], report["boxes"], report["classes"]) == (2, 1, ["crab"])
    assert [(pair["train"][-5:], pair["val"][-5:]) for pair in report["near_duplicates"]] == [("b.jpg", "c.jpg")]
    (tmp_path / "val/d.jpg").write_bytes((tmp_path / "val/d.jpg").read_bytes()[:2000])
    cli("check-data", tmp_path, fails="d.jpg")


@pytest.mark.parametrize(
    ("name", "split", "images", "boxes"),
    [
        ("formats/voc-urpc2020", None, 2, 12),
        ("formats/yolo-aquarium", "train", 8, 102),
        ("formats/yolo-aquarium/data.yaml", None, 4, 26),
        ("formats/coco-uodd", None, 6, 127),
        ("seabed/annotations/instances_val.json", None, 589, 4232),
    ],
)
def test_real_exports(shared, name, split, images, boxes):
    dataset = read_dataset(shared / name).get(split)
    assert (len(dataset.samples), sum(dataset.counts().values())) == (images, boxes)
