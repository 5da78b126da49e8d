# For a few hundred labelled frames. Use it with --from, which also decides the architecture.
epochs: 150
dense_supervision: true
optimizer: {lr: 0.002, backbone_lr: 0.5, warmup_steps: 30, ema: 0.99, ema_warmup: 50}
augmentation: {canvas: [288, 288], mosaic: 0.75, scale: [0.5, 1.15], focus: 0.6, water: 0.4, blur: 0.05}
finish:
  share: 0.2
  batch: 8
  augmentation: {canvas: [640, 384], mosaic: 0, scale: [0.85, 1.2], focus: 0}
