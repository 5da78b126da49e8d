"""The lifecycle node."""

from __future__ import annotations

import gc
import importlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from vision_msgs.msg import LabelInfo, VisionInfo

from uw_perception.errors import explain
from uw_perception.inference.pipeline import Pipeline
from uw_perception.models.architectures import DETECTORS
from uw_perception.process import release_free_memory
from uw_perception.ros import messages
from uw_perception.ros.camera import Camera
from uw_perception.ros.declaration import declare
from uw_perception.ros.health import WARN
from uw_perception.ros.models import Models, View
from uw_perception.ros.parameters import Parameters, with_values
from uw_perception.ros.workers import Workers

NAME = "uw_perception"
T = TypeVar("T")


class PerceptionNode(LifecycleNode):
    def __init__(self, die: Callable[[BaseException], None]) -> None:
        """``die`` ends the process, from any thread."""
        super().__init__(NAME)
        self._die, self._wake = die, threading.Condition()
        self.settings, self._camera_settings = declare(self)
        self._pipeline: Pipeline | None = None
        self._models: Models | None = None
        self._workers: Workers | None = None
        self._cameras: list[Camera] = []
        self._prepared_for: set[View] | None = None
        self._switches = 0

        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        prefixes = ["", *(f"{name}/" for name in self.settings.cameras)]
        self._label_info = [self.create_publisher(LabelInfo, f"{prefix}label_info", latched) for prefix in prefixes]
        self._vision_info = [self.create_publisher(VisionInfo, f"{prefix}vision_info", latched) for prefix in prefixes]
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.add_on_set_parameters_callback(self._set_parameters)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(1.0, self._diagnose, clock=steady)
        self.create_timer(1.0, self._prepare_others, clock=steady)
        self.create_timer(0.1, self._follow_cameras, clock=steady)
        self._survive_invalid_transitions()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("configure", self._configure, undo=self._cleanup)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("activate", self._activate, undo=self._deactivate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("deactivate", self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("clean up", self._cleanup)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition("shut down", self._cleanup)

    def _transition(
        self, name: str, work: Callable[[], None], undo: Callable[[], None] | None = None
    ) -> TransitionCallbackReturn:
        try:
            work()
        except Exception as error:  # rclpy would swallow it without a word
            self.get_logger().error(f"Cannot {name}: {explain(error)}")
            if undo:
                undo()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _survive_invalid_transitions(self) -> None:
        """rclpy lets a request such as 'activate' while active raise out of the executor, unanswered."""
        service = self._service_change_state
        change_state = service.callback

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError as error:
                self.get_logger().error(f"Cannot make transition {request.transition.id}: {explain(error)}")
                return response

        service.callback = guarded

    def _configure(self) -> None:
        settings = self.settings
        if settings.image_transport in ("ffmpeg", "foxglove"):
            importlib.import_module("av")
        for name, own in self._camera_settings.items():
            self._cameras.append(Camera(self, name, own, settings, self._wake))
        self._models = Models(settings.runtime, self._views, self.get_logger().warning)
        pipeline = self._models.keep(self._models.load(settings.detector, settings.weights(settings.detector)))
        settings.policy.labels_for(pipeline)
        self._adopt(pipeline, settings)

    def _activate(self) -> None:
        for camera in self._cameras:
            camera.open()
        self._workers = Workers(self._cameras, self._wake, self._current, self._reload, self._die)
        self.get_logger().info(f"Active, on {', '.join(camera.images.topic for camera in self._cameras)}")

    def _deactivate(self) -> None:
        if self._workers:
            self._workers.stop()
            self._workers = None
        for camera in self._cameras:
            camera.close()

    def _cleanup(self) -> None:
        self._deactivate()
        if self._models:
            self._models.close()
        for camera in self._cameras:
            camera.destroy()
        self._cameras, self._pipeline, self._models, self._prepared_for = [], None, None, None
        gc.collect()
        release_free_memory()

    def _set_parameters(self, changes: Sequence[Parameter]) -> SetParametersResult:
        """Load and run whatever the request needs, and only then change anything."""
        values = {change.name: change.value for change in changes}
        try:
            settings = with_values(self.settings, values)
            pipeline = self._pipeline
            named = [
                d for d in DETECTORS if f"{d}.weights" in values or (d == settings.detector != self.settings.detector)
            ]
            if self._models and named:
                loaded = self._while_receiving(self._models.load_all({d: settings.weights(d) for d in named}))
                pipeline = loaded[settings.detector][1] if settings.detector in loaded else pipeline
            if pipeline:
                settings.policy.labels_for(pipeline)
        except Exception as error:
            self.get_logger().warning(f"Refused to set {', '.join(values)}: {explain(error)}")
            return SetParametersResult(successful=False, reason=explain(error))
        if self._models and named:
            for entry in loaded.values():
                self._models.keep(entry)
        self._adopt(pipeline, settings)
        if named:
            release_free_memory()
        return SetParametersResult(successful=True)

    def _while_receiving(self, work: Future[T]) -> T:
        """Wait inside a callback. It holds the executor, so frames and diagnostics must be kept going from here."""
        reported = time.monotonic()
        while wait([work], 0.003).not_done:
            for camera in self._cameras:
                camera.images.poll()
            if time.monotonic() - reported > 1:
                reported = time.monotonic()
                self._diagnose()
        return work.result()

    def _adopt(self, pipeline: Pipeline | None, settings: Parameters) -> None:
        with self._wake:
            switched = pipeline is not self._pipeline
            retuned = settings.score_threshold != self.settings.score_threshold
            self._pipeline, self.settings = pipeline, settings
            self._wake.notify_all()
        if pipeline and switched:
            self._switches += 1
            self.get_logger().info(f"Detecting with {pipeline.description}, from {pipeline.path}")
        if pipeline and (switched or retuned):
            head = Header(stamp=self.get_clock().now().to_msg())
            for labels, vision in zip(self._label_info, self._vision_info, strict=True):
                labels.publish(messages.label_info(head, pipeline, settings.policy.threshold_for(pipeline)))
                vision.publish(messages.vision_info(head, pipeline, self._switches))

    def _current(self) -> tuple[Pipeline, Parameters]:
        assert self._pipeline is not None
        return self._pipeline, self.settings

    def _reload(self) -> None:
        """Replace a back end that failed, unless a switch already has."""
        failed, settings = self._current()
        assert self._models is not None
        loaded = self._models.load(settings.detector, settings.weights(settings.detector), afresh=True)
        with self._wake:
            if self._pipeline is failed:
                self._adopt(self._models.keep(loaded), self.settings)

    def _views(self) -> set[View]:
        return {camera.view for camera in self._cameras if camera.view}

    def _follow_cameras(self) -> None:
        for camera in self._cameras if self._workers else ():
            camera.images.follow_publishers()

    def _prepare_others(self) -> None:
        """Keep the other detector ready for the cameras' present sizes."""
        others = {name: self.settings.weights(name) for name in DETECTORS if name != self.settings.detector}
        views = self._views()
        if self._models and self.settings.preload and views != self._prepared_for:
            self._models.prepare(others)
            self._prepared_for = views

    def _diagnose(self) -> None:
        name, pipeline = self.get_fully_qualified_name().lstrip("/"), self._pipeline
        model = {}
        if pipeline:
            backend = pipeline.backend
            model = {"detector": pipeline.info.detector, "model": str(pipeline.path), "backend": backend.name}
            model |= {"device": backend.device, "precision": backend.precision}
        if self._workers:
            reports = {f"{name}: {camera.name or 'camera'}": camera.diagnose() for camera in self._cameras}
        else:
            reports = {name: (WARN, "Inactive" if pipeline else "Unconfigured", {})}
        statuses = [
            DiagnosticStatus(
                level=bytes([level]),
                name=title,
                message=text,
                hardware_id=name,
                values=[KeyValue(key=key, value=value) for key, value in (values | model).items()],
            )
            for title, (level, text, values) in reports.items()
        ]
        self._diagnostics.publish(
            DiagnosticArray(header=Header(stamp=self.get_clock().now().to_msg()), status=statuses)
        )
