"""Exported and compiled graphs on disk. The cache is only ever a speed-up."""

from __future__ import annotations

import hashlib
import logging
import os
from functools import cache
from pathlib import Path

from uw_perception.files import write_bytes

LIMIT = 1 << 30  # bytes; beyond it the entries used longest ago go
_DIGEST = hashlib.sha256().digest_size


def key(*parts: object) -> str:
    """Name an entry by what it is made from, this package's code included."""
    digest = hashlib.sha256(_code())
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:32]


def read(name: str) -> bytes | None:
    """The entry, unless it is missing or damaged."""
    try:
        stored = (_folder() / name).read_bytes()
    except OSError:
        return None
    return stored[_DIGEST:] if hashlib.sha256(stored[_DIGEST:]).digest() == stored[:_DIGEST] else None


def write(name: str, content: bytes) -> None:
    try:
        write_bytes(_folder() / name, hashlib.sha256(content).digest() + content)
        total = 0
        for path in sorted(_folder().iterdir(), key=lambda path: -path.stat().st_atime):
            total += path.stat().st_size
            if total > LIMIT:
                path.unlink()
    except OSError as error:
        logging.getLogger(__name__).debug("not cached: %s", error)


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "uw_perception")


@cache
def _code() -> bytes:
    package = Path(__file__).parents[1]
    return b"".join(
        path.read_bytes() for part in ("models", "inference") for path in sorted((package / part).rglob("*.py"))
    )
