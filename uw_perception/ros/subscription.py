"""A camera's image subscription, with its reliability matched to whoever publishes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from uw_perception.media.messages import TRANSPORTS
from uw_perception.ros.messages import message_type

# Video must lose no packet, and a CompressedImage may be one. Of raw frames only the newest is wanted.
_DEPTHS = {"raw": 2, "compressed": 30, "ffmpeg": 100, "foxglove": 100}


class ImageSubscription:
    def __init__(
        self, node: Node, base: str, transport: str, reliability: str, callback: Callable[[Any], None]
    ) -> None:
        """``base`` is the image topic after remapping, to which the transport's suffix is added."""
        self._node, self._transport, self._reliability, self._callback = node, transport, reliability, callback
        self.topic = base if transport == "raw" or base.endswith(f"/{transport}") else f"{base}/{transport}"
        self._type = message_type(TRANSPORTS[transport])
        self._subscription: Any = None
        self._reliable = reliability != "best_effort"

    def open(self) -> None:
        policy = ReliabilityPolicy.RELIABLE if self._reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=_DEPTHS[self._transport], reliability=policy)
        self._subscription = self._node.create_subscription(self._type, self.topic, self._callback, qos)

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def poll(self) -> None:
        """Deliver the messages that wait, for when the executor is busy with something else."""
        while self._subscription is not None:
            with self._subscription.handle:
                taken = self._subscription.handle.take_message(self._type, False)
            if taken is None:
                return
            self._callback(taken[0])

    def follow_publishers(self) -> None:
        """Large frames arrive whole only if both ends are reliable, but a best-effort camera serves no such reader."""
        publishers = [p for p in self._publishers() if p.topic_type == TRANSPORTS[self._transport]]
        reliable = all(map(_is_reliable, publishers))
        if self._reliability == "auto" and self._subscription is not None and publishers and reliable != self._reliable:
            self._reliable = reliable
            self.close()
            self.open()

    def why_silent(self) -> str:
        """Everything that the graph says about why no frame comes."""
        wanted, publishers = TRANSPORTS[self._transport], self._publishers()
        listed = [
            f"{p.node_name} ({p.topic_type}, {'reliable' if _is_reliable(p) else 'best effort'})" for p in publishers
        ]
        own = self._node.get_publisher_names_and_types_by_node(self._node.get_name(), self._node.get_namespace())
        others = [
            f"{name} ({transport})"
            for name, types in self._node.get_topic_names_and_types()
            for transport, kind in TRANSPORTS.items()
            if kind in types and name not in dict(own) and self._node.count_publishers(name)
        ]
        text = f"No frames on {self.topic} ({wanted}). Its publishers: {', '.join(listed) or 'none'}. "
        text += f"Image topics that exist: {', '.join(others) or 'none'}."
        fitting = [p for p in publishers if p.topic_type == wanted]
        if any(_is_reliable(p) or not self._reliable for p in fitting):
            return text + (
                " A publisher matches. If it is sending, the usual causes are large best-effort frames being lost"
                " (make it reliable, or compress), or shared memory across containers (run them with --ipc=host)."
            )
        return text + (" Set input_reliability to auto." if fitting else " Remap image, or set image_transport.")

    def _publishers(self) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(self.topic))


def _is_reliable(publisher: Any) -> bool:
    return bool(publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE)
