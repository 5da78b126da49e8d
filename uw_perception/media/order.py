"""The order of frames saved as files."""

from __future__ import annotations

import re


def natural_key(name: object) -> list[str | int]:
    """Sort 'frame2' before 'frame10'."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(name)))]
