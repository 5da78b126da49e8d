"""Frames in, detections out: the pipeline, its back ends, export and tracking."""
