"""Training batches. Each picture is a function of the seed and its position in the run, so a run resumes exactly."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torch.utils.data import Dataset as TorchDataset

from uw_perception.datasets.dataset import Dataset, Sample
from uw_perception.inference.placement import GREY
from uw_perception.media.exposure import brightened
from uw_perception.media.images import Array, Image, fitted
from uw_perception.media.pictures import read_image
from uw_perception.models.detector import Batch, Targets
from uw_perception.models.enhancer import Enhancer
from uw_perception.training.colour import recolour
from uw_perception.training.layout import arrange
from uw_perception.training.recipe import Augmentation, Recipe


class Pixels(NamedTuple):
    """A batch as it leaves the loader."""

    images: Tensor  # B×H×W×3 uint8
    objects: Targets
    crowds: Targets
    retinex: list[int]  # the images to replace by their enhanced copies

    def to(self, device: torch.device) -> Batch:
        images = self.images.to(device, non_blocking=True).permute(0, 3, 1, 2).float().div_(255)
        if self.retinex:
            images[self.retinex] = Enhancer()(images[self.retinex])
        return Batch(images, self.objects.to(device), self.crowds.to(device))


class Batches(TorchDataset[Pixels]):
    """Indexed by how many pictures the run has seen. Each process gets its share of the batch that starts there."""

    def __init__(self, dataset: Dataset, recipe: Recipe, cache_bytes: float, rank: int = 0, world: int = 1) -> None:
        self._samples, self._recipe, self._rank, self._world = dataset.samples, recipe, rank, world
        self._rarity = np.maximum(list(dataset.counts().values()), 1) ** -0.75
        self._cache: dict[object, Image] = {}
        self._room = cache_bytes
        self._batch, self._settings = recipe.stage(finishing=False)

    def stream(self, seen: int, finishing: bool, workers: int, pin: bool) -> Iterator[Pixels]:
        self._batch, self._settings = self._recipe.stage(finishing)
        starts = range(seen, 2**62, self._batch)
        return iter(
            DataLoader(self, None, sampler=starts, num_workers=workers, pin_memory=pin, generator=torch.Generator())
        )

    def __getitem__(self, start: int) -> Pixels:
        settings, canvas = self._settings, np.array(self._settings.canvas)
        if settings.sides:
            canvas[:] = np.random.default_rng([self._recipe.seed, 1, start]).choice(settings.sides)
        positions = range(start + self._rank, start + self._batch, self._world)
        images, boxes, labels, crowds, retinex = zip(
            *(self.picture(p, settings, canvas) for p in positions), strict=True
        )
        owners = np.repeat(np.arange(len(images)), [len(part) for part in labels])
        columns = (np.concatenate(boxes).astype(np.float32), np.concatenate(labels), owners)
        crowd = np.concatenate(crowds)
        objects, regions = (Targets(*(torch.from_numpy(c[which]) for c in columns)) for which in (~crowd, crowd))
        return Pixels(torch.from_numpy(np.stack(images)), objects, regions, np.flatnonzero(retinex).tolist())

    def picture(self, position: int, settings: Augmentation, canvas: Array) -> tuple[Image, Array, Array, Array, bool]:
        seed, count = self._recipe.seed, len(self._samples)
        rng = np.random.default_rng([seed, 2, position])
        chosen = [_order(seed, position // count, count)[position % count]]
        if settings.layout != "crop" and rng.random() < settings.mosaic:
            others = math.prod(settings.grid) - 1 if settings.layout == "patches" else 3
            chosen = rng.permutation([*chosen, *rng.integers(count, size=others)]).tolist()
        samples = [self._samples[index] for index in chosen]
        tiles = arrange(samples, settings, canvas, self._recipe.preprocessing.size, self._rarity, rng)

        image = np.full((canvas[1], canvas[0], 3), 0 if settings.layout == "crop" else GREY, np.uint8)
        for tile in tiles:
            tile.draw(self._read(tile.sample), image)
            left, top, right, bottom = tile.window
            if settings.layout != "mosaic" and right > left and bottom > top:
                image[top:bottom, left:right] = recolour(image[top:bottom, left:right], settings, rng)
        if settings.layout == "mosaic":
            image = recolour(image, settings, rng)
        boxes, labels, crowd = (np.concatenate(part) for part in zip(*(tile.boxes() for tile in tiles), strict=True))
        for axis, probability in enumerate((settings.flip, settings.flip_vertical)):
            if rng.random() < probability:
                image = cv2.flip(image, 1 - axis)  # type: ignore[assignment]
                boxes[:, [axis, axis + 2]] = canvas[axis] - boxes[:, [axis + 2, axis]]
        return image, boxes, labels, crowd, rng.random() < settings.retinex

    def _read(self, sample: Sample) -> Image:
        image = self._cache.get(sample.path)
        if image is None:
            # A crop may enlarge a part of the image, so it keeps more of the detail.
            side = self._recipe.preprocessing.size * (2 if self._recipe.augmentation.layout == "crop" else 1)
            image = read_image(sample.path, fitted(sample.size, min(side, max(sample.size))))
            if self._recipe.preprocessing.brighten:
                image = brightened(image)
            if image.nbytes <= self._room:
                self._cache[sample.path] = image
                self._room -= image.nbytes
        return image


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> Array:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)
