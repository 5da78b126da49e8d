"""Bags of every kind, written with rosbags."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from uw_perception.media.bags.types import standard_types
from uw_perception.media.images import encode

TYPES = standard_types().types


def header(stamp):
    return TYPES["std_msgs/msg/Header"](TYPES["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), "camera")


def compressed(stamp, data, kind="jpeg"):
    data = data if isinstance(data, bytes) else encode(data)
    return TYPES["sensor_msgs/msg/CompressedImage"](header(stamp), kind, np.frombuffer(data, np.uint8))


def packet(transport, stamp, data):
    values = np.frombuffer(data, np.uint8)
    if transport == "ffmpeg":
        return TYPES["ffmpeg_image_transport_msgs/msg/FFMPEGPacket"](
            header(stamp), 0, 0, "some_encoder", 0, 0, False, values
        )
    if transport == "foxglove":
        return TYPES["foxglove_msgs/msg/CompressedVideo"](header(stamp).stamp, "camera", values, "h264")
    return compressed(stamp, data, "h264")


def write_ros2(path, entries, storage="MCAP", compression=None):
    """From (topic, record time, message)."""
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, recorded, message in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=standard_types())
            writer.write(connections[topic], recorded, standard_types().serialize_cdr(message, message.__msgtype__))
    return path


def write_ros1(path, entries, compression=None):
    """From entries of CompressedImage on one topic."""
    store, name = get_typestore(Stores.ROS1_NOETIC), "sensor_msgs/msg/CompressedImage"
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 50_000
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection(entries[0][0], name, typestore=store)
        for _, recorded, message in entries:
            head = store.types["std_msgs/msg/Header"](0, message.header.stamp, "camera")
            writer.write(connection, recorded, store.serialize_ros1(store.types[name](head, "jpg", message.data), name))
    return path
