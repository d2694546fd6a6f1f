"""The catalog's recordings: each picture or video that was added, and what was removed from it."""

import math
import os
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, Literal

import numpy as np

from resight.arrays import FloatArray
from resight.formats.addresses import is_address, parse_address
from resight.store.catalog import IN_LIST, State, as_list, short_hash
from resight.store.items import from_microseconds, real_path, to_microseconds, utc_offset_of

# A `series` is several pictures that a list names as one track. A `stream` is an unbroken stretch of a live
# camera, of at most `LONGEST_STRETCH` seconds.
Kind = Literal["picture", "video", "series", "stream"]
FOOTAGE: tuple[Kind, ...] = ("video", "stream")
LONGEST_STRETCH = 3600.0
FOR_EVER = math.inf
TURNED = -1
# Removal by age never ends, so clips are looked for in only this many of the latest such videos.
AGED_VIDEOS_SEARCHED = 5000
# The method of a picture that was taken whole, as one person.
CROP = "crop"


@dataclass(frozen=True)
class Recording:
    """One picture or video, known by its content. Two copies of a file are two recordings.

    Attributes:
        file: Where it was last seen. None once all its items are removed, when only hashes are kept. For a
            stream, its address without anything secret.
        path_hash: Of the path where it was last seen.
        content_hash: Of a picture without its metadata, or of a video's first compressed frame.
        version1_hash: What format version 1 knew it by: a picture's file, or some decoded frames of a video.
        stat_hash: Of the file's size and times of change, so that an untouched file need not be read.
        overwritten: Whether other content has been added under its name since.
        camera, start: The labels that its new items get.
        orientation: A JPEG file's EXIF orientation or a video's rotation, where known. `TURNED` for a
            scene whose orientation changed after someone was removed from it.
        duration: A video's length in seconds.
        method: Identifies the detector or the boxes file that found its people.
        analysed: Up to which second its people are stored.
        finished: Whether the analysis reached the end of the file.
        removed_until: Whoever appears by this second stays out. `FOR_EVER` if it was removed whole.
        removed_items: How many of its items were removed.
        id: 0 until it is stored.
    """

    kind: Kind
    file: str | None
    path_hash: int = 0
    content_hash: int | None = None
    version1_hash: int | None = None
    stat_hash: int | None = None
    overwritten: bool = False
    camera: str = ""
    start: datetime | None = None
    added: datetime = field(default_factory=lambda: datetime.now(UTC))
    orientation: int | None = None
    duration: float = 0.0
    method: str = ""
    analysed: float = 0.0
    finished: bool = False
    removed_until: float | None = None
    removed_items: int = 0
    id: int = 0


FIELDS = [column.name for column in fields(Recording)]
SELECTED = ", ".join("paths.path" if name == "file" else f"recordings.{name}" for name in FIELDS)


def hash_path(file: str) -> int:
    return short_hash(os.fsencode(file))


class Recordings:
    """Reads and writes recordings through one connection to the catalog."""

    def __init__(self, catalog: sqlite3.Connection, state: State):
        self._catalog, self._state = catalog, state

    def where(self, condition: str, *parameters: Any) -> list[Recording]:
        """The recordings that meet a condition in SQL, oldest first."""
        rows = self._catalog.execute(
            f"SELECT {SELECTED}, utc_offset FROM recordings LEFT JOIN paths ON paths.id = path_id "
            f"WHERE {condition} ORDER BY +recordings.id",
            parameters,
        )
        return [_from_row(row) for row in rows]

    def get(self, recording: int) -> Recording | None:
        return next(iter(self.where("recordings.id = ?", recording)), None)

    def at_paths(self, files: Iterable[str]) -> list[Recording]:
        """Every recording that was last seen at one of these paths."""
        return self.where(f"path_hash {IN_LIST}", as_list(map(hash_path, files)))

    def with_hashes(self, hashes: Sequence[int], condition: str = "TRUE") -> list[Recording]:
        """The recordings that have one of these hashes of content, as their own or as a member's."""
        found = (
            f"SELECT id FROM recordings WHERE content_hash {IN_LIST} "
            f"UNION SELECT id FROM recordings WHERE version1_hash {IN_LIST} "
            f"UNION SELECT recording FROM members WHERE content_hash {IN_LIST}"
        )
        return self.where(f"recordings.id IN ({found}) AND {condition}", *[as_list(hashes)] * 3)

    def removed_from_around(self, checksums: bytes, length: int) -> list[Recording]:
        """The videos with removals that may overlap one with these checksums.

        They are those in which its first `length` bytes occur, or whose own first bytes occur in it.
        """
        whole = "SELECT id FROM recordings WHERE kind = 'video' AND removed_until = ?"
        aged = (
            "SELECT id FROM recordings WHERE kind = 'video' AND removed_until IS NOT NULL "
            f"ORDER BY id DESC LIMIT {AGED_VIDEOS_SEARCHED}"
        )
        with_removals = f"{whole} UNION SELECT id FROM ({aged}) UNION SELECT recording FROM tombstones"
        overlapping = (
            f"SELECT recording FROM packets WHERE recording IN ({with_removals}) "
            "AND (instr(hashes, ?) OR instr(?, substr(hashes, 1, ?)))"
        )
        return self.where(
            f"recordings.id IN ({overlapping})", FOR_EVER, checksums[:length], checksums, length
        )

    def drop_tombstones(self, recording: int) -> None:
        self._catalog.execute("DELETE FROM tombstones WHERE recording = ?", [recording])

    def version1_kinds(self) -> set[str]:
        """The kinds of which some recording is still known only by the hashes of format version 1."""
        query = "SELECT 1 FROM recordings WHERE version1_hash IS NOT NULL AND kind = ? LIMIT 1"
        return {kind for kind in ("picture", "video") if self._catalog.execute(query, [kind]).fetchall()}

    def from_source(self, source: str | Path) -> tuple[int, ...]:
        """The ids of the recordings of a file, or of every file below a folder. It need not exist now."""
        if is_address(source):
            return self._from_stream(os.fspath(source))
        names = _linked_from(real_path(source))
        folders = tuple(os.fsencode(name.rstrip(os.sep) + os.sep) for name in names)
        files = {os.fsencode(name) for name in names}
        rows = self._catalog.execute(
            "SELECT recordings.id, path FROM recordings JOIN paths ON paths.id = path_id"
        )
        found = {recording for recording, path in rows if path in files or path.startswith(folders)}
        series = f"SELECT recording FROM members JOIN items USING (recording) WHERE path_hash {IN_LIST}"
        found.update(row[0] for row in self._catalog.execute(series, [as_list(map(hash_path, names))]))
        emptied = (each for each in self.at_paths(names) if not each.file and each.removed_until != FOR_EVER)
        return tuple(sorted(found.union(each.id for each in emptied)))

    def _from_stream(self, given: str) -> tuple[int, ...]:
        """A stream is named as it is stored, or by its address if nothing of that but a login is left out.

        Another channel of the same recorder may differ only in a query, and must not be taken for it.
        """
        address = None if self.at_paths([given]) else parse_address(given)
        name = address.origin + address.target if address else given
        return tuple(each.id for each in self.at_paths([name]))

    def delete(self, recording: Recording) -> None:
        """Forget a recording that has no items, and overwrite its path."""
        self._save_path(replace(recording, file=None))
        self._catalog.execute("DELETE FROM recordings WHERE id = ?", [recording.id])

    def packet_hashes(self, recording: int) -> bytes:
        row = self._catalog.execute("SELECT hashes FROM packets WHERE recording = ?", [recording]).fetchone()
        return bytes(row[0]) if row else b""

    def members(self, recording: int) -> set[tuple[int, int]]:
        """The content hash and path hash of each picture of a series."""
        query = "SELECT content_hash, path_hash FROM members WHERE recording = ?"
        return set(self._catalog.execute(query, [recording]))

    def tombstones(self, recording: int) -> list[FloatArray]:
        """For each removed item, where it was: rows of seconds and a box's corners."""
        rows = self._catalog.execute("SELECT boxes FROM tombstones WHERE recording = ?", [recording])
        return [np.frombuffer(boxes, "<f4").reshape(-1, 5).astype(float) for (boxes,) in rows]

    def save(self, recording: Recording) -> int:
        """Insert it, or update the one with its id. Returns the id."""
        values = {name: getattr(recording, name) for name in FIELDS if name not in ("id", "file")} | {
            "path_id": self._save_path(recording),
            "start": to_microseconds(recording.start),
            "utc_offset": utc_offset_of(recording.start),
            "added": to_microseconds(recording.added),
        }
        if recording.id:
            changes = ", ".join(f"{name} = ?" for name in values)
            self._catalog.execute(
                f"UPDATE recordings SET {changes} WHERE id = ?", [*values.values(), recording.id]
            )
            return recording.id
        insert = f"INSERT INTO recordings ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self._catalog.execute(insert, list(values.values())).lastrowid or 0

    def _save_path(self, recording: Recording) -> int | None:
        """Rows of `paths` are only appended, or overwritten with as many zeros.

        Deleting or resizing rows would make SQLite move their neighbours to other pages, which can leave
        copies behind that a later erasure would miss.
        """
        path = None if recording.file is None else os.fsencode(recording.file)
        query = (
            "SELECT paths.id, path FROM recordings JOIN paths ON paths.id = path_id WHERE recordings.id = ?"
        )
        for old_id, old_path in self._catalog.execute(query, [recording.id]).fetchall():
            if old_path == path:
                return int(old_id)
            self._catalog.execute("UPDATE paths SET path = ? WHERE id = ?", [bytes(len(old_path)), old_id])
            self._state.blank_paths += 1
        if path is None:
            return None
        return self._catalog.execute("INSERT INTO paths (path) VALUES (?)", [path]).lastrowid

    def drop_blank_paths(self) -> None:
        """Write the table of paths anew, without the overwritten rows."""
        kept = self._catalog.execute(
            "SELECT id, path FROM paths WHERE substr(path, 1, 1) != x'00'"
        ).fetchall()
        self._catalog.execute("DELETE FROM paths")
        self._catalog.executemany("INSERT INTO paths VALUES (?, ?)", kept)
        self._state.blank_paths = 0

    def mark_overwritten(self, path_hash: int, but: int) -> None:
        """Note that the recording `but` is now at a path, and so the others that were there are not."""
        self._catalog.execute(
            "UPDATE recordings SET overwritten = TRUE WHERE path_hash = ? AND id != ? "
            "AND kind != 'series' AND NOT overwritten",
            [path_hash, but],
        )

    def save_packet_hashes(self, recording: int, hashes: bytes) -> None:
        self._catalog.execute("REPLACE INTO packets VALUES (?, ?)", [recording, hashes])

    def add_members(self, recording: int, members: Iterable[tuple[int, int]]) -> None:
        rows = [(recording, *member) for member in members]
        self._catalog.executemany("INSERT OR IGNORE INTO members VALUES (?, ?, ?)", rows)

    def add_tombstone(self, recording: int, places: FloatArray) -> None:
        self._catalog.execute(
            "INSERT INTO tombstones VALUES (?, ?)", [recording, places.astype("<f4").tobytes()]
        )

    def forget_removals(self, recording: int) -> None:
        """Let in again what was removed from a recording. If it has no items, it is forgotten altogether."""
        self.drop_tombstones(recording)
        for statement in (
            "UPDATE recordings SET removed_until = NULL, removed_items = 0 WHERE id = ?",
            "DELETE FROM recordings WHERE id = ? AND path_id IS NULL",
        ):
            self._catalog.execute(statement, [recording])


def _from_row(row: Sequence[Any]) -> Recording:
    values = dict(zip(FIELDS, row, strict=False))
    values["file"] = values["file"] and os.fsdecode(values["file"])
    values["added"] = from_microseconds(values["added"])
    if values["start"] is not None:
        values["start"] = from_microseconds(values["start"]).astimezone(timezone(timedelta(seconds=row[-1])))
    return Recording(**values)


def _linked_from(source: str) -> set[str]:
    """`source`, and every file and folder outside it that a link within it leads to."""
    names, unvisited = {source}, [source]
    while unvisited:
        try:
            entries = [entry for entry in os.scandir(unvisited.pop()) if not entry.name.startswith(".")]
        except OSError:
            continue
        for entry in entries:
            if entry.is_symlink():
                target = real_path(entry.path)
                if target not in names and not Path(target).is_relative_to(source):
                    names.add(target)
                    unvisited.append(target)
            elif entry.is_dir():
                unvisited.append(entry.path)
    return names
