"""The runtimes that execute a network. Each is imported only when it is chosen."""

from __future__ import annotations

from typing import Protocol

from uw_perception.media.images import Array, Image


class Backend(Protocol):
    name: str
    device: str
    precision: str

    def run(self, canvas: Image) -> tuple[Array, Array]:
        """Map H×W×3 RGB to N×4 xyxy boxes and N×K scores, valid until the next call."""
