"""Each of the node's outputs, by size, encoding and number of detections. Usage: outputs.py SOURCE"""

from __future__ import annotations

import queue
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from common import frames
from sensor_msgs.msg import CompressedImage, Image
from through_ros import stamped

from uw_perception.media.messages import Stamp
from uw_perception.process import keep_large_buffers
from uw_perception.ros import messages
from uw_perception.ros.harness import NodeProcess, Player, client_node, stay_on_this_machine

SIZES = ((640, 480), (1920, 1080), (3840, 2160))
PICTURES = {
    "image_annotated": Image,
    "image_annotated/compressed": CompressedImage,
    "image_enhanced": Image,
    "image_enhanced/compressed": CompressedImage,
}


def encoded(image: Any, encoding: str) -> Any:
    head = messages.header(Stamp(0, ""))
    if encoding == "jpeg":
        return messages.jpeg_image(head, image, 90)
    if encoding == "rgb8":
        return messages.raw_image(head, image)
    mosaic = image[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = image[::2, ::2, 0], image[1::2, 1::2, 2]
    height, width = mosaic.shape
    return Image(height=height, width=width, encoding=encoding, step=width, data=messages.byte_array(mosaic.data))


def picture_ms(client: Any, player: Player, message: Any, topic: str) -> float:
    arrivals: queue.Queue[float] = queue.Queue()
    subscription = client.create_subscription(PICTURES[topic], topic, lambda _: arrivals.put(time.perf_counter()), 1)
    time.sleep(0.3)
    times = []
    for _ in range(7):
        sent = time.perf_counter()
        player.ask(stamped(message))
        times.append((arrivals.get(timeout=60) - sent) * 1e3)
    client.destroy_subscription(subscription)
    return statistics.median(times)


def main() -> None:
    keep_large_buffers()
    stay_on_this_machine()
    print("ms from publishing to: detections (none), detections (300),", ", ".join(PICTURES))
    for encoding in ("rgb8", "bayer_rggb8", "jpeg"):
        transport, table = "compressed" if encoding == "jpeg" else "raw", {size: [] for size in SIZES}
        for threshold in (1.0, 0.0):
            parameters = {"image_transport": transport, "score_threshold": threshold, "preload": False}
            with closing(NodeProcess("/bench", parameters)) as node, client_node("/bench") as client:
                player = Player(client, node, transport)
                for size, row in table.items():
                    message = encoded(frames([Path(sys.argv[1])], size)[0], encoding)
                    row.insert(
                        int(not threshold), statistics.median(player.ask(stamped(message))[0] for _ in range(15))
                    )
                    row += [picture_ms(client, player, message, topic) for topic in PICTURES if threshold]
        for size, row in table.items():
            print(f"| {size[0]}×{size[1]} {encoding} |", " | ".join(f"{ms:.0f}" for ms in row), "|", flush=True)


if __name__ == "__main__":
    main()
