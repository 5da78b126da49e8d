"""Underwater image enhancement and object detection for ROS 2."""

__version__ = "0.2.0"
