# The shipped UCF-DETR. Give it the trained YOLO-DAFS backbone with --from yolo_dafs.
extends: yolo_dafs_compact
architecture: ucf_detr_compact
dense_supervision: true
teacher: yolo_dafs
class_weight: 1.5
epochs: 12
batch: 6
optimizer: {lr: 0.0009, hold: 0.25, backbone_lr: 0}
# Its decoder does not carry over from small pictures to whole frames, so its mosaics have a frame's size.
augmentation: {canvas: [640, 384], grid: [3, 2], scale: [0.65, 1.2], water: 0.3, recolour: 0.06, retinex: 0}
finish: {batch: 6, augmentation: {retinex: 0}}
