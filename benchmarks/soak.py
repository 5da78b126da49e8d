"""Two 1080p cameras at 30 Hz, with switches, bad frames and camera restarts. Usage: soak.py MINUTES SOURCE..."""

from __future__ import annotations

import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from common import frames, megabytes
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from sensor_msgs.msg import Image
from through_ros import set_detector
from vision_msgs.msg import Detection2DArray

from uw_perception.media.messages import Stamp, stamp_of
from uw_perception.process import keep_large_buffers
from uw_perception.ros import messages
from uw_perception.ros.harness import NodeProcess, client_node, stay_on_this_machine

CAMERAS, DETECTORS = ("front", "down"), ("yolo_dafs", "ucf_detr")
SWITCH_SECONDS, RESTART_FRAMES, BAD_FRAMES = 20, 30 * 150, 211
SETTLED = 3  # minutes


def run_camera(client: Any, name: str, images: list[Any], done: threading.Event, sent: Counter[str]) -> None:
    publisher, due = client.create_publisher(Image, f"{name}/image", 2), time.monotonic()
    while not done.wait(max(due - time.monotonic(), 0)):
        due = max(due + 1 / 30, time.monotonic() - 1 / 30)
        sent[name] += 1
        message = (
            images[sent[name] % len(images)] if sent[name] % BAD_FRAMES else Image(width=9, height=9, encoding="rgb8")
        )
        message.header = messages.header(Stamp(time.monotonic_ns(), name))
        publisher.publish(message)
        if name == CAMERAS[0] and not sent[name] % RESTART_FRAMES:
            client.destroy_publisher(publisher)
            time.sleep(4)
            publisher = client.create_publisher(Image, f"{name}/image", 2)


def main() -> None:
    keep_large_buffers()
    stay_on_this_machine()
    minutes, pictures = float(sys.argv[1]), frames(list(map(Path, sys.argv[2:])))
    ages, inference, memory = defaultdict(list), defaultdict(list), []
    sent, heard, reports, done, detector = Counter[str](), Counter[str](), {}, threading.Event(), DETECTORS[0]

    def on_detections(message: Any) -> None:
        heard[message.header.frame_id] += 1
        ages[detector].append((time.monotonic_ns() - stamp_of(message).nanoseconds) / 1e6)

    def on_diagnostics(message: Any) -> None:
        for status in message.status:
            reports[status.name.rpartition(" ")[2]] = values = {pair.key: pair.value for pair in status.values}
            if "inference_ms" in values:
                inference[values["detector"]].append(float(values["inference_ms"]))

    with closing(NodeProcess("/soak", {"cameras": CAMERAS})) as node, client_node("/soak") as client:
        client.create_subscription(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
        service, threads = client.create_client(SetParameters, "uw_perception/set_parameters"), []
        service.wait_for_service()
        for name in CAMERAS:
            client.create_subscription(Detection2DArray, f"{name}/detections", on_detections, 100)
        time.sleep(5)
        for name in CAMERAS:
            images = [messages.raw_image(messages.header(Stamp(0, "")), picture) for picture in pictures]
            threads.append(threading.Thread(target=run_camera, args=(client, name, images, done, sent), daemon=True))
            threads[-1].start()
        for turn in range(1, round(minutes * 60 / SWITCH_SECONDS) + 1):
            time.sleep(SWITCH_SECONDS)
            node.check()
            set_detector(service, DETECTORS[turn % 2])
            detector = DETECTORS[turn % 2]
            memory.append(megabytes(node.process.pid))
        done.set()
        time.sleep(7)

    first = min(SETTLED * 60 // SWITCH_SECONDS, len(memory)) - 1
    before, after = np.mean(memory[max(first - 2, 0) : first + 1]), np.mean(memory[-3:])
    print(f"memory: {before:.0f} MB at {SETTLED} minutes, {after:.0f} MB at the end ({after / before - 1:+.1%})")
    for name, own in ages.items():
        p50, p99 = np.percentile(own, [50, 99])
        print(f"{name}: inference {np.median(inference[name]):.1f} ms; age {p50:.1f} ms median, {p99:.1f} at 99%")
    for name in CAMERAS:
        counts = {key[7:]: int(value) for key, value in reports[name].items() if key.startswith("frames_")}
        missing = 2 * counts["received"] - sum(counts.values())
        print(f"{name}: sent {sent[name]}, {counts}, {missing} not accounted for, {heard[name]} answers heard")


if __name__ == "__main__":
    main()
