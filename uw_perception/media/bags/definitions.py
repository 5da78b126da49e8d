"""The wire format of the messages that neither rosbags nor the ROS wheels bring."""

_HEADER = "std_msgs/Header header"

DEFINITIONS = {
    "vision_msgs/msg/Point2D": ["float64 x", "float64 y"],
    "vision_msgs/msg/Pose2D": ["Point2D position", "float64 theta"],
    "vision_msgs/msg/BoundingBox2D": ["Pose2D center", "float64 size_x", "float64 size_y"],
    "vision_msgs/msg/ObjectHypothesis": ["string class_id", "float64 score"],
    "vision_msgs/msg/ObjectHypothesisWithPose": [
        "ObjectHypothesis hypothesis",
        "geometry_msgs/PoseWithCovariance pose",
    ],
    "vision_msgs/msg/Detection2D": [_HEADER, "ObjectHypothesisWithPose[] results", "BoundingBox2D bbox", "string id"],
    "vision_msgs/msg/Detection2DArray": [_HEADER, "Detection2D[] detections"],
    "vision_msgs/msg/VisionClass": ["uint16 class_id", "string class_name"],
    "vision_msgs/msg/LabelInfo": [_HEADER, "VisionClass[] class_map", "float32 threshold"],
    "vision_msgs/msg/VisionInfo": [_HEADER, "string method", "string database_location", "int32 database_version"],
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": [
        _HEADER,
        "int32 width",
        "int32 height",
        "string encoding",
        "uint64 pts",
        "uint8 flags",
        "bool is_bigendian",
        "uint8[] data",
    ],
    "foxglove_msgs/msg/CompressedVideo": [
        "builtin_interfaces/Time timestamp",
        "string frame_id",
        "uint8[] data",
        "string format",
    ],
}
