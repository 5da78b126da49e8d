from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uw_perception.errors import UserError
from uw_perception.inference.bearings import orientations, rays

DIRECTIONS = np.column_stack([np.random.default_rng(0).uniform(-0.8, 0.8, (40, 2)), np.ones(40)])
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)
LENSES = {
    "plumb_bob": [-0.28, 0.09, 0.002, -0.001, -0.005],
    "rational_polynomial": [0.4, -0.05, 0.001, 0.002, 0.01, 0.7, 0.02, 0.01],
    "equidistant": [-0.03, 0.01, -0.004, 0.001],
}


def camera_info(model="plumb_bob", binning=0, roi=(0, 0, 0, 0), focal=600):
    return SimpleNamespace(
        width=1280,
        height=960,
        k=[focal, 0, 650, 0, focal + 10, 470, 0, 0, 1],
        p=[500, 0, 640, 0, 0, 510, 480, 0, 0, 0, 1, 0],
        d=LENSES.get(model, []),
        distortion_model=model,
        binning_x=binning,
        binning_y=binning,
        roi=SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))),
    )


def project(directions, model):
    """To the whole sensor, with its corner at (0, 0)."""
    x, y = (directions[:, :2] / directions[:, 2:]).T
    r2 = x * x + y * y
    if model == "equidistant":
        theta = np.arctan(np.sqrt(r2))
        scale = theta * np.polyval([*LENSES[model][::-1], 1], theta**2) / np.sqrt(r2)
        x, y = x * scale, y * scale
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = [*LENSES[model], 0, 0, 0][:8]
        scale = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
        x, y = x * scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * scale + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    return np.column_stack([600 * x + 650.5, 610 * y + 470.5])


@pytest.mark.parametrize("model", LENSES)
def test_rays_invert_the_lens_with_binning_roi_and_scaling(model):
    pixels = project(DIRECTIONS, model)
    for points, size, info in (
        (pixels, (1280, 960), camera_info(model)),
        ((pixels - (100, 60)) / 2, (500, 400), camera_info(model, 2, (100, 60, 1000, 800))),
        (pixels / 4, (320, 240), camera_info(model)),
    ):
        np.testing.assert_allclose(rays(points, size, info), DIRECTIONS, atol=1e-5)


def test_a_rectified_image_uses_p():
    pixels = DIRECTIONS[:, :2] / DIRECTIONS[:, 2:] * (500, 510) + (640.5, 480.5)
    np.testing.assert_allclose(rays(pixels, (1280, 960), camera_info(), rectified=True), DIRECTIONS, atol=1e-9)


def test_a_flat_port_obeys_snells_law():
    in_water = rays(project(DIRECTIONS, "plumb_bob"), (1280, 960), camera_info(), refraction=1.34)
    np.testing.assert_allclose(1.34 * np.sin(np.arccos(in_water[:, 2])), np.sin(np.arccos(DIRECTIONS[:, 2])), atol=1e-5)


def test_each_pose_points_its_x_axis_along_the_ray():
    np.testing.assert_allclose(Rotation.from_quat(orientations(DIRECTIONS)).apply([1, 0, 0]), DIRECTIONS, atol=1e-9)


@pytest.mark.parametrize(
    ("info", "size", "cause"),
    [
        (camera_info(focal=0), (1280, 960), "not calibrated"),
        (camera_info("omni"), (1280, 960), "omni"),
        (camera_info(), (1280, 720), "1280×960"),
    ],
)
def test_no_bearings_without_a_usable_calibration(info, size, cause):
    with pytest.raises(UserError, match=cause):
        rays(np.zeros((0, 2)), size, info)
