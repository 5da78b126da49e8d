"""How a frame becomes a network's input, which is RGB in [0, 1]."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from uw_perception.settings import bounded

Tone = Literal["restore", "normalize"]


@dataclass(frozen=True)
class Preprocessing:
    size: int = bounded(640, 64, 4096)  # the long side
    stretch: bool = False  # to a square, in place of keeping the proportions on a grey background
    brighten: bool = False  # an underexposed frame is raised to an ordinary level first
    enhance: Tone | None = None  # the network sees the enhanced image only
