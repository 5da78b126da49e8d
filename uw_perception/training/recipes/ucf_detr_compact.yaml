# The shipped UCF-DETR. Give it the trained YOLO-DAFS backbone with --from yolo_dafs.
extends: yolo_dafs_compact
architecture: ucf_detr_compact
dense_supervision: true
epochs: 16
batch: 12
optimizer: {lr: 0.002, backbone_lr: 0, clip: 5}
augmentation: {retinex: 0}
finish: {share: 0.6, batch: 4}
