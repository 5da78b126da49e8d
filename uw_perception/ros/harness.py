"""A private node in a process of its own, and a client that plays frames to it over DDS."""

from __future__ import annotations

import contextlib
import os
import queue
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from vision_msgs.msg import Detection2DArray

from uw_perception.errors import UserError
from uw_perception.media.messages import TRANSPORTS
from uw_perception.ros.messages import message_type

START_SECONDS = 180  # a paper-size model with a cold cache, on a small computer


def stay_on_this_machine() -> None:
    """Keep this process and its children away from any real vehicle."""
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_DOMAIN_ID"] = str(
        random.choice([n for n in range(60, 100) if str(n) != os.environ.get("ROS_DOMAIN_ID")])
    )


@contextlib.contextmanager
def client_node(namespace: str) -> Iterator[Node]:
    """A node that spins in a thread of its own."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node, executor = Node("player", namespace=namespace, context=context), SingleThreadedExecutor(context=context)
    executor.add_node(node)
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            with contextlib.suppress(rclpy.executors.InvalidHandle):
                executor.spin_once(timeout_sec=0.1)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        context.shutdown()


class NodeProcess:
    def __init__(
        self,
        namespace: str,
        parameters: Mapping[str, Any],
        *arguments: str,
        program: Sequence[str] = ("-m", "uw_perception.ros"),
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        file, self._log = Path(self._folder.name, "parameters.yaml"), Path(self._folder.name, "log")
        given = {name: list(v) if isinstance(v, tuple) else v for name, v in parameters.items() if v not in (None, ())}
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": {"use_sim_time": False, **given}}}))
        command = [
            sys.executable,
            *program,
            "--ros-args",
            "-r",
            f"__ns:={namespace}",
            "--params-file",
            str(file),
        ]
        with self._log.open("w") as log:
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            self.process = subprocess.Popen([*command, *arguments], stdout=log, stderr=log, env=environment)

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def check(self) -> None:
        if self.process.poll() is not None:
            last = self.log.strip().rpartition("\n")[2].rpartition("]: ")[2]
            raise UserError(f"the node ended with status {self.process.returncode}: {last}")

    def close(self) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self._folder.cleanup()


class Player:
    """Publishes to a node, and queues its answers with the time of their arrival."""

    def __init__(self, client: Node, node: NodeProcess, transport: str) -> None:
        self.node = node
        self.answers: queue.Queue[tuple[float, Detection2DArray]] = queue.Queue()
        topic = "image" if transport == "raw" else f"image/{transport}"
        self.publisher = client.create_publisher(message_type(TRANSPORTS[transport]), topic, QoSProfile(depth=10))
        client.create_subscription(
            Detection2DArray, "detections", lambda m: self.answers.put((time.perf_counter(), m)), 1000
        )
        deadline = time.monotonic() + START_SECONDS
        while not (self.publisher.get_subscription_count() and client.count_publishers("detections")):
            node.check()
            if time.monotonic() > deadline:
                raise UserError("the node did not appear on DDS: does a firewall block the loopback interface?")
            time.sleep(0.02)

    def ask(self, message: Any, patience: float = 2.0) -> tuple[float, Detection2DArray]:
        """Publish a still frame until it is answered. Returns the milliseconds that took, and the answer."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            sent = time.perf_counter()
            self.publisher.publish(message)
            with contextlib.suppress(queue.Empty):
                while True:
                    arrived, answer = self.answers.get(timeout=patience)
                    if answer.header == message.header:
                        return (arrived - sent) * 1e3, answer
            self.node.check()
        raise UserError("the node stopped answering")


@contextlib.contextmanager
def private_node(parameters: Mapping[str, Any]) -> Iterator[Player]:
    stay_on_this_machine()
    namespace = f"/private_{os.getpid()}"
    with (
        contextlib.closing(NodeProcess(namespace, {"preload": False, **parameters})) as node,
        client_node(namespace) as client,
    ):
        yield Player(client, node, parameters.get("image_transport", "raw"))
