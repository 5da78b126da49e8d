"""The perception node. An argument that is left out never overrides the parameter file."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from uw_perception.errors import UserError
from uw_perception.models.metadata import read_info

ARGUMENTS = {
    "namespace": "The node's namespace.",
    "image": "The camera's topic, without a transport's suffix.",
    "image_transport": "raw, compressed, ffmpeg or foxglove.",
    "detector": "yolo_dafs or ucf_detr.",
    "weights": "A model file. Without 'detector', it also chooses the detector.",
    "params_file": "A parameter file, such as a copy of config/perception.yaml.",
    "use_sim_time": "true or false.",
    "respawn": "true starts the node again if it ends.",
}


def _truth(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise UserError(f"{name} must be true or false, not '{text}'")
    return text.lower() == "true"


def _node(context: LaunchContext) -> list[Node]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS if context.launch_configurations[name]}
    values: dict[str, object] = {name: given[name] for name in ("image_transport", "detector") if name in given}
    if "use_sim_time" in given:
        values["use_sim_time"] = _truth("use_sim_time", given["use_sim_time"])
    if "weights" in given:
        weights = Path(given["weights"]).expanduser().absolute()
        detector = values.setdefault("detector", read_info(weights).detector)
        values[f"{detector}.weights"] = ParameterValue(str(weights), value_type=str)
    files = [Path(given["params_file"]).expanduser()] if "params_file" in given else []
    if files and not files[0].is_file():  # launch would only warn, and run with the defaults
        raise UserError(f"no parameter file at {files[0]}")
    return [
        Node(
            package="uw_perception",
            executable="perception_node",
            name="uw_perception",
            namespace=given.get("namespace", ""),
            parameters=[*files, *[values] * bool(values)],
            remappings=[("image", given["image"])] if "image" in given else [],
            respawn=_truth("respawn", given.get("respawn", "false")),
            respawn_delay=2.0,
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=_node)])
