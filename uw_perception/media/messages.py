"""Camera messages to pictures: one decoder for the node and for bags."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from uw_perception.media.annexb import is_video
from uw_perception.media.encodings import RawPicture
from uw_perception.media.images import BadFrame
from uw_perception.media.pictures import BitDepth, CompressedPicture, Picture

if TYPE_CHECKING:
    from uw_perception.media.packets import PacketDecoder

T = TypeVar("T")

TRANSPORTS = {
    "raw": "sensor_msgs/msg/Image",
    "compressed": "sensor_msgs/msg/CompressedImage",
    "ffmpeg": "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
    "foxglove": "foxglove_msgs/msg/CompressedVideo",
}


class Stamp(NamedTuple):
    """A message's header."""

    nanoseconds: int
    frame_id: str


def stamp_of(message: Any) -> Stamp:
    header = getattr(message, "header", message)  # Foxglove's messages have its fields at the top
    time = header.stamp if hasattr(header, "stamp") else header.timestamp
    return Stamp(int(time.sec) * 10**9 + int(time.nanosec), header.frame_id)


def is_packet(message: Any) -> bool:
    """Whether the message is part of a video stream, of which none may be left out."""
    if hasattr(message, "step"):
        return False
    return not (hasattr(message, "header") and hasattr(message, "format")) or is_video(bytes(message.data[:4]))


class MessageDecoder(Generic[T]):
    """The decoder of one camera. A picture comes back with the tag that its message was given."""

    def __init__(self, bit_depth: int = 0) -> None:
        self._depth = BitDepth(bit_depth)
        self.video: PacketDecoder[T] | None = None

    def decode(self, message: Any, tag: T) -> list[tuple[T, Picture]]:
        """Check a message and return the pictures that it completes. Still images stay undecoded until asked."""
        if hasattr(message, "step"):
            return [(tag, RawPicture(message, self._depth))]
        if not is_packet(message):
            if "compressedDepth" in message.format:
                raise BadFrame("it holds depth, not a picture")
            return [(tag, CompressedPicture(message.data.tobytes(), self._depth))]
        if self.video is None:
            from uw_perception.media.packets import PacketDecoder

            self.video = PacketDecoder()
        return self.video.decode(message.data.tobytes(), tag)
