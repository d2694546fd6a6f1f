"""Recognise a file as a recording that the store knows, by its content rather than its name."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

import numpy as np

from resight.arrays import FloatArray
from resight.data.sequences import sequence_frames
from resight.errors import ResightError, needs_extra
from resight.formats.picture_files import image_data, jpeg_orientation
from resight.store.catalog import short_hash
from resight.store.items import Item
from resight.store.recordings import TURNED, Kind, Recording, Recordings
from resight.store.selection import Selection
from resight.store.store import Store
from resight.store.version1 import as_hash, finished_key

# No picture within the limit on pixels is larger, and a larger file is not read into memory.
LARGEST_PICTURE_BYTES = 1 << 30


@dataclass(frozen=True)
class Fingerprint:
    """What identifies the content of a picture, a video or a series of pictures.

    Attributes:
        content_hash, stat_hash, orientation, duration: As in `Recording`.
        frame_size: A video's upright width and height.
        packet_hashes: A checksum of each of a video's compressed frames.
        members: The content hash and the path hash of each picture of a series.
        version1_exact: The hashes by which format version 1 knew this very file.
        version1_openings: The hashes of decoded frames by which it knew this video, at any length.
        version1_still: Instead of those, the hash of an opening so still that other videos may share it.
        provisional: Whether the earlier part of a growing video was only sampled, so that the file is still
            to be read whole.
    """

    kind: Kind
    content_hash: int
    stat_hash: int
    orientation: int | None = None
    duration: float = 0.0
    frame_size: tuple[int, int] = (0, 0)
    packet_hashes: bytes = b""
    members: tuple[tuple[int, int], ...] = ()
    version1_exact: tuple[int, ...] = ()
    version1_openings: tuple[int, ...] = ()
    version1_still: int | None = None
    provisional: bool = False

    @property
    def hashes(self) -> list[int]:
        """All those under which the store might know it."""
        own = [self.content_hash, *self.version1_exact, *self.version1_openings, self.version1_still]
        return [each for each in own if each is not None] + [content for content, _ in self.members]


class Likeness(Enum):
    """How a file's content stands to a stored recording's."""

    SAME = auto()
    GROWN = auto()
    CUT_SHORT = auto()


def hash_stat(file: str) -> int:
    """Of a file's size and times of change; for a folder of frames, of all its files'."""
    status = os.stat(file)  # noqa: PTH116 - Making a Path would double the time for an unchanged file.
    if stat.S_ISDIR(status.st_mode):
        frames = sequence_frames(Path(file)).values()
        return short_hash(repr([status.st_mtime_ns, *(hash_stat(str(frame)) for frame in frames)]).encode())
    return short_hash(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())


def read_picture_file(file: str) -> bytes:
    path = Path(file)
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_PICTURE_BYTES:
        raise ResightError(f"{file} is not a picture file of a size that can be read. Convert or remove it.")
    return path.read_bytes()


def hash_picture(data: bytes) -> int:
    return short_hash(image_data(data))


def fingerprint_picture(file: str, for_version1: bool) -> Fingerprint:
    stat_hash, data = hash_stat(file), read_picture_file(file)
    exact = (short_hash(data),) if for_version1 else ()
    return Fingerprint("picture", hash_picture(data), stat_hash, jpeg_orientation(data), version1_exact=exact)


def fingerprint_video(file: str, for_version1: bool) -> Fingerprint:
    """With `for_version1`, the first frames are decoded too, for a store that still has such hashes."""
    with needs_extra("gallery", "Reading a video"):
        from resight.video.growing import is_followed
    # A followed file's fingerprint may be provisional, and is soon out of date.
    fingerprint = _fingerprint_video.__wrapped__ if is_followed(Path(file)) else _fingerprint_video
    return fingerprint(file, hash_stat(file), for_version1)


@lru_cache(maxsize=256)
def _fingerprint_video(file: str, stat_hash: int, for_version1: bool) -> Fingerprint:
    from resight.video.frames import read_frames
    from resight.video.growing import was_continued
    from resight.video.identity import hash_packets, version1_hashes
    from resight.video.timeline import read_timeline

    duration = read_timeline(Path(file)).duration
    first_frame, checksums = hash_packets(Path(file))
    frame = next(read_frames(Path(file), quiet=True))
    rotation = 90 * round(frame.decoded.rotation / 90) % 360
    found = Fingerprint(
        "video", short_hash(first_frame), stat_hash, rotation, duration, frame.size, checksums
    )
    found = replace(found, provisional=was_continued(Path(file)))
    if not for_version1 or Path(file).is_dir():
        return found
    old = version1_hashes(Path(file))
    return replace(
        found,
        version1_exact=(as_hash(old.sampled_bytes), as_hash(finished_key(file, old.sampled_bytes))),
        version1_openings=tuple(map(as_hash, old.distinct_openings)),
        version1_still=None if old.distinct_openings else as_hash(old.opening),
    )


def same_picture(stored: Recording, found: Fingerprint) -> bool:
    if stored.version1_hash is not None:
        return stored.version1_hash in found.version1_exact
    return stored.content_hash == found.content_hash


def is_turned(stored: Recording, found: Fingerprint) -> bool:
    """Whether a tag makes the same content upright in another way than when it was stored."""
    return stored.orientation not in (None, found.orientation)


def turned_boxes(boxes: FloatArray, stored: Recording, found: Fingerprint) -> FloatArray:
    """Rows of seconds and corners in a stored video's upright frame, in that of the file that was found."""
    if found.kind != "video" or stored.orientation is None or found.orientation is None:
        return boxes
    (width, height), (seconds, left, top, right, bottom) = found.frame_size, boxes.T
    corners = {
        0: (left, top, right, bottom),
        90: (top, height - right, bottom, height - left),
        180: (width - right, height - bottom, width - left, height - top),
        270: (width - bottom, left, width - top, right),
    }
    return np.column_stack([seconds, *corners[(found.orientation - stored.orientation) % 360]])


def compare(recordings: Recordings, stored: Recording, found: Fingerprint) -> Likeness | None:
    """None if what was found is not the stored recording."""
    if stored.kind != found.kind:
        return None
    if found.kind == "picture":
        return Likeness.SAME if same_picture(stored, found) else None
    if found.kind == "series":
        old, new = (
            {content for content, _ in each} for each in (recordings.members(stored.id), found.members)
        )
        if old.isdisjoint(new):
            return None
        if new == old:
            return Likeness.SAME
        return Likeness.CUT_SHORT if new < old else Likeness.GROWN
    if stored.version1_hash is not None:
        if stored.content_hash in found.version1_exact:
            return Likeness.SAME
        return Likeness.GROWN if stored.version1_hash in found.version1_openings else None
    from resight.video.identity import one_continues_the_other

    if stored.content_hash != found.content_hash:
        return None
    checksums = recordings.packet_hashes(stored.id)
    if not one_continues_the_other(checksums, found.packet_hashes):
        return None
    if len(found.packet_hashes) == len(checksums):
        return Likeness.SAME
    return Likeness.GROWN if len(found.packet_hashes) > len(checksums) else Likeness.CUT_SHORT


def fingerprint_like(stored: Recording, file: str) -> Fingerprint:
    """A file's fingerprint, with all that is needed to compare it with `stored`."""
    fingerprint = fingerprint_video if stored.kind == "video" else fingerprint_picture
    return fingerprint(file, stored.version1_hash is not None)


def identify(recordings: Recordings, recording: Recording, found: Fingerprint) -> Recording:
    """Save a recording with the hashes of its file. Those of a longer version that was seen before stay."""
    # A turned picture is read again, unless someone was removed from it.
    keeps_boxes = recording.kind == "picture" and recording.removed_items
    orientation = TURNED if keeps_boxes and is_turned(recording, found) else found.orientation
    # Without this hash the file never counts as untouched, so the next `add` reads it whole.
    stat_hash = None if found.provisional else found.stat_hash
    recording = replace(recording, stat_hash=stat_hash, overwritten=False, orientation=orientation)
    if recording.id and compare(recordings, recording, found) == Likeness.CUT_SHORT:
        recordings.save(recording)
        return recording
    recording = replace(
        recording,
        content_hash=found.content_hash,
        version1_hash=None,
        duration=found.duration,
    )
    recording = replace(recording, id=recordings.save(recording))
    if found.kind == "video":
        recordings.save_packet_hashes(recording.id, found.packet_hashes)
    elif found.kind == "series":
        recordings.add_members(recording.id, found.members)
    return recording


def newer_fingerprints(recordings: Recordings, where: Selection) -> Iterator[tuple[Recording, Fingerprint]]:
    """For the chosen items' recordings that have only version 1's hashes, those of their unchanged files."""
    condition, parameters = where.to_sql()
    chosen = f"version1_hash IS NOT NULL AND recordings.id IN (SELECT recording FROM items WHERE {condition})"
    for stored in recordings.where(chosen, *parameters):
        try:
            found = fingerprint_like(stored, stored.file or "")
        except OSError, ResightError:
            continue
        if compare(recordings, stored, found) == Likeness.SAME:
            yield stored, found


def is_in_place(store: Store, stored: Recording) -> bool:
    """Whether the path where a recording was last seen still holds it."""
    if stored.file is None:
        return False
    try:
        if hash_stat(stored.file) == stored.stat_hash:
            return True
        found = fingerprint_like(stored, stored.file)
    except OSError, ResightError:
        return False
    with store.reading() as snapshot:
        if stored.kind == "series":
            return any(found.content_hash == content for content, _ in snapshot.recordings.members(stored.id))
        return compare(snapshot.recordings, stored, found) is not None


def recording_path(store: Store, item: Item) -> Path | None:
    """The picture or video that an item came from, but only while that file is still the same recording."""
    with store.reading() as snapshot:
        stored = snapshot.recordings.get(item.recording)
    return Path(stored.file) if stored and stored.file and is_in_place(store, stored) else None


def check_still_there(file: str, found: Fingerprint) -> None:
    """Raise an error if another video has taken a file's place, so that its people are not misfiled."""
    from resight.video.container import UnreadableVideo, reading
    from resight.video.identity import first_frame

    with reading(Path(file)), suppress(FileNotFoundError):
        if hash_stat(file) == found.stat_hash:
            return
        if short_hash(first_frame(Path(file))) == found.content_hash:
            return
    raise UnreadableVideo(f"{file} was moved or overwritten while it was being read. Add it again.")
