# UCF-DETR as its authors trained it.
architecture: ucf_detr_paper
preprocessing: {stretch: true}
pretrained_backbone: true
epochs: 12
batch: 8
validations: 12
optimizer:
  name: adamw
  lr: 0.0001
  backbone_lr: 0.1
  weight_decay: 0.0001
  decay_biases: true
  clip: 0.1
  warmup_steps: 2000
  hold: 1
  ema: 0.9999
  ema_warmup: 2000
augmentation:
  layout: crop
  sides: [480, 512, 544, 576, 608, 640, 640, 640, 672, 704, 736, 768, 800]
  photometric: 0.5
  zoom_out: 0.5
  iou_crop: 0.8
finish:
  share: 0.083333  # the twelfth epoch
  augmentation: {canvas: [640, 640], sides: [], photometric: 0, zoom_out: 0, iou_crop: 0}
