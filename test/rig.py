"""The real node as a process, and a client for it. Nothing of ROS is mocked."""

import itertools
import os
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from uw_perception.media.messages import Stamp
from uw_perception.ros import messages
from uw_perception.ros.harness import NodeProcess, client_node

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
_numbers = itertools.count(1)


def next_header(frame_id="camera"):
    return messages.header(Stamp(next(_numbers) * 10**8, frame_id))


def as_ros(raw):
    fields = {**vars(raw), "data": messages.byte_array(raw.data.tobytes())}
    return Image(header=next_header(), **fields)


class Rig(ExitStack):
    def __init__(self, parameters=None, *arguments):
        super().__init__()
        self.namespace = f"/test_{os.getpid()}_{next(_numbers)}"
        parameters = {"preload": False, **(parameters or {})}
        self.node = self.enter_context(closing(NodeProcess(self.namespace, parameters, *arguments)))
        self.client = self.enter_context(client_node(self.namespace))
        self.heard, self._services = defaultdict(list), {}
        self.listen("/diagnostics", DiagnosticArray)

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline and self.node.process.poll() is None, self.node.log
            time.sleep(0.005)
        return value

    def listen(self, topic, kind=Detection2DArray, qos=200):
        if topic not in self.heard:
            self.client.create_subscription(kind, topic, self.heard[topic].append, qos)
        return self.heard[topic]

    def camera(self, topic="image", kind=Image, qos=100):
        publisher = self.client.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def ask(self, camera, frame, topic="detections", kind=Detection2DArray):
        """Publish a message or an RGB image until ``topic`` answers it."""
        message = frame if hasattr(frame, "header") else messages.raw_image(next_header(), frame)
        heard, sent = self.listen(topic, kind), [-10.0]
        before = len(heard)

        def answer():
            found = [reply for reply in heard[before:] if reply.header == message.header]
            if not found and time.monotonic() - sent[0] > 1.5:
                sent[0] = time.monotonic()
                camera.publish(message)
            return found

        return self.until(answer)[0]

    def status(self, condition=lambda status, values: True):
        """The next diagnostic of this node that meets the condition, with its values."""
        heard = self.heard["/diagnostics"]
        before = len(heard)

        def found():
            own = [s for array in heard[before:] for s in array.status if s.name.startswith(self.namespace[1:] + "/")]
            pairs = [(s, {pair.key: pair.value for pair in s.values}) for s in own]
            return [pair for pair in pairs if condition(*pair)]

        return self.until(found)[0]

    def call(self, kind, name, **fields):
        if name not in self._services:
            self._services[name] = self.client.create_client(kind, f"uw_perception/{name}")
            self.status()  # by now both directions are matched
        self.until(self._services[name].service_is_ready)
        future = self._services[name].call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def set(self, **values):
        changes = [Parameter(name.replace("__", "."), value=value).to_parameter_msg() for name, value in values.items()]
        return self.call(SetParametersAtomically, "set_parameters_atomically", parameters=changes).result

    def transition(self, number):
        request = ChangeState.Request()
        request.transition.id = number
        return self.call(ChangeState, "change_state", transition=request.transition).success

    def megabytes(self):
        return int(Path(f"/proc/{self.node.process.pid}/statm").read_text().split()[1]) * 4096 / 1e6
