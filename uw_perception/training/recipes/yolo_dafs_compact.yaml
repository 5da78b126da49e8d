# The shipped YOLO-DAFS, from random weights.
architecture: yolo_dafs_compact
epochs: 32
batch: 16
augmentation:
  layout: patches
  canvas: [288, 288]
  mosaic: 0.85
  scale: [0.5, 1.15]
  focus: 0.7
  flip_vertical: 0.2
  water: 0.5
  recolour: 0.12
  blur: 0.05
  retinex: 0.06
finish:
  share: 0.07
  batch: 8
  augmentation: {canvas: [640, 384], mosaic: 0, scale: [0.85, 1.2], focus: 0, flip_vertical: 0, water: 0.3, recolour: 0.06}
