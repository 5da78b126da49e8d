"""ByteTrack (Zhang et al., 2022) on the frames' own stamps, with the camera's motion taken out."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from uw_perception.inference.detections import Detections
from uw_perception.media.boxes import iou
from uw_perception.media.images import Array, Image

WEAK_SCORE = 0.1  # a detection between this and the threshold can continue a track, but is not shown
KEEP_SECONDS = 1.5  # a track outlives its last detection by this, and by at least KEEP_FRAMES
KEEP_FRAMES = 3
NOMINAL_INTERVAL = 1 / 15  # for stamps that are zero or repeat
# A constant-velocity Kalman filter, in units of a box's size, so that one covariance serves its four numbers.
MEASUREMENT, DRIFT, ACCELERATION, FIRST_SPEED = 0.06**2, 0.2**2, 1.5**2, 1.5**2

_TRACK = np.dtype(
    [
        ("id", int),
        ("label", int),
        ("box", float, 4),  # centre and size
        ("speed", float, 4),
        ("covariance", float, 3),  # of position, of both, of speed
        ("idle_seconds", float),
        ("idle_frames", int),
    ]
)


class CameraMotion:
    """How far the whole picture moved between two frames, by phase correlation."""

    SIZE = (128, 72)

    def __init__(self) -> None:
        self._window = cv2.createHanningWindow(self.SIZE, cv2.CV_32F)
        self._last: Array | None = None

    def __call__(self, image: Image) -> Array:
        """The shift since the last call, as (x, y) shares of the picture."""
        doubled = cv2.resize(image, (2 * self.SIZE[0], 2 * self.SIZE[1]))
        grey = cv2.resize(cv2.cvtColor(doubled, cv2.COLOR_RGB2GRAY), self.SIZE).astype(np.float32)
        last, self._last = self._last, (grey - grey.mean()) * self._window
        if last is None:
            return np.zeros(2)
        shift, confidence = cv2.phaseCorrelate(last, self._last)
        return np.divide(shift, self.SIZE) if confidence > 0.12 else np.zeros(2)


class Tracker:
    def __init__(self) -> None:
        self._issued = 0
        self.restart()

    def restart(self) -> None:
        """Forget every track. No id is ever used again."""
        self._tracks = np.zeros(0, _TRACK)
        self._stamp: int | None = None
        self._motion = CameraMotion()

    def update(self, found: Detections, threshold: float, stamp: int, view: Image, size: tuple[int, int]) -> Array:
        """Return an id for each detection above ``threshold``. ``view`` is the frame of ``size`` at any scale."""
        if self._stamp is not None and stamp < self._stamp:
            self.restart()
        interval = NOMINAL_INTERVAL if self._stamp in (None, stamp) else (stamp - (self._stamp or 0)) / 1e9
        self._stamp = stamp
        shown = found.scores > threshold
        if not len(self._tracks) and not shown.any():
            self.restart()
            return np.zeros(0, int)
        self._predict(interval, self._motion(view) * size)

        measured = np.hstack([(found.boxes[:, :2] + found.boxes[:, 2:]) / 2, found.boxes[:, 2:] - found.boxes[:, :2]])
        owners, free = np.full(len(found), -1), np.ones(len(self._tracks), bool)
        # Confident detections first, then weak ones, then what is left with wider boxes, for a jolt.
        for eligible, widen, least in ((shown, 1, 0.2), (~shown, 1, 0.4), (shown, 2.2, 0.15)):
            rows, columns = np.flatnonzero(free), np.flatnonzero(eligible & (owners < 0))
            if len(rows) and len(columns):
                overlap = iou(_corners(self._tracks["box"][rows], widen), _corners(measured[columns], widen))
                overlap *= (overlap >= least) & (self._tracks["label"][rows, None] == found.labels[columns])
                row, column = linear_sum_assignment(-overlap)
                good = overlap[row, column] > 0
                owners[columns[column[good]]], free[rows[row[good]]] = rows[row[good]], False
        self._correct(owners[owners >= 0], measured[owners >= 0])

        fresh = shown & (owners < 0)
        born = np.zeros(fresh.sum(), _TRACK)
        born["id"] = self._issued + 1 + np.arange(len(born))
        born["label"], born["box"], born["covariance"] = (
            found.labels[fresh],
            measured[fresh],
            (MEASUREMENT, 0, FIRST_SPEED),
        )
        owners[fresh] = len(self._tracks) + np.arange(len(born))
        self._tracks, self._issued = np.concatenate([self._tracks, born]), self._issued + len(born)
        return self._tracks["id"][owners[shown]]

    def _predict(self, interval: float, shift: Array) -> None:
        tracks = self._tracks
        tracks["idle_seconds"] += interval
        tracks["idle_frames"] += 1
        idle = tracks["idle_seconds"]
        gone = (idle > KEEP_SECONDS) & ((tracks["idle_frames"] > KEEP_FRAMES) | (idle > 4 * KEEP_SECONDS))
        self._tracks = tracks = tracks[~gone]
        tracks["box"][:, :2] += tracks["speed"][:, :2] * interval + shift
        position, both, speed = tracks["covariance"].T
        position += interval * (2 * both + interval * speed + DRIFT)
        both += interval * speed
        speed += interval * ACCELERATION

    def _correct(self, which: Array, measured: Array) -> None:
        tracks = self._tracks[which]
        position, both, speed = tracks["covariance"].T
        gain, speed_gain = position / (position + MEASUREMENT), both / (position + MEASUREMENT)
        error = measured - tracks["box"]
        tracks["box"] += gain[:, None] * error
        tracks["speed"] += speed_gain[:, None] * error
        tracks["covariance"] = np.column_stack([position * (1 - gain), both * (1 - gain), speed - speed_gain * both])
        tracks["idle_seconds"] = tracks["idle_frames"] = 0
        self._tracks[which] = tracks


def _corners(boxes: Array, widen: float) -> Array:
    reach = boxes[:, 2:] * (widen / 2)
    return np.hstack([boxes[:, :2] - reach, boxes[:, :2] + reach])
