"""UCF-DETR: RT-DETR on a raw and an enhanced stream, joined by CFP and CQI."""
