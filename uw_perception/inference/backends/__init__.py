"""The runtimes that execute a program. Each is imported only when it is chosen."""

from __future__ import annotations

from typing import Protocol

from uw_perception.media.images import Array

SHAPES_KEPT = 6  # compiled at once; enough for several cameras


class Backend(Protocol):
    name: str
    device: str
    precision: str

    def run(self, *inputs: Array) -> list[Array]:
        """Run the program. Its outputs are valid until the next call."""
