"""Hashes by which a video is known again, whatever its name, tags, container or length.

They are taken of the compressed frames. Decoded pixels would differ between versions of a decoder.
"""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.video.container import demux, open_video, read_packets
from resight.video.frames import read_frames
from resight.video.growing import current_scan
from resight.video.picture_data import checksum, picture_reader

BYTES_PER_PACKET = 2
# In frames. Fewer checksums could agree by chance.
SHORTEST_OVERLAP = 8

VERSION1_SAMPLE_BYTES = 1 << 20
VERSION1_FRAMES = (1, 4, 12, 36, 100, 300)


def first_frame(path: Path) -> bytes:
    """A video's first compressed frame. For a sequence folder, that is its first file."""
    if path.is_dir():
        return next(filter(None, read_packets(path)), b"")
    with open_video(path) as (container, stream):
        return next(filter(None, map(picture_reader(stream), map(bytes, demux(container, stream)))), b"")


def hash_packets(path: Path) -> tuple[bytes, bytes]:
    """A video's first compressed frame, and a two-byte checksum of each of its frames in turn."""
    if path.is_dir():
        first, checksums = first_frame(path), np.array([*map(checksum, read_packets(path))])
    else:
        scan = current_scan(path, hashed=True)
        first, checksums = scan.first_frame, scan.packets.checksums
    leading_bytes = checksums[np.isfinite(checksums)].astype(np.uint32) >> 16
    return first, leading_bytes.astype(">u2").tobytes()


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
