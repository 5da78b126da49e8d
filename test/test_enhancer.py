import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from support import psnr

from uw_perception.inference.enhancement import Enhancement
from uw_perception.inference.runtime import Runtime
from uw_perception.media.images import resized
from uw_perception.models.enhancer import Enhancer

TONES = ("restore", "normalize")


def exact(image, tone):
    levels, scale = image + 1.0, max(image.shape[:2]) / 640
    surrounds = [gaussian_filter(levels, (s * scale, s * scale, 0), mode="reflect", truncate=5) for s in (30, 150, 300)]
    retinex = np.log10(levels) - np.log10(surrounds).mean(0)
    if tone == "restore":
        return (2700 * retinex * np.log10(1 + 2 * levels / levels.sum(2, keepdims=True)) + 128).clip(0, 255)
    mean, deviation = retinex.mean((0, 1)), retinex.std((0, 1))
    return (255 * (retinex - (mean - 2.5 * deviation)) / (5 * deviation)).clip(0, 255)


def enhanced(image, tone):
    return Enhancer(tone)(torch.from_numpy(image).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0).numpy() * 255


@pytest.mark.parametrize("tone", TONES)
@pytest.mark.parametrize("size", [(320, 180), (97, 211), (24, 31)])
def test_is_within_38_db_of_exact_gaussians(scene, tone, size):
    image = resized(scene, size).copy()
    image[: size[1] // 3, : size[0] // 4] = 0  # a hard edge at the border is the worst case
    assert psnr(enhanced(image, tone), exact(image, tone)) > 38


@pytest.mark.parametrize("tone", TONES)
@pytest.mark.parametrize(("level", "shape"), [(0, (40, 60)), (255, (40, 60)), (90, (1, 1))])
def test_a_flat_image_comes_out_mid_grey(tone, level, shape):
    image = np.full((*shape, 3), level, np.uint8)
    assert np.abs(enhanced(image, tone) - 128).max() < 1.5
    assert np.abs(Enhancement(tone)(image) - 128.0).max() < 3


@pytest.mark.parametrize("tone", TONES)
def test_a_batch_equals_its_images_one_by_one(tone):
    images = torch.rand(3, 3, 40, 50)
    torch.testing.assert_close(
        Enhancer(tone)(images), torch.cat([Enhancer(tone)(x[None]) for x in images]), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime", "torch"])
def test_the_published_picture_of_an_ordinary_scene_is_the_papers(scene, backend):
    assert psnr(Enhancement(runtime=Runtime(backend))(scene), exact(scene, "restore")) > 38


@pytest.mark.parametrize("tone", TONES)
def test_a_scene_without_red_gets_no_red_tint(scene, tone):
    image = scene.copy()
    image[..., 0] = np.random.default_rng(0).integers(0, 3, image.shape[:2])
    picture = Enhancement(tone)(image).astype(int)
    assert np.quantile(picture[..., 0] - picture[..., 1:].max(2), 0.999) < 6


@pytest.mark.parametrize("tone", TONES)
@pytest.mark.parametrize("colour", [(8, 10, 12), (20, 110, 120)])
def test_the_noise_of_a_flat_scene_is_not_amplified(tone, colour):
    image = np.random.default_rng(0).normal(colour, 2, (360, 640, 3)).clip(0).round().astype(np.uint8)
    assert Enhancement(tone)(image).std((0, 1)).max() < 1.25 * 2


def test_something_crossing_the_view_does_not_make_the_rest_flicker(scene):
    crossed = scene.copy()
    crossed[:, :100] = 5

    def jump(elapsed):
        enhance = Enhancement("normalize")
        return np.abs(enhance(scene)[:, 400:].astype(int) - enhance(crossed, elapsed)[:, 400:]).mean()

    assert jump(1 / 30) < jump(np.inf) * 0.7


def test_a_flickering_exposure_gives_a_steady_picture(scene):
    enhance = Enhancement()
    assert psnr(enhance(scene), enhance((scene * 0.8).round().astype(np.uint8), 1 / 30)) > 40
