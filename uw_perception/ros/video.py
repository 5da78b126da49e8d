"""A camera's pictures for the pilot. They are made in a thread of their own, and only while someone watches."""

from __future__ import annotations

import math
from dataclasses import dataclass

from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CompressedImage
from sensor_msgs.msg import Image as ImageMessage

from uw_perception.inference.enhancement import Enhancement
from uw_perception.inference.stream import Result
from uw_perception.media.drawing import annotated
from uw_perception.media.images import Image
from uw_perception.media.pictures import Picture
from uw_perception.ros import messages
from uw_perception.ros.inbox import Arrival
from uw_perception.ros.parameters import Parameters


@dataclass(frozen=True)
class Answered:
    arrival: Arrival
    picture: Picture
    result: Result
    parameters: Parameters


class _Topic:
    """An image topic and its JPEG twin."""

    def __init__(self, node: Node, name: str) -> None:
        # Reliable, which serves both kinds of viewer. With a history of one, a stalled viewer loses frames.
        qos, name = QoSProfile(depth=1), node.resolve_topic_name(name)
        self.publishers = (
            node.create_publisher(ImageMessage, name, qos),
            node.create_publisher(CompressedImage, f"{name}/compressed", qos),
        )

    @property
    def watched(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self.publishers)

    def publish(self, image: Image, frame: Answered) -> None:
        head, (raw, compressed) = messages.header(frame.arrival.stamp), self.publishers
        if compressed.get_subscription_count():
            compressed.publish(messages.jpeg_image(head, image, frame.parameters.jpeg_quality))
        if raw.get_subscription_count():
            raw.publish(messages.raw_image(head, image))


class Video:
    def __init__(self, node: Node, prefix: str) -> None:
        self._enhanced, self._annotated = (
            _Topic(node, f"{prefix}image_enhanced"),
            _Topic(node, f"{prefix}image_annotated"),
        )
        self.publishers = (*self._enhanced.publishers, *self._annotated.publishers)
        self._enhancement: Enhancement | None = None
        self._last = -math.inf
        self.waiting: Answered | None = None

    @property
    def watched(self) -> bool:
        return self._enhanced.watched or self._annotated.watched

    def publish(self, frame: Answered) -> None:
        image, shown = frame.picture.rgb(), frame.result.shown
        if self._annotated.watched:
            self._annotated.publish(annotated(image, shown.boxes, shown.labels, frame.result.captions()), frame)
        if self._enhanced.watched:
            if self._enhancement is None or self._enhancement.tone != frame.parameters.tone:
                self._enhancement, self._last = Enhancement(frame.parameters.tone, frame.parameters.runtime), -math.inf
            elapsed, self._last = abs(frame.arrival.received - self._last), frame.arrival.received
            self._enhanced.publish(self._enhancement(image, elapsed), frame)
