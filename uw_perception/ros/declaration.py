"""Declaring the parameters to ROS, and reading what the node was started with."""

from __future__ import annotations

from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from uw_perception.errors import UserError
from uw_perception.ros.parameters import CameraParameters, Parameters, specs, with_values
from uw_perception.settings import nearest

T = TypeVar("T")
_ROS_OWN = ("qos_overrides.", "start_type_description_service")


def declare(node: Node) -> tuple[Parameters, dict[str, CameraParameters]]:
    """Return the node's parameters and each camera's. One unnamed camera has the name ''."""
    parameters, shared = _declare(node, Parameters()), _declare(node, CameraParameters())
    cameras = {name: _declare(node, shared, name.replace("/", ".") + ".") for name in parameters.cameras}
    declared = node.get_parameters_by_prefix("")
    for name in node._parameter_overrides:  # rclpy has no public list of these, and ignores a misspelt one
        if name not in declared and not name.startswith(_ROS_OWN):
            node.get_logger().warning(f"Ignoring the unknown parameter '{name}': {nearest(name, declared)}")
    return parameters, cameras or {"": shared}


def _declare(node: Node, section: T, prefix: str = "") -> T:
    values: dict[str, Any] = {}
    for spec in specs(section, prefix).values():
        # The types are checked here, since ROS would refuse 1 for 1.0.
        descriptor = ParameterDescriptor(
            description=spec.description,
            additional_constraints=spec.allowed,
            read_only=not spec.live,
            dynamic_typing=True,
        )
        if spec.range and not spec.items:
            kind = type(spec.default)
            ends = {"from_value": kind(spec.range[0]), "to_value": kind(spec.range[1])}
            if kind is float:
                descriptor.floating_point_range = [FloatingPointRange(**ends)]
            else:
                descriptor.integer_range = [IntegerRange(**ends)]
        default = list(spec.default) if spec.items else spec.default
        value = node.declare_parameter(spec.name, default, descriptor).value
        if value is not None:
            values[spec.name] = value
    try:
        return with_values(section, values, prefix)
    except UserError as error:
        raise UserError(f"bad parameter: {error}") from None
