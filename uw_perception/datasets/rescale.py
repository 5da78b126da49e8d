"""Labels that were drawn on another size of their image."""

from __future__ import annotations

from pathlib import Path

from uw_perception.datasets.dataset import Problems
from uw_perception.media.images import Array


def to_image_pixels(
    rows: Array, stated: tuple[float, float], size: tuple[int, int], path: Path, problems: Problems
) -> bool:
    """Scale rows in place from the size that their file states. False if the image must be left out."""
    width, height = size
    if min(stated) <= 0 or stated == (width, height):
        return True
    where = f"{path} ({width}×{height}, labelled as {stated[0]:g}×{stated[1]:g})"
    if stated == (height, width):
        # Either the tool ignored the EXIF rotation, or only wrote the size wrongly. Nothing says which.
        problems.add("images labelled at another rotation, left out", where)
        return False
    problems.add("images labelled at another size, boxes scaled", where)
    x, y = width / stated[0], height / stated[1]
    rows *= (x, y, x, y, 1, 1, x * y)
    return True
