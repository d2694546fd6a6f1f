"""The camera and the start time that a file itself gives, and where each came from."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import pairwise
from pathlib import Path

from PIL import ExifTags, Image

from resight.data.folders import camera_in_name
from resight.data.images import FORMATS
from resight.formats.times import in_zone, show_time
from resight.ingest.discovery import Found
from resight.ingest.names import camera_folders, channel_in_name, time_in_name, time_in_path

# Apple's tag keeps the offset from UTC, and survives an export that rewrites the other.
TIME_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
# A clock that was never set gives 1904, 1970 or 2000.
FIRST_REAL_YEAR = 2001
MOST_LINES = 12

FOLDER, NAME, TAG, EXIF = "folder", "file name", "creation_time", "EXIF"
NO_ZONE = "the time in the {} has no zone: give --timezone"
CLOCK_CHANGE = "the time in the {} lies in the hour in which the clocks change: give --timezone as an offset"
SHARED_TIME = "segments state the same start: name each by its own time, and give --timezone"

# The times that a file states, by their origin and in order of preference.
Times = dict[str, datetime | None]


@dataclass(frozen=True)
class Labels:
    """A file's camera and start time. Either may be unknown.

    Attributes:
        camera_from: Where the camera came from, such as "folder" or "file name".
        start_from: Where the start came from. With no start, this is empty or says why a time was not used.
    """

    camera: str = ""
    start: datetime | None = None
    camera_from: str = ""
    start_from: str = ""


def label_picture(path: Path, zone: tzinfo | None = None) -> Labels:
    """The labels of a picture. Its folder is often a person's name, and so is never taken for a camera."""
    camera = camera_in_name(path)
    start, start_from = _first_usable({EXIF: _exif_time(path), NAME: time_in_name(path.name)}, zone)
    return Labels(camera, start, NAME if camera else "", start_from)


def label_videos(
    found: Found, zone: tzinfo | None = None, camera: str | None = None, only: Collection[Path] | None = None
) -> dict[Path, Labels]:
    """The labels of the videos that were found.

    Args:
        zone: The zone of times that state none.
        camera: The camera that the user gave. It is not applied, but tells which videos share a camera.
        only: Label just these.
    """
    wanted = set(found.videos if only is None else only)
    # The video before each is read too, to see whether a time was merely copied from it.
    read = wanted | {earlier for earlier, path in pairwise(found.videos) if path in wanted}
    folders = _folder_cameras(found.subfolders)
    cameras = {path: _video_camera(path, folders[path]) for path in read}
    per_folder = Counter(path.parent for path in found.videos)
    # The name goes first because exporting a video often rewrites the tag.
    times = {path: {NAME: _named_time(path, found, per_folder), TAG: _tagged_time(path)} for path in read}
    shared = _forget_shared_times(times, {path: camera or name for path, (name, _) in cameras.items()})
    labels = {}
    for path in [video for video in found.videos if video in wanted]:
        name, camera_from = cameras[path]
        start, start_from = _first_usable(times[path], zone)
        labels[path] = Labels(name, start, camera_from, start_from or (SHARED_TIME if path in shared else ""))
    return labels


def describe_labels(labels: Mapping[Path, Labels], zone: tzinfo | None = None) -> list[str]:
    """A line for each group of files whose labels came from the same places."""
    groups: dict[tuple[str, str, bool, str], list[Path]] = defaultdict(list)
    for path, each in labels.items():
        groups[each.camera, each.camera_from, each.start is None, each.start_from].append(path)
    lines = []
    for (camera, camera_from, _, start_from), paths in groups.items():
        files = paths[0].name if len(paths) == 1 else f"{len(paths):,} files"
        where = f"camera {camera} (from {camera_from})" if camera else "no camera"
        if starts := [start for path in paths if (start := labels[path].start)]:
            when = f"starting {show_time(min(starts), zone)} (from {start_from})"
        else:
            when = f"no time ({start_from})" if start_from else "no time"
        lines.append(f"{files}: {where}, {when}")
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"and {len(lines) - MOST_LINES:,} more groups of files"]
    return lines


def _first_usable(times: Times, zone: tzinfo | None) -> tuple[datetime | None, str]:
    """The first time whose zone is known, with its origin; or else None, with the reason."""
    reason = ""
    for origin, time in times.items():
        if time is None:
            continue
        if time.tzinfo is not None:
            return time, origin
        if zone is not None and (placed := in_zone(time, zone)):
            return placed, origin
        reason = reason or (CLOCK_CHANGE if zone else NO_ZONE).format(origin)
    return None, reason


def _video_camera(path: Path, folder: str) -> tuple[str, str]:
    """A video's camera and where it came from, given the camera that its folders name."""
    candidates = [(camera_in_name(path), NAME), (folder, FOLDER), (channel_in_name(path.name), NAME)]
    return next((each for each in candidates if each[0]), ("", ""))


def _folder_cameras(subfolders: Mapping[Path, tuple[str, ...]]) -> dict[Path, str]:
    """Each video's innermost camera folder, with the folders above it where two cameras share a name."""
    chains = {path: camera_folders(folders) for path, folders in subfolders.items()}
    uses = Counter(chain[-1:] for chain in set(chains.values()))
    return {path: "/".join(chain if uses[chain[-1:]] > 1 else chain[-1:]) for path, chain in chains.items()}


def _named_time(path: Path, found: Found, per_folder: Counter[Path]) -> datetime | None:
    """The time in a video's name, or in it and its folders together, as in `2026-05-04/093000.mp4`."""
    if (stem := path.stem).isdecimal() and len(stem) == len("HHMMSS"):
        # Such a name is a count if the next or the last number is there too, or may be about to come.
        neighbours = (path.with_stem(f"{int(stem) + step:06}") for step in (-1, 1))
        if any(other in found.subfolders for other in neighbours) or (
            int(stem) <= 1 and per_folder[path.parent] == 1
        ):
            return None
    return time_in_name(path.name) or time_in_path(found.subfolders[path], path.name)


def _tagged_time(path: Path) -> datetime | None:
    from resight.video.container import UnreadableVideo, open_video

    try:
        with open_video(path) as (container, stream):
            tags = {name.lower(): text for name, text in (stream.metadata | container.metadata).items()}
    except UnreadableVideo:
        return None
    for name in TIME_TAGS:
        with suppress(ValueError):
            if FIRST_REAL_YEAR <= (time := datetime.fromisoformat(tags.get(name, ""))).year < 2200:
                return time
    return None


def _forget_shared_times(times: Mapping[Path, Times], cameras: Mapping[Path, str]) -> set[Path]:
    """Clear each time that several segments of one camera have, and return those segments.

    Segments are videos whose names differ only in their digits. Where the camera is unknown, such videos may
    be different cameras' instead, unless their names hold different times.
    """
    groups: dict[tuple[str, str, str, datetime], list[Path]] = defaultdict(list)
    for path, each in times.items():
        for origin, time in each.items():
            if time:
                groups[origin, cameras[path], re.sub(r"\d", "", path.stem), time].append(path)
    shared = set()
    for (origin, camera, _, _), paths in groups.items():
        if len({path.stem if camera else time_in_name(path.name) for path in paths}) > 1:
            shared.update(paths)
            for path in paths:
                times[path][origin] = None
    return shared


def _exif_time(path: Path) -> datetime | None:
    try:
        with Image.open(path, formats=FORMATS) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        written = tags[ExifTags.Base.DateTimeOriginal].strip("\0 ")
        offset = tags.get(ExifTags.Base.OffsetTimeOriginal, "").strip("\0 :")
        return datetime.strptime(written + offset, "%Y:%m:%d %H:%M:%S%z" if offset else "%Y:%m:%d %H:%M:%S")
    except Exception:  # Missing and damaged tags raise all kinds.
        return None
