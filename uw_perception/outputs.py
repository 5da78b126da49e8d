"""Output folders and tables."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path

from uw_perception.errors import UserError


def claim(folder: Path, names: Iterable[str], *, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Make way for the files ``names``. Nothing else in the folder is touched, and never one of the ``inputs``."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, not a folder")
    taken = [folder / name for name in names if (folder / name).exists()]
    used = {place for path in inputs if path and taken for place in (path.resolve(), *path.resolve().parents)}
    for path in taken:
        if path.resolve() in used:
            raise UserError(f"{path} is an input of this command: choose another --out")
    if taken and not overwrite:
        raise UserError(f"{taken[0]} exists already: choose another --out, or add --overwrite")
    for path in taken:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    folder.mkdir(parents=True, exist_ok=True)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def seconds(nanoseconds: int) -> str:
    """A stamp with all its digits, which a float would lose."""
    return f"{'-' * (nanoseconds < 0)}{abs(nanoseconds) // 10**9}.{abs(nanoseconds) % 10**9:09d}"
