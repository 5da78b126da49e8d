# YOLO-DAFS as its paper trains it. Where the paper is silent, YOLO11's defaults.
architecture: yolo_dafs_paper
epochs: 100
batch: 16
validations: 100
optimizer:
  name: sgd
  lr: 0.01
  momentum: 0.937
  weight_decay: 0.0005
  clip: 10
  summed_batch: 64
  warmup_steps: 100
  warmup_epochs: 3
  warmup_bias_lr: 0.1
  warmup_momentum: 0.8
  hold: 0
  final_lr: 0.01
  by_epoch: true
  ema: 0.9999
  ema_warmup: 2000
augmentation:
  layout: mosaic
  canvas: [640, 640]
  mosaic: 1
  scale: [0.5, 1.5]
  hsv: [0.015, 0.7, 0.4]
finish:
  share: 0.1
  augmentation: {mosaic: 0}
