"""A bag's camera topic as a source of frames."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from uw_perception.errors import UserError
from uw_perception.media.bags.reader import Bag
from uw_perception.media.images import BadFrame
from uw_perception.media.messages import TRANSPORTS, MessageDecoder, Stamp, stamp_of
from uw_perception.media.pictures import Picture
from uw_perception.media.sources import Frame, Source

Tag = tuple[int, Stamp, int]  # the message's number, header and record time


class BagCamera(Source):
    def __init__(self, path: Path, topic: str | None = None, bit_depth: int = 0) -> None:
        self.bag = bag = Bag(path)
        topics = bag.topics(TRANSPORTS.values())
        if topic is None and len(topics) > 1:
            raise UserError(f"{path} has several image topics: choose one of {', '.join(topics)} with --topic")
        if not topics:
            raise UserError("; ".join([f"{path} has no images", *bag.damage]))
        self.topic = bag.find(topic or topics[0], TRANSPORTS.values(), "image")
        count = bag.counts[self.topic]
        rate = (count - 1) / bag.seconds if count > 1 and bag.seconds > 1e-6 else 10.0
        super().__init__(path.resolve().name, count, rate)
        self._bit_depth = bit_depth
        self.undecodable = 0  # video packets before a key frame

    def __iter__(self) -> Iterator[Frame]:
        decoder: MessageDecoder[Tag] = MessageDecoder(self._bit_depth)
        for index, entry in enumerate(self.bag.read(self.topic)):
            try:
                message = entry.message()
                yield from self._frames(decoder.decode(message, (index, stamp_of(message), entry.recorded)))
            except BadFrame as error:
                self.reject(self.name, index, error)
        if decoder.video is not None:
            yield from self._frames(decoder.video.flush())
            self.undecodable = decoder.video.skipped
        self.notes = list(self.bag.damage)
        if self.undecodable:
            self.notes.append(f"{self.undecodable} video packets gave no frame, for lack of a key frame before them")

    def _frames(self, pictures: list[tuple[Tag, Picture]]) -> Iterator[Frame]:
        for (index, stamp, recorded), picture in pictures:
            yield Frame(self.name, index, stamp.nanoseconds, picture, stamp.frame_id, recorded)
