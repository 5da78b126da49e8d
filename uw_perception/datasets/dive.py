"""A short dive that the package draws itself, with its true boxes: for the demo, the probes and the tests.

It is a cartoon. No score on it says anything about real water.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from uw_perception.media.boxes import areas
from uw_perception.media.images import Array, Image
from uw_perception.media.pictures import RgbPicture
from uw_perception.media.sources import Frame, Source

CLASSES = ("holothurian", "echinus", "scallop", "starfish")
FLOOR = (2200, 1300)  # the seabed, in its own pixels
VIEW = 960  # how many of them the camera sees across
SPRITE = 160


@dataclass(frozen=True)
class Truth:
    boxes: Array
    labels: Array
    animals: Array  # each keeps its number through the dive


class Dive(Source):
    def __init__(self, count: int = 90, size: tuple[int, int] = (1280, 720), seed: int = 0, animals: int = 44) -> None:
        super().__init__("dive", count, rate=15.0)
        self.size = size
        rng = np.random.default_rng(seed)
        floor = _seabed(rng)
        places = [(x, y) for x in range(120, FLOOR[0] - 200, 185) for y in range(120, FLOOR[1] - 200, 185)]
        boxes = [
            _put(floor, _ANIMALS[number % 4], np.add(places[place], rng.integers(-35, 35, 2)), rng)
            for number, place in enumerate(rng.permutation(len(places))[:animals])
        ]
        self._floor, self._boxes = floor.clip(0, 255).astype(np.uint8), np.reshape(boxes, (-1, 4))
        depth = np.linspace(0.5, 0.8, size[1], dtype=np.float32)[:, None, None]  # the top of the frame is farther
        light = depth ** np.array([2.2, 0.8, 1.0], np.float32)
        self._light = np.repeat(light, size[0], 1)
        self._haze = np.repeat((1 - light) * np.array([38, 132, 108], np.float32), size[0], 1)

    def frame(self, index: int) -> tuple[Image, Truth]:
        time = index / self.rate
        centre = np.array(
            [1100 - 480 * math.cos(0.45 * time), 650 + 170 * math.sin(0.9 * time) + 14 * math.sin(7 * time)]
        )
        zoom = max(self.size) / VIEW * (1 + 0.08 * math.sin(0.7 * time))
        shift = np.divide(self.size, 2) - centre * zoom
        matrix = np.array([[zoom, 0, shift[0]], [0, zoom, shift[1]]])
        seen = cv2.warpAffine(self._floor, matrix, self.size, borderMode=cv2.BORDER_REFLECT)
        image = (seen * self._light + self._haze).astype(np.uint8)
        whole = self._boxes * zoom + np.tile(shift, 2)
        boxes = whole.clip(0, self.size * 2).astype(np.float32)
        numbers = np.flatnonzero(areas(boxes) > 0.4 * areas(whole))
        return image, Truth(boxes[numbers], numbers % 4, numbers)

    def __iter__(self) -> Iterator[Frame]:
        for index in range(self.count or 0):
            yield Frame(self.name, index, round(index * 1e9 / self.rate), RgbPicture(self.frame(index)[0]))


def _noise(rng: Generator, size: tuple[int, int], grain: float) -> Array:
    coarse = rng.standard_normal((int(size[1] / grain) + 2, int(size[0] / grain) + 2), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)[..., None]


def _seabed(rng: Generator) -> Array:
    relief = sum(
        _noise(rng, FLOOR, grain) * weight for grain, weight in ((260, 0.09), (60, 0.04), (11, 0.04), (3, 0.05))
    )
    return (1 + relief) * np.array([168, 160, 135], np.float32)


def _put(floor: Array, draw: Callable[[Array, Generator], int], corner: Array, rng: Generator) -> Array:
    """Draw an animal with its shadow, turned and scaled at random, and return its box."""
    sprite = np.zeros((SPRITE, SPRITE, 4), np.uint8)
    side = round(draw(sprite, rng) * rng.uniform(0.8, 1.15))
    turn = cv2.getRotationMatrix2D((SPRITE / 2, SPRITE / 2), rng.uniform(0, 360), side / SPRITE)
    layer = cv2.warpAffine(cv2.GaussianBlur(sprite, (0, 0), 1.1), turn, (SPRITE, SPRITE)).astype(np.float32)
    cover = layer[..., 3:] / 255
    shadow = np.roll(cv2.GaussianBlur(cover, (0, 0), 4), (4, 2), (0, 1))[..., None]
    patch = floor[corner[1] : corner[1] + SPRITE, corner[0] : corner[0] + SPRITE]
    patch[:] = patch * (1 - 0.6 * shadow) * (1 - cover) + layer[..., :3] * (1 + 0.07 * _noise(rng, (SPRITE, SPRITE), 3))
    x, y, width, height = cv2.boundingRect((cover > 0.25).astype(np.uint8))
    return np.array([x, y, x + width, y + height]) + np.tile(corner, 2)


def _polar(angles: Array | float, radii: Array | float, centre: tuple[float, float] = (80, 80)) -> Array:
    return (np.column_stack([np.cos(angles) * radii, np.sin(angles) * radii]) + centre).round().astype(np.int32)


def _sea_cucumber(sprite: Array, rng: Generator) -> int:
    along = np.linspace(-1, 1, 60)
    spine = np.column_stack([80 + 58 * along, 80 + rng.uniform(-16, 16) * (along**2 - 0.4)])
    girth = 19 * (1 - 0.45 * along**4)
    for width, colour in ((1, (62, 52, 34)), (0.65, (84, 70, 44))):
        for point, radius in zip(spine.astype(int).tolist(), girth, strict=True):
            cv2.circle(sprite, point, int(radius * width), (*colour, 255), cv2.FILLED)
    for index in range(2, 60, 6):
        for across in (-0.95, -0.35, 0.35, 0.95):
            base = spine[index] + (rng.uniform(-4, 4), across * girth[index])
            tip = base + np.array([rng.uniform(-2, 2), across * 7])
            cv2.circle(sprite, base.astype(int).tolist(), 4, (48, 40, 26, 255), cv2.FILLED)
            cv2.line(sprite, base.astype(int).tolist(), tip.astype(int).tolist(), (176, 166, 124, 255), 2)
    return 125


def _urchin(sprite: Array, rng: Generator) -> int:
    for tip in _polar(rng.uniform(0, 2 * math.pi, 130), rng.uniform(48, 76, 130)).tolist():
        cv2.line(sprite, (80, 80), tip, (14, 10, 18, 255), 2)
    cv2.circle(sprite, (80, 80), 40, (8, 6, 12, 255), cv2.FILLED)
    return 90


def _scallop(sprite: Array, rng: Generator) -> int:
    angles = np.linspace(-0.25, math.pi + 0.25, 23)
    rim, hinge = _polar(angles, 62, (80, 74)), (80, 22)
    cv2.fillPoly(
        sprite, [np.vstack([rim, [(56, 34), (54, 20), (106, 20), (104, 34)]]).astype(np.int32)], (226, 212, 186, 255)
    )
    for tip in rim[1::2].tolist():
        cv2.line(sprite, hinge, tip, (150, 122, 100, 255), 2)
    cv2.polylines(sprite, [rim], False, (250, 244, 226, 255), 4)
    return 82


def _starfish(sprite: Array, rng: Generator) -> int:
    angles = np.arange(10) * math.pi / 5 + rng.uniform(-0.07, 0.07, 10)
    cv2.fillPoly(sprite, [_polar(angles, np.tile([74, 36], 5))], (40, 84, 150, 255))
    for point in _polar(rng.choice(angles[::2], 22) + rng.normal(0, 0.15, 22), rng.uniform(0, 38, 22)).tolist():
        cv2.circle(sprite, point, int(rng.integers(3, 7)), (240, 110, 40, 255), cv2.FILLED)
    return 92


_ANIMALS = (_sea_cucumber, _urchin, _scallop, _starfish)
