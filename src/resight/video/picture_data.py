"""A packet's picture data, without the framing and headers that differ between containers."""

import zlib
from collections.abc import Callable, Iterator
from math import nan

from av.video.stream import VideoStream

START_CODE, MPEG4_PICTURE = b"\0\0\1", b"\0\0\1\xb6"
MPEG2_PICTURE = b"\0\0\1\0"


def picture_reader(stream: VideoStream) -> Callable[[bytes], bytes]:
    """A function that gives the picture data in one of this stream's packets, which may be none."""
    codec, setup, length_size = stream.codec_context.name, stream.codec_context.extradata or b"", 0
    # In MP4 and Matroska, a record that starts with a 1 says how long each NAL unit's length field is.
    if codec in ("h264", "hevc") and setup[:1] == b"\1" and len(setup) > (at := 4 if codec == "h264" else 21):
        length_size = setup[at] % 4 + 1

    def picture_data(packet: bytes) -> bytes:
        if codec in ("h264", "hevc"):
            units = (unit for unit in _nal_units(packet, length_size) if unit and _is_slice(unit[0], codec))
            return b"".join(unit.rstrip(b"\0") for unit in units)
        if codec in ("mpeg4", "mpeg2video", "mpeg1video"):
            start = packet.find(MPEG4_PICTURE if codec == "mpeg4" else MPEG2_PICTURE)
            return packet[max(start, 0) :].rstrip(b"\0")
        return packet

    return picture_data


def checksum(data: bytes) -> float:
    """The CRC-32 of some picture data, or NaN if there is none."""
    return zlib.crc32(data) if data else nan


def _nal_units(packet: bytes, length_size: int) -> Iterator[bytes]:
    if not length_size:
        yield from packet.split(START_CODE)[1:]
        return
    start = length_size
    while start < len(packet):
        end = start + int.from_bytes(packet[start - length_size : start])
        yield packet[start:end]
        start = end + length_size


def _is_slice(header: int, codec: str) -> bool:
    return 1 <= header % 32 <= 5 if codec == "h264" else header // 2 % 64 < 32
