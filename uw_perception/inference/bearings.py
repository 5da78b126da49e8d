"""The direction of a pixel, from a camera's calibration."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from uw_perception.errors import UserError
from uw_perception.media.images import Array

_PINHOLE, _FISHEYE = ("plumb_bob", "rational_polynomial", ""), ("equidistant", "fisheye")
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)


def rays(points: Array, size: tuple[int, int], info: Any, *, rectified: bool = False, refraction: float = 1.0) -> Array:
    """Unit vectors in the optical frame through N×2 points of an image of ``size``.

    Args:
        points: as boxes are given, with the image's corner at (0, 0).
        info: a sensor_msgs/CameraInfo.
        refraction: the water's index, for a camera calibrated in air behind a flat port.
    """
    matrix = np.array(info.p, float).reshape(3, 4)[:, :3] if rectified else np.array(info.k, float).reshape(3, 3)
    if not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and np.isfinite([*matrix.flat, *info.d]).all()):
        raise UserError(f"the camera is not calibrated: {'P' if rectified else 'K'} of its CameraInfo is zero or NaN")
    # K counts from the centre of the first pixel of the whole sensor.
    sensor = (points * _magnification(size, info) + (info.roi.x_offset, info.roi.y_offset) - 0.5).astype(float)
    if rectified:
        flat = (sensor - matrix[:2, 2]) / matrix.diagonal()[:2]
    else:
        flat = _undistorted(sensor, matrix, np.array(info.d, float), info.distortion_model)
    directions = np.column_stack([flat, np.ones(len(flat))])
    # Snell's law at a port square to the optical axis: the sine of the angle from the axis shrinks by the index.
    across = directions[:, :2] / np.linalg.norm(directions, axis=1, keepdims=True) / refraction
    return np.column_stack([across, np.sqrt(1 - (across**2).sum(1))])


def orientations(directions: Array) -> Array:
    """The shortest rotations that take the x axis to each direction, as x, y, z, w quaternions."""
    x, y, z = directions.T
    halfway = np.column_stack([np.zeros_like(x), -z, y, 1 + x])
    return halfway / np.linalg.norm(halfway, axis=1, keepdims=True)


def _magnification(size: tuple[int, int], info: Any) -> Array:
    """Sensor pixels to an image pixel: the binning, or whatever scaled the stream down evenly."""
    window = np.array([info.roi.width or info.width or size[0], info.roi.height or info.height or size[1]])
    binning = np.maximum([info.binning_x, info.binning_y], 1)
    if (window // binning == size).all():
        return binning
    scale = window / size
    if abs(scale[0] / scale[1] - 1) > 0.01:
        raise UserError(
            f"its CameraInfo describes {window[0]}×{window[1]} pixels, and its images are {size[0]}×{size[1]}"
        )
    return scale


def _undistorted(points: Array, matrix: Array, distortion: Array, model: str) -> Array:
    if model not in _PINHOLE + _FISHEYE:
        raise UserError(f"its distortion model is '{model}', not plumb_bob, rational_polynomial or equidistant")
    if not len(points):
        return points
    padded = np.pad(distortion, (0, 14))[:14]
    if model in _FISHEYE:
        return cv2.fisheye.undistortPoints(points[:, None], matrix, padded[:4])[:, 0]
    # The default five iterations are degrees off at the edge of a wide lens. OpenCV 5 renamed the function.
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
    return undistort(points[:, None], matrix, padded, R=np.eye(3), P=np.eye(3), criteria=_UNTIL)[:, 0]
