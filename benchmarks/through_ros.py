"""Our node against a minimal one around Ultralytics, and the time a switch takes. Usage: through_ros.py SOURCE..."""

from __future__ import annotations

import statistics
import sys
import threading
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from common import cpu_seconds, frames, megabytes
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from uw_perception.media.messages import Stamp
from uw_perception.process import keep_large_buffers
from uw_perception.ros import messages
from uw_perception.ros.harness import NodeProcess, Player, client_node, stay_on_this_machine

PROGRAMS = {"ours": ("-m", "uw_perception.ros"), "peer": (str(Path(__file__).with_name("peer_node.py")),)}
_stamps = count()


def stamped(message: Any) -> Any:
    message.header = messages.header(Stamp(next(_stamps) * 10**8, "camera"))
    return message


def set_detector(service: Any, name: str) -> float:
    """Seconds until the switch is confirmed."""
    started = time.perf_counter()
    reply = service.call(SetParameters.Request(parameters=[Parameter("detector", value=name).to_parameter_msg()]))
    assert reply.results[0].successful, reply.results[0].reason
    return time.perf_counter() - started


def switch_at_10_hz(client: Any, player: Player, images: list[Any]) -> None:
    service, done = client.create_client(SetParameters, "uw_perception/set_parameters"), threading.Event()
    service.wait_for_service()

    def publish() -> None:
        while not done.wait(0.1):
            player.publisher.publish(stamped(images[0]))

    camera = threading.Thread(target=publish)
    camera.start()
    seconds = []
    for name in ("ucf_detr", "yolo_dafs") * 10:
        time.sleep(0.33)
        seconds.append(set_detector(service, name))
    done.set()
    camera.join()
    gaps = np.diff([player.answers.get()[0] for _ in range(player.answers.qsize())])
    print(f"20 switches at 10 Hz: the slowest took {max(seconds):.3f} s; the longest gap was {gaps.max():.3f} s")


def main() -> None:
    keep_large_buffers()
    stay_on_this_machine()
    images = [
        messages.raw_image(messages.header(Stamp(0, "")), image) for image in frames(list(map(Path, sys.argv[1:])))
    ]
    with ExitStack() as stack:
        players, clients, starts = {}, {}, {name: [] for name in PROGRAMS}
        for name, program in PROGRAMS.items():
            for _ in range(2):  # the first start fills the caches
                own, started = stack.enter_context(ExitStack()), time.perf_counter()
                node = own.enter_context(closing(NodeProcess(f"/{name}", {}, program=program)))
                # On loopback, Fast DDS takes up to 3 s to find a process that starts after the client has.
                while "fastrtps_port" not in Path(f"/proc/{node.process.pid}/maps").read_text():
                    time.sleep(0.01)
                clients[name] = own.enter_context(client_node(f"/{name}"))
                players[name] = Player(clients[name], node, "raw")
                players[name].ask(stamped(images[0]), 0.2)
                starts[name].append(time.perf_counter() - started)
                time.sleep(10 if name == "ours" else 0)  # it prepares the other detector
                if len(starts[name]) == 1:
                    own.close()

        latencies: dict[str, list[float]] = {name: [] for name in players}
        cpu = dict.fromkeys(players, 0.0)
        for _ in range(5):
            for name, player in players.items():
                before = cpu_seconds(player.node.process.pid)
                for index in range(30):
                    latencies[name].append(player.ask(stamped(images[index % len(images)]))[0])
                    time.sleep(0.03)
                cpu[name] += cpu_seconds(player.node.process.pid) - before
        for name, player in players.items():
            print(
                f"{name}: {statistics.median(latencies[name]):.1f} ms from publishing to detections, "
                f"{cpu[name] / len(latencies[name]) * 1e3:.1f} ms of CPU a frame, "
                f"{megabytes(player.node.process.pid):.0f} MB, {starts[name][1]:.2f} s to the first detections "
                f"({starts[name][0]:.2f} s the first time)"
            )
        print(f"ratio: {statistics.median(latencies['peer']) / statistics.median(latencies['ours']):.2f}x")
        switch_at_10_hz(clients["ours"], players["ours"], images)


if __name__ == "__main__":
    main()
