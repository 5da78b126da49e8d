"""Bringing the node up and spinning it."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from uw_perception.ros.node import PerceptionNode


class _ToRosLog(logging.Handler):
    def __init__(self, node: PerceptionNode) -> None:
        super().__init__(logging.WARNING)
        self._node = node

    def emit(self, record: logging.LogRecord) -> None:
        self._node.get_logger().warning(record.getMessage())


def run(die: Callable[[BaseException], None], at_exit: Callable[[Callable[[], object]], None]) -> None:
    """Spin until ROS shuts down. Returns at once if the node cannot start, having logged why."""
    home = os.environ.get("ROS_HOME") or os.path.expanduser("~/.ros")
    try:
        os.makedirs(logs := os.environ.get("ROS_LOG_DIR") or os.path.join(home, "log"), exist_ok=True)
        tempfile.TemporaryFile(dir=logs).close()
        arguments = sys.argv
    except OSError:  # a read-only home: rcl would refuse to start
        arguments = [*sys.argv, "--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    executor, node = SingleThreadedExecutor(), PerceptionNode(die)
    logging.getLogger("uw_perception").addHandler(_ToRosLog(node))

    def leave_graph() -> None:
        """Tell the peers now. Otherwise they take this node for alive for another 20 s."""
        executor.shutdown(timeout_sec=0.2)
        node.destroy_node()
        rclpy.shutdown()

    at_exit(leave_graph)
    for transition in (node.trigger_configure, node.trigger_activate) if node.settings.autostart else ():
        if transition() != TransitionCallbackReturn.SUCCESS:
            return
    executor.add_node(node)
    executor.spin()
