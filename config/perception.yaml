# Every parameter at its default. Copy this file, keep what you change, and pass it as params_file:=FILE.
# ROS cannot read an empty list, so those are commented out.
/**:
  ros__parameters:
    # The detector in use.
    detector: "yolo_dafs"
    # YOLO-DAFS's model file; empty for the shipped one.
    yolo_dafs.weights: ""
    # UCF-DETR's model file; empty for the shipped one.
    ucf_detr.weights: ""
    # The score that a detection must exceed; negative for the model's own.
    score_threshold: -1.0
    # The classes to report; empty for all.
    # classes: []
    # Give each detection the id of its track.
    tracking: true
    # The most frames a second to answer for each camera; 0 for no limit.
    max_rate: 0.0
    # The look of image_enhanced. It never changes a detector's input.
    enhancer.tone: "restore"
    # Of the compressed image topics.
    jpeg_quality: 80
    # The runtime; auto is the fastest installed.
    backend: "auto"
    # auto, cpu, cuda or cuda:N; auto takes a GPU if torch can use one.
    device: "auto"
    # The arithmetic; auto is the fastest that keeps the accuracy.
    precision: "auto"
    # Threads for inference on the CPU; 0 for every core.
    threads: 0
    # Each name prefixes one camera's topics; empty for one without a prefix.
    # cameras: []
    # The form in which frames arrive.
    image_transport: "raw"
    # Of the image subscription; auto follows the camera.
    input_reliability: "auto"
    # Prepare the other detector in the background, so that a switch is immediate.
    preload: true
    # Configure and activate at start; false leaves it to a lifecycle manager.
    autostart: true

    # With `cameras: [front, down]`, `front.rotation` is one camera's, and these are the defaults of all.
    # Clockwise degrees that make the picture upright. Boxes stay in the source's pixels.
    rotation: 0
    # x0, y0, x1, y1 of each region, as shares of the frame. A box half inside one is dropped.
    # ignore_regions: []
    # The bits that a 16-bit camera uses; 0 for an estimate that only rises.
    bit_depth: 0
    # Whether bearings use P; auto says yes if the topic's name has 'rect' as a word.
    rectified: "auto"
    # The water's, about 1.34, for a flat port calibrated in air; otherwise 1.
    refractive_index: 1.0
