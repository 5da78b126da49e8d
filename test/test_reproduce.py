import json
from pathlib import Path

import numpy as np
import pytest

from uw_perception.datasets.dataset import Dataset, Sample
from uw_perception.datasets.reading import Splits
from uw_perception.training.recipe import load_recipe
from uw_perception.training.reproduce import eight_one_one, recognise
from uw_perception.training.tables import TABLES


def lookalike(count, classes):
    labels = np.arange(len(classes))
    samples = [
        Sample(Path(f"/set/{n}.jpg"), (9, 9), np.zeros((len(labels), 4)), labels, labels < 0, labels)
        for n in range(count)
    ]
    return Splits(Path("/set"), "COCO", {"all": Dataset(classes, samples)})


def test_a_benchmark_is_recognised_by_its_counts_and_classes():
    four = ("Starfish", "holothurian", "echinus", "scallop")
    assert [recognise(lookalike(count, four)) for count in (7782, 6461, 7781)] == ["DUO", "UTDAC2020", None]
    assert recognise(lookalike(2227, ("seacucumber", "sea_urchin", "scallop"))) == "UDD"
    assert recognise(lookalike(7782, ("a", "b", "c", "d"))) is None


def test_the_split_is_8_1_1_and_fixed(tmp_path):
    parts = eight_one_one(lookalike(100, ("a",)), tmp_path / "split.json", write=True)
    assert [len(part.samples) for part in parts] == [80, 10, 10]
    assert len({sample.path for part in parts for sample in part.samples}) == 100
    again = eight_one_one(lookalike(100, ("a",)), tmp_path / "other.json", write=False)
    assert [s.path.name for s in again[2].samples] == json.loads((tmp_path / "split.json").read_text())["test"]


@pytest.mark.parametrize("name", TABLES)
def test_every_row_is_a_recipe_of_its_own(name):
    table = TABLES[name]
    assert len({load_recipe(table.recipe, {"model": row.model}).config for row in table.rows}) == len(table.rows)
    assert all(len(scores) == len(table.metrics) for row in table.rows for scores in row.scores.values())


def test_a_short_run_is_marked_not_comparable_everywhere_and_is_not_repeated(cli, tmp_path, dive_set):
    assert set(cli("reproduce")["tables"]) == set(TABLES)
    cli("reproduce", "yolo_dafs_9", fails="did you mean")
    small = ["batch=2", "preprocessing.size=64", "augmentation.canvas=[64,64]", "validations=1"]
    command = [
        "reproduce",
        "yolo_dafs_4",
        "--data",
        dive_set,
        "--out",
        tmp_path,
        "--limit",
        2,
        "--epochs",
        1,
        "--set",
        *small,
    ]
    result = cli(*command)
    assert not result["comparable"] and cli.out.count("not comparable") > 2
    assert [round(row["ours"]["parameters"], 3) for row in result["rows"]] == [2.591, 3.193]
    assert result["rows"][1]["paper"]["AP50"] == 84.2 and "another" in result["rows"][1]["remark"]
    runs = sorted(tmp_path.rglob("best.safetensors"))
    assert "not comparable" in cli("info", runs[0])["training"]["remark"]
    assert "not comparable" in runs[0].with_name("train.log").read_text()
    assert cli(*command) == result and "to validate" not in cli.out
    cli(*command, "optimizer.lr=0.5", fails="other settings")
