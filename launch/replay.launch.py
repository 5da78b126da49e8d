"""Play a bag through the real node and report what the vehicle would have seen. It ends when the bag does."""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.events.process import ProcessExited
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchContext, LaunchDescription

OPTIONS = {
    "topic": "The camera, if the bag has several.",
    "detector": "yolo_dafs or ucf_detr.",
    "weights": "A model file.",
    "rate": "Times the recorded pace.",
    "labels": "A dataset whose images are named by stamp or frame number.",
    "truth_topic": "The Detection2DArray topic of true boxes.",
    "position_topic": "A pose, odometry or NavSatFix topic, for the CSV.",
}


def _ended(event: ProcessExited, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"the replay ended with status {event.returncode}")  # so that launch fails too


def _replay(context: LaunchContext) -> list[ExecuteProcess]:
    given = context.launch_configurations
    options = [f"--{name.replace('_', '-')}={given[name]}" for name in (*OPTIONS, "out") if given[name]]
    program = ExecutableInPackage("uw-perception", "uw_perception")
    command = [program, "replay", "--live", *options, "--", given["bag"]]
    return [ExecuteProcess(cmd=command, output="screen", on_exit=_ended, sigterm_timeout="60")]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag."),
            DeclareLaunchArgument("out", default_value="replay", description="The folder for the results."),
            *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in OPTIONS.items()),
            OpaqueFunction(function=_replay),
        ]
    )
