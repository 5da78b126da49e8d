"""The node's models: one of each detector, loaded and run before it is ever used."""

from __future__ import annotations

from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from uw_perception.errors import explain
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.runtime import Runtime
from uw_perception.models.metadata import find_weights

View = tuple[tuple[int, int], int]  # a camera's size and rotation
Version = tuple[Path, int, int]  # a file, when it was written, and its length
USUAL_VIEW: View = ((1920, 1080), 0)


class Models:
    def __init__(self, runtime: Runtime, views: Callable[[], Collection[View]], warn: Callable[[str], None]) -> None:
        self._runtime, self._views, self._warn = runtime, views, warn
        self._kept: dict[str, tuple[Version, Pipeline]] = {}
        self._background = ThreadPoolExecutor(1, "prepare")
        self._preparing: Future[None] | None = None

    def load(self, detector: str, weights: str, *, afresh: bool = False) -> tuple[Version, Pipeline]:
        """A pipeline that has just run at each camera's size. Nothing is kept until :meth:`keep`."""
        path = find_weights(detector, weights)
        version = (path.resolve(), path.stat().st_mtime_ns, path.stat().st_size)
        kept = self._kept.get(detector)
        pipeline = (
            kept[1] if kept and kept[0] == version and not afresh else Pipeline.load(detector, path, self._runtime)
        )
        for view in self._views() or [USUAL_VIEW]:
            pipeline.warm_up(*view)
        return version, pipeline

    def keep(self, loaded: tuple[Version, Pipeline]) -> Pipeline:
        self._kept[loaded[1].info.detector] = loaded
        return loaded[1]

    def load_all(self, weights: dict[str, str]) -> Future[dict[str, tuple[Version, Pipeline]]]:
        """Load each detector's file in the background, after whatever is being prepared there."""
        return self._background.submit(lambda: {name: self.load(name, file) for name, file in weights.items()})

    def prepare(self, weights: dict[str, str]) -> None:
        """Load these detectors in the background and keep them."""

        def work() -> None:
            for detector, file in weights.items():
                try:
                    self.keep(self.load(detector, file))
                except Exception as error:
                    self._warn(f"A switch to {detector} would fail: {explain(error)}")

        if self._preparing:
            self._preparing.cancel()  # if it has not started, it is out of date
        self._preparing = self._background.submit(work)

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)
