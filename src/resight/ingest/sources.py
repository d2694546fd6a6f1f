"""What `gallery add` was asked to do, checked before the store is touched."""

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

from resight.data.images import SUFFIXES
from resight.data.table import read_rows
from resight.errors import ResightError, first_few
from resight.formats.times import parse_time
from resight.ingest.discovery import Found, discover
from resight.ingest.recognition.files import hash_stat
from resight.store.items import real_path, storable
from resight.store.recordings import Kind, Recording
from resight.store.store import Store

if TYPE_CHECKING:
    from resight.video.mot import BoxFile


@dataclass(frozen=True)
class AddOptions:
    """The options of one `add`.

    Attributes:
        camera, start: Labels for what has none yet.
        relabels: Whether they replace stored labels too, as they do when a single file is named.
        zone: For times that are written without one.
        boxes: The one video's tracks, if they are not to be detected.
        boxes_file_hash: Of that file's bytes, by which format version 1 identified it.
        detector: Identifies the detector that was named. If empty, people found in any way are up to date.
        pictures: Whether pictures are `crops`, `scenes`, or either (`auto`).
        restore: Whether to add even what was removed.
    """

    camera: str = ""
    start: datetime | None = None
    relabels: bool = False
    zone: tzinfo | None = None
    boxes: BoxFile | None = None
    boxes_file_hash: str | None = None
    detector: str = ""
    pictures: str = "auto"
    restore: bool = False


@dataclass(frozen=True)
class Source:
    """One picture, video or series of pictures to add.

    Attributes:
        path: As it was named or found. Labels are read from this name.
        file: The same, absolute and with its links followed.
        camera, start: The labels that a list gives it.
        rows: The pictures of a series, in the order of time.
        track: The number of a series in its list.
    """

    kind: Kind
    path: Path
    file: str
    camera: str = ""
    start: datetime | None = None
    rows: tuple[Source, ...] = ()
    track: int | None = None

    def seconds_until(self, row: Source) -> float:
        """From a series' start to one of its rows, or 0 if either has no time."""
        return (row.start - self.start).total_seconds() if row.start and self.start else 0.0


@dataclass(frozen=True)
class Sources:
    """All that one `add` reads.

    Attributes:
        found: Also lists the files that were passed over.
        settled: The videos that are stored with a time and are untouched, so that their tags need no reading.
    """

    pictures: list[Source]
    series: list[Source]
    videos: list[Source]
    found: Found
    settled: set[Path]

    def is_just(self, paths: Sequence[Path]) -> bool:
        """Whether `paths` name one picture or video itself, and not a folder or a list."""
        return len(paths) == 1 and [source.path for source in (*self.pictures, *self.videos)] == [paths[0]]

    def __len__(self) -> int:
        return len(self.pictures) + len(self.series) + len(self.videos)


def with_boxes(options: AddOptions, boxes: Path, sources: Sources) -> AddOptions:
    """The options with a boxes file, which is checked against its video."""
    if len(sources.videos) != 1 or options.detector:
        raise ResightError("--boxes gives the tracks of one video. Add one video with it, and no --detector.")
    from resight.video.mot import BoxFile  # It needs PyAV.

    read = BoxFile(boxes, sources.videos[0].path)
    file_hash = hashlib.sha256(boxes.read_bytes()).hexdigest()[:16] if boxes.is_file() else None
    return replace(options, boxes=read, boxes_file_hash=file_hash)


def find_sources(paths: Sequence[Path], store: Store | None, zone: tzinfo | None) -> Sources:
    """The files that `paths` name, hold or list. One that is reached in several ways counts once."""
    settled: set[Path] = set()
    stored_pictures = _pictures_below(store, [path for path in paths if path.is_dir()]) if store else set()

    def known(path: Path) -> str | None:
        """What the store has a file as, which saves opening it."""
        if os.path.abspath(path) in stored_pictures:  # noqa: PTH100
            return "picture"
        stored = None if store is None or path.suffix.lower() in SUFFIXES else _untouched_video(store, path)
        if stored and stored.start:
            settled.add(path)
        return "video" if stored else None

    found = discover(paths, known=known)
    listed = [source for table in found.tables for source in _read_list(table, zone, found.skipped)]
    series = [source for source in listed if source.kind == "series"]
    in_series = {row.file for source in series for row in source.rows}
    single = _with_kinds([source for source in listed if source.kind != "series"], found, known)
    folders: dict[str, str] = {}
    files: dict[str, Source] = {}
    for source in (
        *single,
        *(Source("picture", path, _resolved(path, folders)) for path in found.pictures),
        *(Source("video", path, _resolved(path, folders)) for path in found.videos),
    ):
        if source.file not in in_series:
            files.setdefault(source.file, source)
    if not files and not series:
        if found.skipped:
            raise ResightError(f"None of the files can be read:{first_few(found.skipped)}")
        raise ResightError(
            f"There are no pictures or videos in: {', '.join(map(str, paths))}. Check the path."
        )
    pictures = [source for source in files.values() if source.kind == "picture"]
    videos = [source for source in files.values() if source.kind == "video"]
    return Sources(pictures, series, videos, found, settled)


def _with_kinds(rows: Sequence[Source], found: Found, known: Callable[[Path], str | None]) -> list[Source]:
    """A list's rows, each as a picture or a video. The videos and the unreadable files join `found`."""
    listed = discover([row.path for row in rows], known=known)
    found.videos.extend(listed.videos)
    found.subfolders.update(listed.subfolders)
    found.skipped.extend(listed.skipped)
    kinds: dict[Path, Kind] = dict.fromkeys(listed.pictures, "picture")
    kinds.update(dict.fromkeys(listed.videos, "video"))
    return [replace(row, kind=kinds[row.path]) for row in rows if row.path in kinds]


def _pictures_below(store: Store, folders: Sequence[Path]) -> set[str]:
    """The paths of the stored pictures within these folders, and perhaps of some beside them."""
    if not folders:
        return set()
    prefix = os.fsencode(os.path.commonpath([real_path(folder) for folder in folders]))
    query = (
        "SELECT path FROM recordings JOIN paths ON paths.id = path_id "
        "WHERE kind = 'picture' AND substr(path, 1, ?) = ?"
    )
    return {os.fsdecode(row[0]) for row in store.query(query, [len(prefix), prefix])}


def _untouched_video(store: Store, path: Path) -> Recording | None:
    with store.reading() as snapshot:
        here = snapshot.recordings.at_paths([real_path(path)])
    return next(
        (each for each in here if each.kind == "video" and each.stat_hash == hash_stat(str(path))), None
    )


def _resolved(path: Path, folders: dict[str, str]) -> str:
    """As `real_path`, but resolving each folder only once, and making no `Path`, which is slow."""
    folder, name = os.path.split(path)
    if name in ("", ".", "..") or os.path.islink(path):  # noqa: PTH114
        return real_path(path)
    if folder not in folders:
        folders[folder] = real_path(folder).rstrip(os.sep) + os.sep
    return folders[folder] + name


def _read_list(table: Path, zone: tzinfo | None, skipped: list[str]) -> list[Source]:
    """A source for each row with no track, and one for all the rows of each camera's track."""
    rows: dict[str, tuple[Source, str]] = {}
    lines = list(read_rows(table, required=("path",), optional=("camera", "track", "time")))
    for row in lines:
        try:
            path = row.file("path")
        except ResightError as error:
            skipped.append(str(error))
            continue
        track = row.label("track")
        time = parse_time(row["time"], f"{row.where}: the time", zone) if row["time"] else None
        source = Source("picture", path, real_path(path), storable(row.label("camera")), time)
        earlier, earlier_track = rows.setdefault(source.file, (source, track))
        if (earlier.camera, earlier.start, earlier_track) != (source.camera, source.start, track):
            raise ResightError(f"{row.where}: {row['path']} is listed above with other labels. Keep one row.")
    if not lines:
        raise ResightError(f"{table} lists no files. Give a row for each below the header.")
    tracks = defaultdict(list)
    for source, track in rows.values():
        if track and track != "-1":
            tracks[source.camera, track].append(source)
    alone = [source for source, track in rows.values() if track in ("", "-1")]
    return alone + [
        _series(members, int(track) if track.isdecimal() and len(track) < 19 else number)
        for number, ((_, track), members) in enumerate(tracks.items(), start=1)
    ]


def _series(rows: list[Source], track: int) -> Source:
    ordered = tuple(sorted(rows, key=lambda row: row.start.timestamp() if row.start else math.inf))
    return replace(ordered[0], kind="series", rows=ordered, track=track)
