"""A store's folder, and reading from it. `docs/formats.md` describes the files.

Readers take no writer's lock. Within `Store.reading` they hold SQLite's shared lock on the catalog, so no
change commits, and none of the vectors and crops that they can see is moved or erased.
"""

import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from secrets import randbits
from typing import Any, NamedTuple

import numpy as np

from resight.arrays import BoolArray, FloatArray, IntArray, TextArray
from resight.embedding.files import ModelSource, load, maker_of
from resight.embedding.model import Model
from resight.errors import ResightError, first_few
from resight.evaluation.calibration import Calibration
from resight.formats.versions import read_json, read_store_version
from resight.store import version1
from resight.store.catalog import CALIBRATION, CATALOG, IN_LIST, MODEL, Readers, State, address_of, as_list
from resight.store.index import AxesIndex, Index, index_identity
from resight.store.items import Entry, Item, from_microseconds, storable
from resight.store.memo import Memo, start_change_log
from resight.store.packs import Location, Packs
from resight.store.recordings import Recordings
from resight.store.selection import EVERYTHING, Moment, Names, Selection, listed, seen_by
from resight.store.vectors import VECTORS, RowFile

ITEM_COLUMNS = (
    "items.id, path, items.camera, items.start, items.added, x, y, width, height, "
    "track, first, best, last, recording, items.utc_offset, overwritten"
)
LOCATION_COLUMNS = "pack, pack_offset, size, crops, boxes"
JOINED = "items CROSS JOIN recordings ON recordings.id = recording CROSS JOIN paths ON paths.id = path_id"
ENTRIES_AT_ONCE = 512
# Steps from each camera to the next in the catalog's index, and so reads one item of each.
CAMERA_NAMES = """
WITH RECURSIVE names (name) AS (
    SELECT min(camera) FROM items
    UNION ALL SELECT (SELECT min(camera) FROM items WHERE camera > name) FROM names WHERE name IS NOT NULL
) SELECT name FROM names WHERE name IS NOT NULL
"""


class Columns(NamedTuple):
    """Some facts about many items, as arrays in the order in which the items were stored.

    Attributes:
        tracks: Whether each item is a track.
        first, last: Seconds into the recording.
        start: When the recording began, in seconds since 1970, or NaN.
    """

    ids: TextArray
    cameras: TextArray
    recordings: IntArray
    tracks: BoolArray
    first: FloatArray
    last: FloatArray
    start: FloatArray
    slots: IntArray


@dataclass
class Snapshot:
    """An open connection to the catalog, and the state that it sees."""

    catalog: sqlite3.Connection
    state: State
    _committed_changes: int = 0

    @property
    def recordings(self) -> Recordings:
        return Recordings(self.catalog, self.state)

    def commit(self) -> None:
        """For a writer: make the changes so far permanent, and begin the next transaction."""
        if self.catalog.total_changes > self._committed_changes or self.state != State.load(self.catalog):
            self.state.version = randbits(62)
            self.state.save(self.catalog)
            start_change_log(self.catalog)
            self.catalog.commit()
            self.catalog.execute("BEGIN IMMEDIATE")
            self._committed_changes = self.catalog.total_changes


class Reindexed(ResightError):
    """The store moved to another model after it was opened. Opening it again helps."""


class Store:
    """A store under the model that it had when it was opened. Each read sees the latest items.

    A store of format version 1 is migrated as it is opened or, if it cannot be written, read into memory.
    """

    def __init__(self, folder: Path, device: str = "auto"):
        self.folder, self.device, self._thread = folder, device, threading.local()
        self._memo = Memo()
        self._index: tuple[int | None, Index | AxesIndex | None] = (None, None)
        if read_store_version(folder) == 1 and version1.can_migrate(folder):
            with suppress(OSError, sqlite3.OperationalError):
                version1.migrate(folder)
        self.format_version = read_store_version(folder)
        self._view = version1.View(folder) if self.format_version == 1 else None
        self.address = self._view.address if self._view else address_of(folder / CATALOG)
        self._readers = Readers(self.address, None if self._view else folder / CATALOG)
        with self._snapshot() as snapshot:
            state = snapshot.state
            self.data, self._generation_id = state.data_folder(folder), state.generation_id
        self.vector_file = self._view.vector_file if self._view else RowFile(self.data / VECTORS, state.width)
        self.packs = self._view.packs if self._view else Packs(self.data, state.width)
        if device != "auto":  # A device that cannot be used stops the command before any work.
            _ = self.model

    @contextmanager
    def _snapshot(self) -> Iterator[Snapshot]:
        if snapshot := getattr(self._thread, "snapshot", None):
            yield snapshot
            return
        try:
            with (
                self._readers.transaction() as catalog,
                self.using(Snapshot(catalog, State.load(catalog))) as snapshot,
            ):
                yield snapshot
        except sqlite3.DatabaseError as error:
            raise ResightError(
                f"{self.folder} cannot be read: {error}. Check its permissions, or restore it from a backup."
            ) from error

    @contextmanager
    def using(self, snapshot: Snapshot) -> Iterator[Snapshot]:
        """Let this thread's reads go through `snapshot`, as a writer's must to see its own changes."""
        self._thread.snapshot = snapshot
        try:
            yield snapshot
        finally:
            self._thread.snapshot = None

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        """Let all reads within the block see one state of the store. Writers wait for its end to commit."""
        with self._snapshot() as snapshot:
            if snapshot.state.generation_id != self._generation_id:
                raise Reindexed(f"{self.folder} was reindexed just now. Try again.")
            yield snapshot

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """The rows that a statement reads from the catalog, which are the same under any model."""
        with self._snapshot() as snapshot:
            return snapshot.catalog.execute(sql, parameters).fetchall()

    @cached_property
    def model(self) -> Model:
        with self.reading():
            return load(self.data / MODEL, device=self.device)

    def check_model(self, model: ModelSource) -> None:
        if model is None:
            return
        own = self.model.info.fingerprint
        if load(maker_of(own, model)).info.fingerprint != own:
            raise ResightError(
                f"{self.folder} was filled by another model than the one given. Leave out --model to use the "
                "store's own, or move the store over with `resight gallery reindex`."
            )

    @property
    def is_current(self) -> bool:
        """False after a reindex or a migration, or once another store has been made under the same name."""
        if self._view:
            return self._view.is_current
        with self._snapshot() as snapshot:
            return snapshot.state.generation_id == self._generation_id

    @property
    def version(self) -> int:
        """Changes whenever the items do."""
        with self._snapshot() as snapshot:
            return snapshot.state.version

    @property
    def calibration(self) -> Calibration | None:
        with self.reading():
            path = self.data / CALIBRATION
            return Calibration.from_json(read_json(path)) if path.exists() else None

    @property
    def index(self) -> Index | AxesIndex | None:
        with self.reading() as snapshot:
            number = snapshot.state.index
            identity, index = self._index
            if (current := number or index_identity(self.data)) != identity:
                index = AxesIndex(self.data, number) if number else Index(self.data) if current else None
                self._index = current, index
            return index

    @property
    def memo(self) -> Memo:
        """What is remembered about the items as they are now. Use it within `reading`."""
        with self._snapshot() as snapshot:
            self._memo = memo = self._memo.at(snapshot.catalog, snapshot.state.version)
            return memo

    def filter(self, camera: Names, after: Moment, before: Moment) -> Selection:
        """A filter that could match nothing is a slip, and must not read as "the person is not there"."""
        where = seen_by(camera, after, before)
        for name in map(storable, listed(camera)):
            if not self.query("SELECT 1 FROM items WHERE camera = ? LIMIT 1", [name]):
                known = first_few(sorted(filter(None, self.camera_names()))) or " none"
                raise ResightError(f"{self.folder} has no camera '{name}'. Its cameras are:{known}")
        timed = "SELECT 1 FROM items WHERE ends IS NOT NULL LIMIT 1"
        if (after or before) and self.count() and not self.query(timed):
            raise ResightError(
                f"No item in {self.folder} has a time. Give them one with `resight gallery relabel --start`."
            )
        return where

    def _select(self, columns: str, where: Selection, tables: str = "items", rest: str = "") -> list[Any]:
        condition, parameters = where.to_sql()
        return self.query(f"SELECT {columns} FROM {tables} WHERE {condition} {rest}", parameters)

    def count(self, where: Selection = EVERYTHING) -> int:
        return len(self.slots(where))

    def cameras(self) -> dict[str, int]:
        """How many items each camera has. Empty text is the unknown camera."""
        return dict(self.query("SELECT camera, count(*) FROM items GROUP BY camera ORDER BY camera"))

    def camera_names(self) -> list[str]:
        """The keys of `cameras`, found without counting the items."""
        return [row[0] for row in self.query(CAMERA_NAMES)]

    def recordings_from(self, source: str | Path) -> tuple[int, ...]:
        """The ids of the recordings of a file, or of every file below a folder."""
        with self._snapshot() as snapshot:
            return snapshot.recordings.from_source(source)

    def item_counts(self, recordings: Sequence[int]) -> Counter[int]:
        """How many items each of these recordings has."""
        rows = self._select("recording, count(*)", Selection(recordings=tuple(recordings)), rest="GROUP BY 1")
        return Counter(dict(rows))

    def pictures(self, where: Selection = EVERYTHING) -> int:
        """How many crops the items have."""
        if where.excluded:
            others = replace(where, excluded=())
            left_out = tuple(item for item in where.excluded if where.ids is None or item in where.ids)
            return self.pictures(others) - self.pictures(replace(others, ids=left_out))
        return int(self._by_slot("crops", where).sum())

    def slots(self, where: Selection = EVERYTHING) -> IntArray:
        """The items' rows in the vector file, ascending. Erasure moves them: use them within `reading`."""
        with self._snapshot() as snapshot:
            if where.excluded:
                others = self.slots(replace(where, excluded=()))
                return others[~np.isin(others, self.slots(Selection(ids=where.excluded)))]
            return self.memo.exact(("slots", where), lambda: self._find_slots(where, snapshot.state))

    def _find_slots(self, where: Selection, state: State) -> IntArray:
        if where == EVERYTHING:
            slots = np.arange(state.slots)
            if freed := [row[0] for row in self.query("SELECT slot FROM freed")]:
                slots = np.delete(slots, freed)
        else:
            slots = np.flatnonzero(self._by_slot("1", where) > 0)
        slots.flags.writeable = False
        return slots

    def _by_slot(self, column: str, where: Selection) -> IntArray:
        """For each slot, a small whole number from its item's row, or 0 if its item is not selected."""

        def read(values: IntArray, where: Selection, tables: str = "items", rest: str = "") -> IntArray:
            # One long text is parsed several times faster than as many rows are fetched.
            texts = self._select(f"group_concat(slot), group_concat({column})", where, tables, rest)[0]
            slots, numbers = (np.fromstring(text or "", int, sep=",") for text in texts)
            values[slots] = numbers
            return values

        def read_all() -> IntArray:
            by_time_alone = where != EVERYTHING and replace(where, after=None, before=None) == EVERYTHING
            # The catalog's index of times begins with the camera.
            quickest = replace(where, cameras=tuple(self.camera_names())) if by_time_alone else where
            return read(np.zeros(count, np.uint16), quickest)

        def correct(earlier: IntArray, changed: IntArray) -> IntArray:
            values = np.zeros(count, np.uint16)
            values[: len(earlier)] = earlier[:count]
            values[changed[changed < count]] = 0
            listed_slots = ",".join(map(str, changed.tolist()))
            return read(values, where, "items INDEXED BY items_by_slot", f"AND slot IN ({listed_slots})")

        with self._snapshot() as snapshot:
            count = snapshot.state.slots
            return self.memo.exact(("by slot", column, where), read_all, correct)

    def vectors(self, slots: IntArray) -> FloatArray:
        """The mean vectors of the items in these slots, shape (N, D)."""
        with self.reading():
            return self.vector_file.read(slots)

    def columns(self, where: Selection = EVERYTHING) -> Columns:
        names = "id, camera, recording, track IS NOT NULL, first, last, start / 1e6, slot"
        rows = self._select(names, where, rest="ORDER BY position")
        kinds = (str, str, int, bool, float, float, float, int)
        return Columns(*(np.array([row[n] for row in rows], kind) for n, kind in enumerate(kinds)))

    def links(self) -> list[tuple[str, str]]:
        """The id of each track that goes on in its recorder's next file, and the id that it has there."""
        return self.query("SELECT earlier, later FROM links")

    def items(
        self,
        where: Selection = EVERYTHING,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Item]:
        """In the order in which they were stored, or the reverse."""
        order = f"ORDER BY position {'DESC' if newest_first else 'ASC'}"
        page = f"LIMIT {-1 if limit is None else max(limit, 0):d} OFFSET {offset:d}"
        return [_item(row) for row in self._select(ITEM_COLUMNS, where, JOINED, f"{order} {page}")]

    def items_at(self, slots: IntArray) -> list[Item]:
        """The items in these slots, in the same order."""
        sql = f"SELECT slot, {ITEM_COLUMNS} FROM {JOINED} WHERE slot {IN_LIST}"
        found = {row[0]: _item(row[1:]) for row in self.query(sql, [as_list(slots.tolist())])}
        return [found[slot] for slot in slots.tolist()]

    def entries(self, where: Selection = EVERYTHING, crops: bool = True) -> Iterator[list[Entry]]:
        """A batch at a time, each read by itself, so that a writer can work in between."""
        ids = [row[0] for row in self._select("id", where, rest="ORDER BY position")]
        for first in range(0, len(ids), ENTRIES_AT_ONCE):
            yield self._entries("items.id", ids[first : first + ENTRIES_AT_ONCE], crops)

    def entries_at(self, slots: IntArray, crops: bool = False) -> list[Entry]:
        """The entries in these slots, in the same order."""
        return self._entries("slot", slots.tolist(), crops)

    def entry(self, item: str) -> Entry:
        for entry in self._entries("items.id", [storable(item)], crops=True):
            return entry
        raise self.missing(item)

    def crops(self, item: str) -> Sequence[bytes]:
        return self.entry(item).crops

    def missing(self, item: str) -> ResightError:
        return ResightError(f"{self.folder} has no item '{item}'. `resight gallery list` shows the items.")

    def _entries(self, column: str, keys: Sequence[int | str], crops: bool) -> list[Entry]:
        """The entries whose `column` has one of the values `keys`, in their order."""
        with self.reading():
            selected = f"{column}, slot, {LOCATION_COLUMNS}, {ITEM_COLUMNS}"
            rows = self.query(f"SELECT {selected} FROM {JOINED} WHERE {column} {IN_LIST}", [as_list(keys)])
            means = self.vector_file.read(np.array([row[1] for row in rows], int))
            found = {}
            for row, mean in zip(rows, means, strict=True):
                record = self.packs.read(Location(*row[2:7]), crops)
                vectors = record.vectors if len(record.vectors) else mean[None]
                found[row[0]] = Entry(_item(row[7:]), vectors, record.crops, record.boxes)
        return [found[key] for key in keys if key in found]


def _item(row: Sequence[Any]) -> Item:
    """From the values of `ITEM_COLUMNS`."""
    item_id, path, camera, start, added, *box, track, first, best, last, recording, offset, overwritten = row
    start, added = None if start is None else from_microseconds(start), from_microseconds(added)
    file, seconds = os.fsdecode(path), (first, best, last)
    return Item(
        item_id, file, camera, start, added, box, track, *seconds, recording, offset, bool(overwritten)
    )
