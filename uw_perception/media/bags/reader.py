"""A bag of any kind, streamed: MCAP, sqlite3 or ROS 1; split, compressed, bare or cut short."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection

from uw_perception.errors import UserError
from uw_perception.files import read_yaml
from uw_perception.media.bags.salvage import Record, salvage, zstd
from uw_perception.media.bags.types import Channel, types_of
from uw_perception.media.images import BadFrame
from uw_perception.media.sources import bag_files

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Entry(NamedTuple):
    channel: Channel
    recorded: int
    data: bytes

    def message(self) -> Any:
        try:
            data = zstd.decompress(self.data) if self.data[:4] == _ZSTD_MAGIC else self.data
            store = types_of(self.channel)
            read = store.deserialize_ros1 if self.channel.encoding == "ros1" else store.deserialize_cdr
            return read(data, self.channel.type)
        except Exception as error:  # rosbags lets through whatever bad bytes cause
            raise BadFrame(f"a message on {self.channel.topic} is not a {self.channel.type} ({error!r})") from None


class _Part:
    """One file, read by its index if it has one and from its start if not."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self.counts: Counter[Channel] = Counter()
        self.damage = ""
        try:
            with self._reader() as reader:
                for connection in reader.connections:
                    self.counts[_channel(connection)] += connection.msgcount
                self.start, self.end, self._indexed = reader.start_time, reader.end_time, True
        except Exception:  # as above
            records = salvage(path)
            if records is None and path.stat().st_size:
                raise UserError(f"{path} is not an MCAP, sqlite3 or ROS 1 bag") from None
            self.counts.clear()
            self.start, self.end, self._indexed = 2**63, 0, False
            for channel, recorded, _ in records or ():
                self.counts[channel] += 1
                self.start, self.end = min(self.start, recorded), max(self.end, recorded)
            self._damaged(sum(self.counts.values()), self.end)

    def _reader(self) -> rosbag1.Reader | rosbag2.Reader:
        return rosbag1.Reader(self._path) if self._path.suffix == ".bag" else rosbag2.Reader(self._path)

    def _damaged(self, count: int, recorded: int) -> None:
        where = (
            f"ends at record time {recorded / 1e9:.3f} s, after {count} messages" if count else "has no whole message"
        )
        self.damage = f"{self._name} is cut short or damaged: what is readable {where}"

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        if not self._indexed:
            yield from (record for record in salvage(self._path) or () if record[0].topic in topics)
            return
        count = recorded = 0
        with self._reader() as reader:
            channels = {c.id: _channel(c) for c in reader.connections}
            wanted = [c for c in reader.connections if c.topic in topics]
            try:
                for connection, recorded, data in reader.messages(wanted) if wanted else ():
                    count += 1
                    yield channels[connection.id], recorded, data
            except Exception:  # as above
                self._damaged(count, recorded)


def _channel(connection: Connection) -> Channel:
    encoding = getattr(connection.ext, "serialization_format", "ros1")
    return Channel(connection.topic, connection.msgtype, connection.msgdef.data, encoding)


def _missing_files(folder: Path, files: list[Path]) -> list[str]:
    """Nothing else is taken from metadata.yaml, which a power loss leaves missing or empty."""
    try:
        listed = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
    except (OSError, UserError, KeyError, TypeError):
        return []
    present = {file.name.removesuffix(".zstd") for file in files}
    absent = [name for name in listed if Path(name).name.removesuffix(".zstd") not in present]
    return [f"{name} is listed in metadata.yaml, but is missing" for name in absent]


class Bag:
    def __init__(self, path: Path) -> None:
        files = bag_files(path) if path.exists() else []
        if not files:
            raise UserError(f"{path} is not a bag" if path.exists() else f"{path} does not exist")
        self.path, self._cleanup = path, ExitStack()
        files = [file for file in files if not (file.suffix == ".zstd" and file.with_suffix("") in files)]
        self._parts = [_Part(self._readable(file), file.name) for file in files]
        self._missing = _missing_files(path, files)
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for channel, count in (item for part in self._parts for item in part.counts.items()):
            if count and channel.encoding in ("cdr", "ros1"):
                self.types[channel.topic] = channel.type
                self.counts[channel.topic] += count

    @property
    def seconds(self) -> float:
        return sum(max(part.end - part.start, 0) for part in self._parts) / 1e9

    @property
    def damage(self) -> list[str]:
        return [part.damage for part in self._parts if part.damage] + self._missing

    def topics(self, types: Collection[str]) -> list[str]:
        return sorted(topic for topic, name in self.types.items() if name in types)

    def find(self, asked: str, types: Collection[str], what: str) -> str:
        """The topic that the user means, with or without its leading slash."""
        topics = self.topics(types)
        for topic in topics:
            if topic.lstrip("/") == asked.lstrip("/"):
                return topic
        raise UserError(f"{self.path} has no {what} topic {asked}: it has {', '.join(topics) or 'none'}")

    def read(self, *topics: str) -> Iterator[Entry]:
        for part in self._parts:
            yield from (Entry(*record) for record in part.records(topics))

    def _readable(self, file: Path) -> Path:
        """The file, or a temporary copy in a form that can be read."""
        log = file.with_name(f"{file.name}-wal")
        if not (log.exists() and log.stat().st_size):
            return self._unpacked(file) if file.suffix == ".zstd" else file
        # The last messages before a power loss are in sqlite's log. Merging it writes, so work on a copy.
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory())
        copy, _ = (Path(shutil.copyfile(own, Path(folder, own.name))) for own in (file, log))
        with closing(sqlite3.connect(copy)) as database, suppress(sqlite3.DatabaseError):
            database.execute("PRAGMA journal_mode = DELETE")
        return copy

    def _unpacked(self, file: Path) -> Path:
        """Both formats need to seek, so a file compressed whole is unpacked for as long as the bag is open."""
        target = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / file.stem
        with zstd.open(file, "rb") as packed, target.open("wb") as plain, suppress(EOFError, zstd.ZstdError):
            while block := packed.read1(1 << 20):
                plain.write(block)
        return target

    def __del__(self) -> None:
        getattr(self, "_cleanup", ExitStack()).close()
