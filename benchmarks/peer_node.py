"""The least that a node around Ultralytics can be: images in, detections out."""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import rclpy
from common import peer_model
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = peer_model(Path(folder))
    rclpy.init()
    node = rclpy.create_node("peer")
    publisher = node.create_publisher(Detection2DArray, "detections", 10)

    def answer(message: Image) -> None:
        pixels = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
        boxes = model.predict(pixels, verbose=False)[0].boxes
        publisher.publish(Detection2DArray(header=message.header, detections=[Detection2D() for _ in boxes]))

    node.create_subscription(Image, "image", answer, 2)
    with contextlib.suppress(KeyboardInterrupt):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
