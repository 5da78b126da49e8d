"""The node's threads: one for inference, one for the pilot's video, and one for each camera's video packets."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from uw_perception.errors import explain
from uw_perception.inference.pipeline import Pipeline
from uw_perception.media.images import BadFrame
from uw_perception.ros.camera import Camera
from uw_perception.ros.health import ERROR
from uw_perception.ros.parameters import Parameters

MAX_FAILURES = 3  # of the back end, in a row


class Workers:
    def __init__(
        self,
        cameras: Sequence[Camera],
        wake: threading.Condition,
        current: Callable[[], tuple[Pipeline, Parameters]],
        reload: Callable[[], None],
        die: Callable[[BaseException], None],
    ) -> None:
        self._turns, self._wake = list(cameras), wake
        self._current, self._reload, self._die = current, reload, die
        self._failures, self._running = 0, True
        steps = {"inference": self._infer, "video": partial(self._make_video, cameras)}
        steps |= {f"decode {camera.name}": partial(self._decode, camera) for camera in cameras}
        self._threads = [threading.Thread(target=self._loop, args=(s,), name=n, daemon=True) for n, s in steps.items()]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        with self._wake:
            self._running = False
            self._wake.notify_all()
        for thread in self._threads:
            thread.join()

    def _loop(self, step: Callable[[], None]) -> None:
        try:
            while self._running:
                step()
        except Exception as error:  # a node without one of its threads would look alive and answer nothing
            self._die(error)

    def _infer(self) -> None:
        """Answer the waiting frame of the camera that has gone longest without a turn."""
        with self._wake:
            (pipeline, parameters), now = self._current(), time.monotonic()
            waiting = [camera for camera in self._turns if camera.inbox.waiting]
            period = 1 / parameters.max_rate if parameters.max_rate else 0
            camera = next((camera for camera in waiting if now >= camera.due + period), None)
            if camera is None or (item := camera.inbox.take()) is None:
                if self._running:
                    self._wake.wait(min([0.25, *(camera.due + period - now for camera in waiting)]))
                return
        self._turns.append(self._turns.pop(self._turns.index(camera)))
        camera.due = max(camera.due + period, now - period / 2)
        try:
            answered = camera.answer(item, pipeline, parameters)
        except Exception as error:
            camera.inbox.count("dropped")
            self._failures += 1
            if self._failures >= MAX_FAILURES:
                raise
            camera.report("back end", ERROR, f"Inference failed, so the model is loaded again: {explain(error)}")
            self._reload()
            return
        self._failures = 0
        if answered:
            with self._wake:
                camera.video.waiting = answered
                self._wake.notify_all()

    def _make_video(self, cameras: Sequence[Camera]) -> None:
        with self._wake:
            self._wake.wait_for(lambda: not self._running or any(camera.video.waiting for camera in cameras))
        for camera in cameras:
            with self._wake:
                frame, camera.video.waiting = camera.video.waiting, None
            try:
                if frame:
                    camera.video.publish(frame)
            except BadFrame:
                pass  # it was whole enough to detect in at a reduced size
            except Exception as error:  # detections matter more than the pictures
                camera.report("video", ERROR, f"Cannot make the pilot's video: {explain(error)}")

    def _decode(self, camera: Camera) -> None:
        with self._wake:
            self._wake.wait_for(lambda: not self._running or camera.inbox.has_packets)
        camera.inbox.decode_packet()
