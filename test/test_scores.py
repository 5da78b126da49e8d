import contextlib
import io
import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from uw_perception.datasets.dataset import Dataset, Problems, clean_sample
from uw_perception.errors import UserError
from uw_perception.evaluation.assessment import Assessment
from uw_perception.evaluation.coco import FIGURES, score
from uw_perception.evaluation.degrade import KINDS, degrade
from uw_perception.inference.detections import Detections


def sample(*rows):
    return clean_sample(Path("a.jpg"), (500, 500), [(*row, 0) for row in rows], Problems())


def found(*rows):
    table = np.array(rows, np.float32).reshape(-1, 6)
    table = table[np.argsort(-table[:, 5], kind="stable")]
    return Detections(table[:, :4], table[:, 5], table[:, 4].astype(int))


def oracle(truth, results):
    with contextlib.redirect_stdout(io.StringIO()):
        reference = COCO()
        reference.dataset = {"info": {}, **truth}
        reference.createIndex()
        evaluation = COCOeval(reference, reference.loadRes(results), "bbox")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return np.maximum(evaluation.stats[:6], 0)


@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_pycocotools(seed):
    rng = np.random.default_rng(seed)
    samples, detections, annotations, results = [], [], [], []
    for image in range(12):
        true, guessed = [], []
        for _ in range(rng.integers(0, 8)):
            (x, y), (w, h), label = (
                rng.integers(0, 300, 2).tolist(),
                rng.integers(8, 170, 2).tolist(),
                int(rng.integers(3)),
            )
            crowd = int(rng.random() < 0.15)
            true.append((x, y, x + w, y + h, label, crowd))
            box = {"bbox": [x, y, w, h], "area": w * h, "iscrowd": crowd}
            annotations.append({"id": len(annotations) + 1, "image_id": image, "category_id": label, **box})
            for _ in range(rng.integers(0, 4)):
                dx, dy = rng.integers(-8, 8, 2).tolist()
                guess, confidence = (
                    label if rng.random() < 0.8 else int(rng.integers(3)),
                    float(np.float32(rng.random())),
                )
                guessed.append((x + dx, y + dy, x + dx + w, y + dy + h, guess, confidence))
                results.append(
                    {"image_id": image, "category_id": guess, "bbox": [x + dx, y + dy, w, h], "score": confidence}
                )
        samples.append(sample(*true))
        detections.append(found(*guessed))
    truth = {
        "images": [{"id": n} for n in range(12)],
        "annotations": annotations,
        "categories": [{"id": n} for n in range(3)],
    }
    ours = score(Dataset(("a", "b", "c"), samples), detections).summary()
    np.testing.assert_allclose([ours[name] for name in FIGURES], oracle(truth, results), atol=1e-9)


def test_no_detections_score_zero():
    summary = Assessment.of(Dataset(("a",), [sample((0, 0, 9, 9, 0, 0))]), [Detections()], ["a"], 0.3).summary()
    assert summary["AP"] == summary["per_class"]["a"]["AP50"] == 0 and summary["errors"]["missed"] == 1


def test_classes_are_matched_by_name_and_never_by_position():
    dataset = Dataset(("Fish", "Sea_Star"), [sample((0, 0, 50, 50, 0, 0), (100, 0, 150, 50, 1, 0))])
    detections = [found((100, 0, 150, 50, 0, 0.9), (0, 0, 50, 50, 1, 0.9))]
    assessment = Assessment.of(dataset, detections, ["sea star", "crab"], 0.3)
    assert list(assessment.summary()["per_class"]) == ["sea star"] and assessment.summary()["AP"] == pytest.approx(1)
    assert "Fish" in assessment.notes[0] and "crab" in assessment.notes[1]
    with pytest.raises(UserError, match="none of the labelled classes"):
        Assessment.of(dataset, detections, ["crab", "eel"], 0.3)


def test_each_kind_of_error():
    truth = sample(*((x, 0, x + 50, 50, 0, 0) for x in (0, 100, 200, 300)), (0, 400, 500, 500, 1, 1))
    detections = found(
        (0, 0, 50, 50, 0, 0.9),
        (2, 0, 50, 50, 0, 0.6),  # duplicate
        (130, 0, 180, 50, 0, 0.6),  # localisation
        (200, 0, 250, 50, 1, 0.6),  # class
        (0, 200, 50, 250, 0, 0.6),  # background
        (0, 420, 50, 470, 1, 0.6),  # in a crowd region
        (300, 0, 350, 50, 0, 0.1),  # below the threshold
    )
    outcomes = Assessment.of(Dataset(("a", "b"), [truth]), [detections], ["a", "b"], 0.3).outcomes
    assert outcomes.errors == dict.fromkeys(
        ["correct", "localisation", "class", "duplicate", "background", "missed"], 1
    )
    assert outcomes.confusion.tolist() == [[1, 1, 2], [0, 0, 0], [3, 0, 0]]
    assert outcomes.f1[0, [4, 29, 79, 94]] == pytest.approx([4 / 9, 2 / 8, 2 / 5, 0])


def test_eval_writes_results_that_pycocotools_scores_alike(cli, dive_set, tmp_path):
    ours = cli("eval", "--data", dive_set, "--out", tmp_path)
    truth = json.loads((dive_set / "annotations/instances_val.json").read_text())
    expected = oracle(truth, json.loads((tmp_path / "detections.json").read_text()))
    assert ours["AP50"] > 0.2 and [ours[name] for name in FIGURES] == pytest.approx(expected, abs=1e-6)
    page = (tmp_path / "report.html").read_text()
    assert "data:image/jpeg" in page and "<svg" in page and "http" not in page.replace("base64", " ").split("<img")[0]
    cli("eval", "--data", dive_set, "--out", tmp_path, fails="exists already")


@pytest.mark.parametrize("kind", KINDS)
def test_each_level_of_bad_water_is_worse_than_the_last(scene, kind):
    errors = [np.abs(degrade(scene, kind, level).astype(int) - scene).mean() for level in (1, 2, 3)]
    assert 0 < errors[0] < errors[1] < errors[2]
