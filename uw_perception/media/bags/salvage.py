"""Reading a bag from its start, for when a power loss left it without its index."""

from __future__ import annotations

import bz2
import io
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame

from uw_perception.media.bags.types import Channel

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Record = tuple[Channel, int, bytes]  # with its record time, in nanoseconds

MAX_RECORD = 1 << 30  # a longer one is a damaged length
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
_DAMAGE = (struct.error, KeyError, ValueError, OSError, RuntimeError, zstd.ZstdError, sqlite3.DatabaseError)


def salvage(path: Path) -> Iterator[Record] | None:
    """The readable messages of a file, or None if it is no kind of bag."""
    with path.open("rb") as file:
        magic = file.read(16)
    for start, reader in ((b"\x89MCAP0\r\n", _mcap), (b"#ROSBAG V2.0\n", _ros1)):
        if magic.startswith(start):
            return _until_damaged(_from_file(path, len(start), reader))
    return _until_damaged(_sqlite(path)) if magic.startswith(b"SQLite format 3") else None


def _until_damaged(records: Iterator[Record]) -> Iterator[Record]:
    try:
        yield from records
    except _DAMAGE:
        return


def _from_file(
    path: Path, offset: int, reader: Callable[[BinaryIO, dict[Any, Any]], Iterator[Record]]
) -> Iterator[Record]:
    with path.open("rb") as file:
        file.seek(offset)
        yield from reader(file, {})


def _sized(file: BinaryIO, layout: str = "<I") -> tuple[bytes, bool]:
    """Bytes that follow their length, and whether they are all there."""
    (length,) = struct.unpack(layout, file.read(struct.calcsize(layout)))
    data = file.read(min(length, MAX_RECORD))
    return data, len(data) == length


def _unpacked(data: bytes, compression: bytes) -> BinaryIO:
    return io.BytesIO(
        data if compression in (b"", b"none") else _DECOMPRESSORS[compression]().decompress(data, MAX_RECORD)
    )


def _mcap(file: BinaryIO, known: dict[Any, Any]) -> Iterator[Record]:
    while (kind := file.read(1)) not in (b"", b"\x00"):
        data, whole = _sized(file, "<Q")
        body = io.BytesIO(data)
        if kind == b"\x06":  # a chunk
            body.seek(28)
            compression = _sized(body)[0]
            yield from _mcap(_unpacked(_sized(body, "<Q")[0], compression), known)
        elif not whole:
            return
        elif kind == b"\x03":  # a schema
            number = body.read(2)
            name, _, definition = (_sized(body)[0].decode(errors="replace") for _ in range(3))
            known["schema", number] = name, definition
        elif kind == b"\x04":  # a channel
            number, schema = body.read(2), known.get(("schema", body.read(2)), ("", ""))
            known[number] = Channel(_sized(body)[0].decode(), schema[0], schema[1], _sized(body)[0].decode())
        elif kind == b"\x05":  # a message
            yield known[data[:2]], struct.unpack_from("<Q", data, 6)[0], data[22:]


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(data), {}
    while file.tell() < len(data):
        name, _, value = _sized(file)[0].partition(b"=")
        fields[name] = value
    return fields


def _ros1(file: BinaryIO, known: dict[Any, Any]) -> Iterator[Record]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = _ros1_fields(_sized(file)[0])
        data, whole = _sized(file)
        if header[b"op"] == b"\x05":  # a chunk; one that was never closed has length 0, and its records follow
            yield from _ros1(_unpacked(data, header[b"compression"]), known)
        elif not whole:
            return
        elif header[b"op"] == b"\x07":  # a connection
            fields = _ros1_fields(data)
            name, definition = fields[b"type"].decode().replace("/", "/msg/"), fields[b"message_definition"].decode()
            known[header[b"conn"]] = Channel(header[b"topic"].decode(), name, definition, "ros1")
        elif header[b"op"] == b"\x02":  # a message
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield known[header[b"conn"]], seconds * 10**9 + nanoseconds, data


def _sqlite(path: Path) -> Iterator[Record]:
    with closing(
        sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False)
    ) as database:
        database.execute("PRAGMA writable_schema = ON")  # opens a file that is shorter than its header says
        rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
        channels = {number: Channel(topic, name, "", encoding) for number, topic, name, encoding in rows}
        number = -1
        # One row at a time, since sqlite3 reads a row ahead and would lose the last whole one.
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        while row := database.execute(query, (number,)).fetchone():
            number = row[0]
            yield channels[row[1]], row[2], row[3]
