"""Writing a ROS 2 bag."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer

from uw_perception.media.bags.types import standard_types
from uw_perception.media.images import Array
from uw_perception.media.messages import Stamp

DETECTIONS = "vision_msgs/msg/Detection2DArray"


class BagWriter:
    """An MCAP bag in a new folder."""

    def __init__(self, path: Path) -> None:
        self._store = standard_types()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)  # Humble cannot read version 9
        self._writer.open()
        self._connections: dict[str, Connection] = {}
        origin = self.make("geometry_msgs/msg/Point", 0.0, 0.0, 0.0)
        pose = self.make(
            "geometry_msgs/msg/Pose", origin, self.make("geometry_msgs/msg/Quaternion", 0.0, 0.0, 0.0, 1.0)
        )
        self._no_pose = self.make("geometry_msgs/msg/PoseWithCovariance", pose, np.zeros(36))

    def make(self, name: str, *fields: Any) -> Any:
        return self._store.types[name](*fields)

    def header(self, stamp: Stamp) -> Any:
        time = self.make("builtin_interfaces/msg/Time", *divmod(stamp.nanoseconds, 10**9))
        return self.make("std_msgs/msg/Header", time, stamp.frame_id)

    def write(self, topic: str, recorded: int, message: Any) -> None:
        name = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, name, typestore=self._store)
        self._writer.write(self._connections[topic], recorded, self._store.serialize_cdr(message, name))

    def compressed_image(self, stamp: Stamp, kind: str, data: bytes) -> Any:
        return self.make("sensor_msgs/msg/CompressedImage", self.header(stamp), kind, np.frombuffer(data, np.uint8))

    def detections(
        self, stamp: Stamp, boxes: Array, names: Sequence[str], scores: Iterable[float], ids: Sequence[str]
    ) -> Any:
        header, items = self.header(stamp), []
        for (x0, y0, x1, y1), name, score, track in zip(boxes.tolist(), names, scores, ids, strict=True):
            centre = self.make(
                "vision_msgs/msg/Pose2D", self.make("vision_msgs/msg/Point2D", (x0 + x1) / 2, (y0 + y1) / 2), 0.0
            )
            box = self.make("vision_msgs/msg/BoundingBox2D", centre, x1 - x0, y1 - y0)
            hypothesis = self.make("vision_msgs/msg/ObjectHypothesis", name, float(score))
            result = self.make("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis, self._no_pose)
            items.append(self.make("vision_msgs/msg/Detection2D", header, [result], box, track))
        return self.make(DETECTIONS, header, items)

    def label_info(self, stamp: Stamp, classes: Sequence[str], threshold: float) -> Any:
        entries = [self.make("vision_msgs/msg/VisionClass", *entry) for entry in enumerate(classes)]
        return self.make("vision_msgs/msg/LabelInfo", self.header(stamp), entries, threshold)

    def close(self) -> None:
        self._writer.close()
