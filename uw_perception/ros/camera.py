"""One camera: its topics, and all the state that belongs to its frames."""

from __future__ import annotations

import re
import threading
import time
from typing import Any

from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo
from vision_msgs.msg import Detection2DArray

from uw_perception.errors import UserError
from uw_perception.inference.bearings import orientations, rays
from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.stream import Result, Stream
from uw_perception.media.images import BadFrame
from uw_perception.ros import messages
from uw_perception.ros.health import ERROR, OK, SILENT_SECONDS, WARN, Health
from uw_perception.ros.inbox import Inbox, Item
from uw_perception.ros.models import View
from uw_perception.ros.parameters import CameraParameters, Parameters
from uw_perception.ros.subscription import ImageSubscription
from uw_perception.ros.video import Answered, Video


class Camera:
    def __init__(
        self, node: Node, name: str, own: CameraParameters, parameters: Parameters, wake: threading.Condition
    ) -> None:
        self.name, self._node, self._own = name, node, own
        prefix = f"{name}/" if name else ""
        base = node.resolve_topic_name(f"{prefix}image")
        self.images = ImageSubscription(
            node, base, parameters.image_transport, parameters.input_reliability, self._receive
        )
        self.inbox, self.health = Inbox(wake, own.bit_depth, self._bad_frame), Health()
        self.view: View | None = None
        self.due = 0.0  # when max_rate next allows a frame
        self._stream = Stream(own.ignore_regions)
        self._said_silent = False

        base = base.removesuffix(f"/{parameters.image_transport}") if parameters.image_transport != "raw" else base
        self._info_topic = node.resolve_topic_name(f"{prefix}camera_info")
        if self._info_topic == node.resolve_topic_name(f"{prefix}camera_info", only_expand=True):
            self._info_topic = f"{base.rpartition('/')[0]}/camera_info"  # not remapped, so it lies beside the image
        named_so = re.search(r"(\b|_)rect(ified)?(\b|_)", base) is not None
        self._rectified = own.rectified == "rectified" or (own.rectified == "auto" and named_so)
        self._info: CameraInfo | None = None
        self._info_subscription: Any = None

        self._detections = node.create_publisher(Detection2DArray, f"{prefix}detections", QoSProfile(depth=10))
        self._bearings = node.create_publisher(PoseArray, f"{prefix}bearings", QoSProfile(depth=10))
        self.video = Video(node, prefix)

    def open(self) -> None:
        self.health.restart()
        self.images.open()
        self._info_subscription = self._node.create_subscription(
            CameraInfo, self._info_topic, self._calibrate, qos_profile_sensor_data
        )

    def close(self) -> None:
        self.images.close()
        if self._info_subscription is not None:
            self._node.destroy_subscription(self._info_subscription)
            self._info_subscription = None
        self.inbox.clear()
        self.video.waiting = None

    def destroy(self) -> None:
        for publisher in (self._detections, self._bearings, *self.video.publishers):
            self._node.destroy_publisher(publisher)

    def answer(self, item: Item, pipeline: Pipeline, parameters: Parameters) -> Answered | None:
        """Detect in a frame and publish. Returns it if there is video to make."""
        (arrival, picture), started = item, time.monotonic()
        try:
            prepared = pipeline.prepare(picture, self._own.rotation)
        except BadFrame as error:
            self.inbox.reject(error)
            return None
        result = self._stream.process(pipeline, prepared, arrival.stamp.nanoseconds, parameters.policy)
        head = messages.header(arrival.stamp)
        self._detections.publish(messages.detections(head, result))
        self.inbox.count("answered")
        self.view = (picture.size, self._own.rotation)
        self.health.answered(arrival.received, started, prepared.scaled)
        if self._info is not None:
            self._publish_bearings(head, result, picture.size, self._info)
        return Answered(arrival, picture, result, parameters) if self.video.watched else None

    def report(self, kind: str, level: int, text: str) -> None:
        """Show a problem in the diagnostics, and in the log every few seconds at most."""
        if self.health.trouble(kind, level, text):
            self._node.get_logger().warning(f"{self.images.topic}: {text}")

    def diagnose(self) -> tuple[int, str, dict[str, str]]:
        counts = self.inbox.counts
        findings = self.health.findings(counts)
        silent = self.health.silence > SILENT_SECONDS
        if silent:
            findings.append((ERROR, self.images.why_silent()))
            if not self._said_silent:
                self._node.get_logger().warning(findings[-1][1])
        self._said_silent = silent
        findings.sort(reverse=True)
        calibration = self._info_topic if self._info else f"none on {self._info_topic}, so no bearings"
        values = {"topic": self.images.topic, "camera_info": calibration, **self.health.figures(counts)}
        return findings[0][0] if findings else OK, " ".join(text for _, text in findings) or "OK", values

    def _receive(self, message: Any) -> None:
        self.health.heard()
        self.inbox.put(message)

    def _calibrate(self, message: CameraInfo) -> None:
        self._info = message

    def _bad_frame(self, error: BadFrame) -> None:
        self.report("bad frame", WARN, f"Skipped a bad frame: {error}.")

    def _publish_bearings(self, head: Any, result: Result, size: tuple[int, int], info: CameraInfo) -> None:
        centres = (result.shown.boxes[:, :2] + result.shown.boxes[:, 2:]) / 2
        try:
            directions = rays(centres, size, info, rectified=self._rectified, refraction=self._own.refractive_index)
        except UserError as error:
            self.health.trouble("bearings", WARN, f"No bearings: {error}.")
            return
        if self._bearings.get_subscription_count():
            self._bearings.publish(messages.bearings(head, orientations(directions)))
