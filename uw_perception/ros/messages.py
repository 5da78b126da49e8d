"""Results as ROS messages. Every number is a Python float: rclpy publishes a NumPy float32 as garbage."""

from __future__ import annotations

import importlib
from array import array
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseArray, PoseWithCovariance, Quaternion
from sensor_msgs.msg import CompressedImage
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import (
    BoundingBox2D,
    Detection2D,
    Detection2DArray,
    LabelInfo,
    ObjectHypothesis,
    ObjectHypothesisWithPose,
    Point2D,
    Pose2D,
    VisionClass,
    VisionInfo,
)

from uw_perception.inference.pipeline import Pipeline
from uw_perception.inference.stream import Result
from uw_perception.media.images import Array, Image, encode
from uw_perception.media.messages import Stamp

_NO_POSE = PoseWithCovariance()  # shared, since making one costs more than the rest of a detection


def message_type(name: str) -> Any:
    package, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(package.replace("/", ".")), kind)


def header(stamp: Stamp) -> Header:
    seconds, nanoseconds = divmod(stamp.nanoseconds, 10**9)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=stamp.frame_id)


def detections(head: Header, result: Result) -> Detection2DArray:
    items = []
    rows = zip(result.shown.boxes.tolist(), result.names, result.shown.scores.tolist(), result.tracks, strict=True)
    for (x0, y0, x1, y1), name, score, track in rows:
        centre = Pose2D(position=Point2D(x=(x0 + x1) / 2, y=(y0 + y1) / 2))
        hypothesis = ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id=name, score=score), pose=_NO_POSE)
        box = BoundingBox2D(center=centre, size_x=x1 - x0, size_y=y1 - y0)
        items.append(Detection2D(header=head, results=[hypothesis], bbox=box, id=track))
    return Detection2DArray(header=head, detections=items)


def bearings(head: Header, quaternions: Array) -> PoseArray:
    poses = [Pose(orientation=Quaternion(x=x, y=y, z=z, w=w)) for x, y, z, w in quaternions.tolist()]
    return PoseArray(header=head, poses=poses)


def byte_array(data: Any) -> array[int]:
    """The one kind of buffer that a message takes without looking at each byte."""
    buffer = array("B")
    buffer.frombytes(data)
    return buffer


def raw_image(head: Header, image: Image) -> ImageMessage:
    height, width = image.shape[:2]
    data = byte_array(image.ravel().data)
    return ImageMessage(header=head, height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def jpeg_image(head: Header, image: Image, quality: int) -> CompressedImage:
    data = byte_array(encode(image, quality=quality))
    return CompressedImage(header=head, format="rgb8; jpeg compressed bgr8", data=data)


def label_info(head: Header, pipeline: Pipeline, threshold: float) -> LabelInfo:
    classes = [VisionClass(class_id=number, class_name=name) for number, name in enumerate(pipeline.info.classes)]
    return LabelInfo(header=head, class_map=classes, threshold=float(threshold))


def vision_info(head: Header, pipeline: Pipeline, version: int) -> VisionInfo:
    method = f"{pipeline.info.detector}: {pipeline.description}"
    return VisionInfo(header=head, method=method, database_location=str(pipeline.path), database_version=version)
