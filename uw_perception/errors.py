"""The package's one error type, and the one line that a user sees."""

from __future__ import annotations

import sys

_ROS_PACKAGES = ("rclpy", "_msgs", "_interfaces")


class UserError(Exception):
    """Something the user can put right. The message is one line that names the cause."""


def explain(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        name = error.name.partition(".")[0]
        if name.endswith(_ROS_PACKAGES):
            fix = f"source ROS 2 and 'sudo apt install ros-$ROS_DISTRO-{name.replace('_', '-')}', or run 'make setup'"
        else:
            fix = (
                f"run '{sys.executable} -m uw_perception.dependencies', or if the library is "
                "in a virtual environment, activate that and build with 'python -m colcon build'"
            )
        return f"{sys.executable} cannot import {name}: {fix}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = " ".join(str(error).split())
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"
