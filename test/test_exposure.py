import dataclasses
from functools import partial

import cv2
import numpy as np
import pytest

from uw_perception.datasets.reading import read_dataset
from uw_perception.evaluation.dataset_run import evaluate
from uw_perception.evaluation.degrade import degrade
from uw_perception.inference.pipeline import Pipeline
from uw_perception.media.exposure import brightened
from uw_perception.models.architectures import DETECTORS
from uw_perception.training.batches import Batches
from uw_perception.training.recipe import load_recipe, parse_changes


def test_an_ordinary_frame_and_a_pool_of_lamplight_are_left_alone(dive):
    frame = dive.frame(0)[0]
    night = np.zeros_like(frame)
    night[-100:, :150] = frame[-100:, :150]
    assert night.mean() < 10
    for image in (frame, night):
        assert np.array_equal(brightened(image), image)


@pytest.mark.parametrize("seed", range(20))
def test_a_dim_colour_keeps_its_hue_and_gains_at_most_eightfold(seed):
    rng = np.random.default_rng(seed)
    colour = rng.integers(0, 2 ** rng.integers(1, 8), 3)
    image = np.full((*rng.integers(1, 50, 2), 3), colour, np.uint8)
    assert np.abs(brightened(image) - colour * min(128 / max(colour.max(), 1), 8)).max() <= 1


@pytest.mark.parametrize("brighten", [False, True])
def test_training_and_inference_see_a_dark_frame_alike(tmp_path, dive, dive_set, pipeline, brighten):
    dark = dive.frame(0)[0] // 6
    cv2.imwrite(str(tmp_path / "dark.png"), dark[..., ::-1])
    train = read_dataset(dive_set).get("train")
    train = dataclasses.replace(train, samples=[dataclasses.replace(train.samples[0], path=tmp_path / "dark.png")])
    plain = ["augmentation.mosaic=0", "augmentation.water=0", "augmentation.recolour=0", "augmentation.blur=0"]
    recipe = load_recipe("yolo_dafs_compact", parse_changes([*plain, f"preprocessing.brighten={brighten}"]))
    model = Pipeline(dataclasses.replace(pipeline.info, preprocessing=recipe.preprocessing), pipeline.backend)
    for pixels in (Batches(train, recipe, 0)[0].images.numpy(), model.prepare(dark).canvas):
        assert (np.median(pixels[..., 1]) > 2 * np.median(dark[..., 1])) == brighten


@pytest.mark.parametrize("detector", DETECTORS)
def test_the_shipped_weights_find_animals_in_a_twenty_fifth_of_the_light(shared, detector):
    val = read_dataset(shared / "seabed/annotations/instances_val.json").get()
    val = dataclasses.replace(val, samples=val.samples[::6])
    dark = partial(degrade, kind="darkness", level=2)
    assert evaluate(Pipeline.load(detector), val, spoil=dark).summary()["AP50"] > 0.55


@pytest.mark.parametrize("detector", DETECTORS)
def test_nothing_is_found_in_raised_noise(detector):
    pipeline, rng = Pipeline.load(detector), np.random.default_rng(0)
    assert not any(len(pipeline(rng.integers(0, level, (360, 640, 3), np.uint8))) for level in (1, 4, 12))
