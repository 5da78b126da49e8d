"""H.264 and H.265 packets to pictures, through PyAV."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

import av

from uw_perception.media.annexb import H264, H265, codec_of, is_video
from uw_perception.media.images import MAX_SIDE, BadFrame, Image, resized
from uw_perception.media.pictures import Picture

T = TypeVar("T")
MAX_DELAY = 32  # packets; no picture comes out later than this after its own


class VideoPicture(Picture):
    def __init__(self, frame: av.VideoFrame) -> None:
        self.size, self._frame = (frame.width, frame.height), frame

    def _convert(self, size: tuple[int, int]) -> Image:
        if size != self.size:
            return resized(self.rgb(), size)
        return self._frame.to_ndarray(format="rgb24")  # type: ignore[return-value]


class PacketDecoder(Generic[T]):
    """Give it every packet in order, each with a tag. A picture comes back with the tag of its own packet."""

    def __init__(self) -> None:
        self.skipped = 0  # packets that gave no picture, as before the first key frame
        self._codec: str | None = None
        self._syntax: H264 | H265 = H264()
        self._context: Any = None
        self._parameters = self._last_parameters = b""
        self._tags: dict[int, T] = {}
        self._count = 0

    def decode(self, packet: bytes, tag: T) -> list[tuple[T, Picture]]:
        if not is_video(packet):
            self.reset()
            raise BadFrame("it is not an H.264 or H.265 packet in Annex B form")
        try:
            return self._decode(packet, tag)
        except (av.FFmpegError, ValueError) as error:
            self._tags.pop(self._count, None)
            self.reset()
            raise BadFrame(f"its video packet cannot be decoded ({error})") from None

    def flush(self) -> list[tuple[T, Picture]]:
        """At the end of a stream, the pictures that were waiting for their turn."""
        try:
            pictures = self._claim(self._context.decode(None)) if self._context else []
        except av.FFmpegError:
            pictures = []
        self.reset()
        return pictures

    def reset(self) -> None:
        """After a lost packet: give nothing until the next key frame."""
        self.skipped += len(self._tags)
        self._context, self._tags = None, {}

    def _decode(self, data: bytes, tag: T) -> list[tuple[T, Picture]]:
        self._count += 1
        codec = codec_of(data)
        if codec and codec != self._codec:
            self.reset()
            self._codec, self._syntax = codec, H264() if codec == "h264" else H265()
        has_picture, is_key, follows = self._syntax.read(data) if self._codec else (False, False, True)
        if codec:
            self._parameters = b"" if has_picture else data  # some cameras send them in a packet of their own
            self._last_parameters = data
        if not follows:
            self.reset()
        if not has_picture or (self._context is None and not is_key):
            self.skipped += 1
            return []
        if self._context is None:
            self._context = av.CodecContext.create(str(self._codec), "r")
            self._context.options = {"err_detect": "explode", "max_pixels": str(MAX_SIDE**2)}
            self._context.thread_type = "SLICE"  # threads across frames would hold pictures back
            self._context.extradata = self._last_parameters
        packet = av.Packet(self._parameters + data)
        packet.pts, self._parameters = self._count, b""
        self._tags[self._count] = tag
        for stale in [number for number in self._tags if number < self._count - MAX_DELAY]:
            del self._tags[stale]
            self.skipped += 1
        return self._claim(self._context.decode(packet))

    def _claim(self, frames: list[av.VideoFrame]) -> list[tuple[T, Picture]]:
        whole = [f for f in frames if f.pts in self._tags and not f.is_corrupt and max(f.width, f.height) <= MAX_SIDE]
        return [(self._tags.pop(frame.pts or 0), VideoPicture(frame)) for frame in whole]
