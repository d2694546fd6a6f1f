"""Hashes by which a video is known again, whatever its name, tags, container or length.

They are taken of the compressed frames. Decoded pixels would differ between versions of a decoder.
"""

import hashlib
import zlib
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from resight.video.container import open_video, read_packets
from resight.video.frames import read_frames

START_CODE, MPEG4_PICTURE = b"\0\0\1", b"\0\0\1\xb6"
MPEG2_PICTURE = b"\0\0\1\0"
BYTES_PER_PACKET = 2
# In frames. Fewer checksums could agree by chance.
SHORTEST_OVERLAP = 8

VERSION1_SAMPLE_BYTES = 1 << 20
VERSION1_FRAMES = (1, 4, 12, 36, 100, 300)


def compressed_frames(path: Path) -> Iterator[bytes]:
    """Each packet's picture data, without the framing and headers that differ between containers."""
    codec, length_size = "", 0
    if not path.is_dir():
        with open_video(path) as (_, stream):
            codec, setup = stream.codec_context.name, stream.codec_context.extradata or b""
        # In MP4 and Matroska, a record that starts with a 1 says how long each NAL unit's length field is.
        if (
            codec in ("h264", "hevc")
            and setup[:1] == b"\1"
            and len(setup) > (at := 4 if codec == "h264" else 21)
        ):
            length_size = setup[at] % 4 + 1
    for packet in read_packets(path):
        if codec in ("h264", "hevc"):
            units = (unit for unit in _nal_units(packet, length_size) if unit and _is_slice(unit[0], codec))
            data = b"".join(unit.rstrip(b"\0") for unit in units)
        elif codec in ("mpeg4", "mpeg2video", "mpeg1video"):
            start = packet.find(MPEG4_PICTURE if codec == "mpeg4" else MPEG2_PICTURE)
            data = packet[max(start, 0) :].rstrip(b"\0")
        else:
            data = packet
        if data:
            yield data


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


def hash_packets(path: Path) -> tuple[bytes, bytes]:
    """A video's first compressed frame, and a two-byte checksum of each of its frames in turn."""
    first, checksums = b"", array("B")
    for data in compressed_frames(path):
        first = first or data
        checksums.extend(zlib.crc32(data).to_bytes(4)[:BYTES_PER_PACKET])
    return first, checksums.tobytes()


def one_continues_the_other(first: bytes, second: bytes) -> bool:
    """Whether two videos' checksums agree as far as the shorter goes, but for its last, perhaps cut, frame.

    >>> one_continues_the_other(b"aabbc?", b"aabbccdd"), one_continues_the_other(b"aaxxcc", b"aabbccdd")
    (True, False)
    """
    shared = min(len(first), len(second)) - BYTES_PER_PACKET
    return first[:shared] == second[:shared]


def packets_before(clip: bytes, within: bytes) -> int:
    """How many frames of one video come before another begins in it, given their checksums. 0 if it does not.

    >>> packets_before(b"ccddeeffgghhiijjkkll", within=b"aabbccddeeffgghhiijjkk")
    2
    """
    opening = clip[: SHORTEST_OVERLAP * BYTES_PER_PACKET]
    at = within.find(opening, 1) if len(opening) == SHORTEST_OVERLAP * BYTES_PER_PACKET else -1
    while at > 0:
        if at % BYTES_PER_PACKET == 0 and one_continues_the_other(clip, within[at:]):
            return at // BYTES_PER_PACKET
        at = within.find(opening, at + 1)
    return 0


class Version1Hashes(NamedTuple):
    """What a store of format version 1 would have known a video by, as 16 hexadecimal digits each.

    Attributes:
        sampled_bytes: Of the file's size and some of its bytes.
        opening: Of the pixels of those of `VERSION1_FRAMES` that the video has.
        distinct_openings: What `opening` was as the video grew, from when two of those frames differed.
            Until then it may be any video that opens on a still picture, such as a black one.
    """

    sampled_bytes: str
    opening: str
    distinct_openings: list[str]


def version1_hashes(path: Path) -> Version1Hashes:
    size = path.stat().st_size
    sample = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for position in range(0, size, max(size // 16, VERSION1_SAMPLE_BYTES)):
            file.seek(position)
            sample.update(file.read(VERSION1_SAMPLE_BYTES))
    opening, pictures, distinct = hashlib.sha256(), set(), []
    # Frames are counted as they are decoded, as version 1 did.
    for number, frame in zip(range(1, VERSION1_FRAMES[-1] + 1), read_frames(path, quiet=True), strict=False):
        if number in VERSION1_FRAMES:
            pixels = frame.decoded.to_ndarray(format="gray").tobytes()
            opening.update(pixels)
            pictures.add(pixels)
            if len(pictures) > 1:
                distinct.append(opening.hexdigest()[:16])
    return Version1Hashes(sample.hexdigest()[:16], opening.hexdigest()[:16], distinct)
