# The shipped YOLO-DAFS, from random weights.
architecture: yolo_dafs_compact
preprocessing: {brighten: true}
epochs: 64
batch: 16
class_weight: 2.5
optimizer: {lr: 0.003, hold: 0.15, weight_decay: 0.03, ema: 0.999}
augmentation:
  layout: patches
  canvas: [288, 288]
  mosaic: 0.85
  scale: [0.6, 1.2]
  focus: 0.7
  water: 0.35
  recolour: 0.08
  blur: 0.03
  retinex: 0.04
finish:
  share: 0.25
  batch: 8
  augmentation: {canvas: [640, 384], mosaic: 0, scale: [0.9, 1.15], focus: 0, water: 0.2, recolour: 0.04, retinex: 0.02}
