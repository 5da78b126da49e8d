"""Just enough of the H.264 and H.265 bitstreams to tell where decoding can start, and when a picture went missing."""

from __future__ import annotations

import re
from collections.abc import Iterator

_START = re.compile(b"\x00\x00\x01")
_HEADER_BYTES = 512  # of a unit; every field read here lies within them
_HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244})


def is_video(data: bytes) -> bool:
    return data.startswith((b"\x00\x00\x01", b"\x00\x00\x00\x01"))


def units(packet: bytes) -> Iterator[bytes]:
    """The beginning of each NAL unit."""
    for start in _START.finditer(packet):
        if len(unit := packet[start.end() : start.end() + _HEADER_BYTES]) > 1:
            yield unit


def codec_of(packet: bytes) -> str | None:
    """FFmpeg's name for the codec, if the packet has a sequence parameter set to tell it by."""
    for unit in units(packet):
        if unit[:2] in (b"\x40\x01", b"\x42\x01"):
            return "hevc"
        if unit[0] & 0x9F == 7:
            return "h264"
    return None


class _Bits:
    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\x00\x00\x03", b"\x00\x00")
        self._value, self._left = int.from_bytes(payload, "big"), 8 * len(payload)

    def fixed(self, count: int) -> int:
        self._left -= count  # past the end, the shift raises ValueError
        return (self._value >> self._left) & ((1 << count) - 1)

    def golomb(self) -> int:
        zeros = 0
        while not self.fixed(1):
            zeros += 1
        return (1 << zeros) - 1 + self.fixed(zeros)


class H264:
    """Follows frame_num, which counts reference pictures. FFmpeg hides a gap in it by smearing the last picture."""

    def __init__(self) -> None:
        self._bits, self._gaps_allowed = 4, False
        self._last_reference = 0

    def read(self, packet: bytes) -> tuple[bool, bool, bool]:
        """Whether the packet has a picture, whether decoding can start at it, and whether it follows the last."""
        recovery_point = False
        for unit in units(packet):
            kind = unit[0] & 0x1F
            if kind == 7:
                self._read_sequence(_Bits(unit))
            recovery_point |= kind == 6 and unit[1] == 6
            if kind in (1, 5):
                bits = _Bits(unit)
                _first_block, slice_type, _parameters = (bits.golomb() for _ in range(3))
                number = bits.fixed(self._bits)
                follows = kind == 5 or self._gaps_allowed or (number - self._last_reference) % (1 << self._bits) <= 1
                if unit[0] & 0x60:
                    self._last_reference = number
                return True, kind == 5 or recovery_point or slice_type % 5 == 2, follows
        return False, False, True

    def _read_sequence(self, bits: _Bits) -> None:
        profile = bits.fixed(24) >> 16
        bits.golomb()
        if profile in _HIGH_PROFILES:
            chroma = bits.golomb()
            bits.fixed(chroma == 3), bits.golomb(), bits.golomb(), bits.fixed(1)
            for index in range((12 if chroma == 3 else 8) * bits.fixed(1)):
                level = 8
                for _ in range((16 if index < 6 else 64) * bits.fixed(1)):  # a scaling list, which a zero ends
                    code = bits.golomb()
                    level = (level + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
                    if not level:
                        break
        self._bits = min(bits.golomb() + 4, 16)
        order = bits.golomb()
        if order == 0:
            bits.golomb()
        elif order == 1:
            bits.fixed(1), bits.golomb(), bits.golomb()
            for _ in range(bits.golomb()):
                bits.golomb()
        bits.golomb()
        self._gaps_allowed = bool(bits.fixed(1))


class H265:
    """Each picture lists its references, so the decoder itself reports a missing one."""

    def read(self, packet: bytes) -> tuple[bool, bool, bool]:
        kind = next((unit[0] >> 1 for unit in units(packet) if unit[0] >> 1 < 32), None)
        return kind is not None, kind is not None and 16 <= kind <= 21, True
