"""Where a camera's frames wait: only the newest, and undecoded if it can be. Needs no ROS."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from uw_perception.media.images import BadFrame
from uw_perception.media.messages import MessageDecoder, Stamp, is_packet, stamp_of
from uw_perception.media.pictures import Picture

MAX_PACKETS = 60  # a longer backlog means that decoding cannot keep up


@dataclass(frozen=True)
class Arrival:
    stamp: Stamp
    received: float  # on the steady clock


Item = tuple[Arrival, Picture]


class Inbox:
    """Each message received ends up answered, dropped or bad, and is counted so."""

    def __init__(self, wake: threading.Condition, bit_depth: int, on_bad: Callable[[BadFrame], None]) -> None:
        """``wake`` guards the inbox, and is notified when a frame waits."""
        self._wake, self._on_bad = wake, on_bad
        self._decoder: MessageDecoder[Arrival] = MessageDecoder(bit_depth)
        self._packets: deque[tuple[Any, Arrival] | None] = deque()  # None marks a gap
        self._counts: Counter[str] = Counter(received=0, answered=0, dropped=0, bad=0)
        self.waiting: Item | None = None

    @property
    def counts(self) -> dict[str, int]:
        with self._wake:
            skipped = self._decoder.video.skipped if self._decoder.video else 0
            return {**self._counts, "dropped": self._counts["dropped"] + skipped}

    @property
    def has_packets(self) -> bool:
        return bool(self._packets)

    def count(self, outcome: str) -> None:
        with self._wake:
            self._counts[outcome] += 1

    def reject(self, error: BadFrame) -> None:
        self.count("bad")
        self._on_bad(error)

    def put(self, message: Any) -> None:
        """Take a message from the subscription. This is quick: it checks headers, and decodes nothing."""
        arrival = Arrival(stamp_of(message), time.monotonic())
        self.count("received")
        if not is_packet(message):
            self._decode(message, arrival)
            return
        with self._wake:
            if len(self._packets) >= MAX_PACKETS:
                self._drop_packets()
            self._packets.append((message, arrival))
            self._wake.notify_all()

    def decode_packet(self) -> None:
        """Decode the oldest video packet. One thread calls this for every packet, in order."""
        with self._wake:
            if not self._packets:
                return
            packet = self._packets.popleft()
        if packet is not None:
            self._decode(*packet)
        elif self._decoder.video:
            self._decoder.video.reset()

    def take(self) -> Item | None:
        with self._wake:
            item, self.waiting = self.waiting, None
            return item

    def clear(self) -> None:
        with self._wake:
            self._counts["dropped"] += self.take() is not None
            self._drop_packets()

    def _drop_packets(self) -> None:
        self._counts["dropped"] += sum(packet is not None for packet in self._packets)
        self._packets.clear()
        self._packets.append(None)

    def _decode(self, message: Any, arrival: Arrival) -> None:
        try:
            items = self._decoder.decode(message, arrival)
        except BadFrame as error:
            self.reject(error)
            return
        with self._wake:
            for item in items:
                self._counts["dropped"] += self.waiting is not None
                self.waiting = item
                self._wake.notify_all()
