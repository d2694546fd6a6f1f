"""Hashes by which a video is known again."""

import hashlib
from itertools import islice
from pathlib import Path

from resight.video.frames import read_frames

SAMPLE_BYTES = 1 << 20
# Several, since many videos open on the same black or title frame.
HASHED_FRAMES = (1, 4, 12, 36, 100, 300)


def file_edition(path: Path) -> str:
    """Changes with the file, but not when it is moved; empty if it cannot be read. Long files are sampled."""
    try:
        size = path.stat().st_size
        sample = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for position in range(0, size, max(size // 16, SAMPLE_BYTES)):
                file.seek(position)
                sample.update(file.read(SAMPLE_BYTES))
    except OSError:
        return ""
    return sample.hexdigest()[:16]


def footage_digest(path: Path) -> str:
    """Of some early frames, so it stays the same while a recording grows, and in another container."""
    pixels = hashlib.sha256()
    for frame in islice(read_frames(path), HASHED_FRAMES[-1]):
        if frame.number in HASHED_FRAMES:
            pixels.update(frame.decoded.to_ndarray(format="gray").tobytes())
    return pixels.hexdigest()[:16]
