"""The two things that a back end runs: a detector and the enhancer. Naming one needs no torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from uw_perception.media.images import Array
from uw_perception.models.metadata import ModelInfo
from uw_perception.models.preprocessing import Tone

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class DetectorProgram:
    """Holds the file's bytes, so that what runs stays what was asked for if the file is replaced."""

    inputs: ClassVar[dict[str, dict[int, str]]] = {"image": {1: "height", 2: "width"}}  # with their free axes
    outputs: ClassVar[tuple[str, ...]] = ("boxes", "scores")

    info: ModelInfo
    content: bytes
    name: str

    def identity(self) -> bytes:
        return self.content

    def example(self) -> tuple[Array, ...]:
        return (np.zeros((1, 224, 256, 3), np.uint8),)

    def module(self) -> nn.Module:
        from uw_perception.inference.network import Network
        from uw_perception.models.file import build_model

        return Network(build_model(self.info, self.content, self.name), self.info.preprocessing)


@dataclass(frozen=True)
class EnhancerProgram:
    inputs: ClassVar[dict[str, dict[int, str]]] = {
        "image": {1: "height", 2: "width"},
        "thumbnail": {1: "rows", 2: "columns"},
        "memory": {},
        "controls": {},
    }
    outputs: ClassVar[tuple[str, ...]] = ("enhanced", "settings")

    tone: Tone

    def identity(self) -> bytes:
        return self.tone.encode()

    def example(self) -> tuple[Array, ...]:
        return np.zeros((3, 48, 64), np.uint8), *(np.zeros(shape, np.float32) for shape in ((3, 12, 16), (4, 3), 2))

    def module(self) -> nn.Module:
        from uw_perception.inference.steady import SteadyEnhancer

        return SteadyEnhancer(self.tone).eval()


Program = DetectorProgram | EnhancerProgram
