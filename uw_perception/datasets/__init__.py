"""Labelled images: the COCO, YOLO and Pascal VOC readers, and the drawn dive."""
