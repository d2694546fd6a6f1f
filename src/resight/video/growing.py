"""Keep the scans of files that are being recorded, so that only what was appended need be read.

A scan is continued if the file is the same one and longer, and samples of its earlier bytes and its last
earlier packets are unchanged. That is no proof, so whoever follows a file must read it whole in the end.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.video.container import FileState, file_state, reading
from resight.video.packets import Scan, scan_on, scan_whole

SAMPLES, SAMPLE_BYTES = 16, 4096


class _Kept(NamedTuple):
    """A scan, with the file's state before it and the checksum of its samples after it."""

    scan: Scan
    state: FileState
    samples: int


@dataclass
class _Followed:
    """A file that is expected to grow. `continued` says whether a scan of it has ever skipped a part."""

    kept: _Kept | None = None
    continued: bool = False


_followed: dict[Path, _Followed] = {}


def follow(path: Path) -> None:
    """From now on, keep this file's scan."""
    _followed.setdefault(path, _Followed())


def unfollow(path: Path) -> None:
    _followed.pop(path, None)


def is_followed(path: Path) -> bool:
    return path in _followed


def was_continued(path: Path) -> bool:
    """Whether what is known of a followed file may rest on bytes that were not read again."""
    return _followed.get(path, _Followed()).continued


def current_scan(path: Path, hashed: bool) -> Scan:
    """The packets of a file as it is now, with their checksums at least if `hashed`."""
    if (followed := _followed.get(path)) is None:
        return scan_whole(path, hashed)
    kept, state = followed.kept, file_state(path)
    if kept and kept.state == state:
        return kept.scan
    scan = scan_on(path, kept.scan) if kept and _seems_appended_to(path, kept, state) else None
    followed.continued |= scan is not None
    scan = scan or scan_whole(path, hashed=True)
    followed.kept = _Kept(scan, state, _sampled(path, scan, state.size))
    return scan


def _seems_appended_to(path: Path, kept: _Kept, state: FileState) -> bool:
    is_longer = state.inode == kept.state.inode and state.size > kept.state.size
    return is_longer and _sampled(path, kept.scan, kept.state.size) == kept.samples


def _sampled(path: Path, scan: Scan, size: int) -> int:
    """A checksum of pieces from all over the first `size` bytes. A recorder may rewrite the header."""
    first, crc = int(np.nan_to_num(scan.packets.offsets[0])), 0
    with reading(path), path.open("rb", buffering=0) as file:
        for start in range(first, size, max((size - first) // SAMPLES, SAMPLE_BYTES)):
            file.seek(start)
            crc = zlib.crc32(file.read(min(SAMPLE_BYTES, size - start)), crc)
    return crc
