"""YOLO-DAFS: YOLO11n with C3k2-Dual, ADown, C2PSF, SCSA and DyHead-GDC."""
