"""Stores of format version 1, which kept everything in one LanceDB table and a file `ledger.json`.

Migration writes the new files beside the old ones, and then raises the version in the store's marker. Until
then the store is a whole version 1 store, and an interrupted migration starts again.
"""

import hashlib
import re
import shutil
import sqlite3
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from os import W_OK, access
from pathlib import Path
from typing import Any

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.errors import ResightError, needs_extra
from resight.formats.atomic import atomic_path
from resight.formats.picture_files import image_data
from resight.formats.versions import read_json, read_store_version, write_store_version
from resight.progress import log, progress_bar
from resight.store.catalog import CATALOG, State, address_of, create_catalog, insert_items, locked, short_hash
from resight.store.index import build_index_if_due
from resight.store.items import Entry, Item, storable
from resight.store.packs import Location, Packs, Record, encode_record
from resight.store.recordings import CROP, FOR_EVER, Kind, Recording, Recordings, hash_path
from resight.store.vectors import VECTORS, RowFile

LEDGER, TABLE = "ledger.json", "items.lance"
ROWS_AT_ONCE = 512
SPARE_BYTES = 16 << 20

Places = list[tuple[int, int, int]]
_LEFT_ALONE: set[Path] = set()


class Table:
    """A version 1 store's table and ledger, opened to be read."""

    def __init__(self, folder: Path):
        with needs_extra("gallery", "A store of format version 1"):
            import lancedb  # Slow to import, and nothing else needs it.
        self.ledger = read_json(folder / LEDGER) if (folder / LEDGER).exists() else {}
        try:
            self.data = _latest_generation(folder)
            self._table = lancedb.connect(self.data.resolve()).open_table("items")
        except (ValueError, RuntimeError) as error:
            raise ResightError(f"{folder} has lost its table. Restore it from a backup.") from error
        self.count: int = self._table.count_rows()
        self.width: int = self._table.schema.field("vector").type.list_size

    def read(self, rows: Sequence[int], with_crops: bool) -> list[tuple[Entry, dict[str, Any]]]:
        """The entries at ascending positions in the table, each with its row's other values."""
        names = [name for name in self._table.schema.names if with_crops or name != "crops"]
        batch = (
            self._table.take_offsets(list(rows))
            .select([*names, "_rowoffset"])
            .to_arrow()
            .sort_by("_rowoffset")
        )
        means = batch["vector"].combine_chunks().flatten().to_numpy().reshape(-1, self.width)
        entries = []
        plain = batch.drop_columns(["vector", "crop_vectors"]).to_pylist()
        for row, mean, several in zip(plain, means, batch["crop_vectors"], strict=True):
            vectors = (several.values.to_numpy() if len(several) else mean).reshape(-1, self.width)
            kept = {
                name: row[name]
                for name in ("camera", "start", "added", "box", "track", "first", "best", "last")
            }
            boxes = np.array(sorted(row["places"]), float).reshape(-1, 5)
            item = Item(row["id"], _unescaped(row["source"]), **kept)
            entries.append((Entry(item, vectors, row.get("crops", ()), boxes), row))
        return entries


def _latest_generation(folder: Path) -> Path:
    numbers = [path.parent.name.removeprefix("data-") for path in folder.glob(f"data-*/{TABLE}")]
    return folder / f"data-{max(int(number) for number in numbers if number.isdigit())}"


def _unescaped(source: str) -> str:
    """Version 1 spelled out the bytes of a path that are not UTF-8."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda match: chr(int(match[1], 16)), source)


def as_hash(hexadecimal: str) -> int:
    """One of version 1's hashes, as the catalog stores it."""
    return int.from_bytes(bytes.fromhex(hexadecimal), signed=True)


def finished_key(file: str, sampled_bytes: str) -> str:
    """The key under which the ledger lists a video that was read to its end, given the hash of its bytes."""
    return hashlib.sha256(ascii((storable(file), sampled_bytes)).encode()).hexdigest()[:16]


def _recording_of(item: Item, row: dict[str, Any], ledger: dict[str, Any]) -> Recording:
    """A video's `content_hash` is its sampled bytes, until its file is next seen and its packets are read."""
    picture = Recording(
        "picture",
        item.file,
        hash_path(item.file),
        version1_hash=as_hash(row["content"]),
        camera=item.camera,
        start=item.start,
        added=item.added,
        method=CROP,
        finished=True,
    )
    if item.track is None:
        return picture
    method = ledger.get("videos", {}).get(finished_key(item.file, row["stamp"]))
    return replace(
        picture,
        kind="video",
        content_hash=as_hash(row["stamp"]),
        method=method or "",
        finished=method is not None,
    )


def _rehashed(recording: Recording) -> Recording:
    """A picture whose file is still there and unchanged, with the hash that ignores its tags."""
    path = Path(recording.file or "")
    with suppress(OSError):
        if (
            recording.kind == "picture"
            and path.is_file()
            and short_hash(data := path.read_bytes()) == recording.version1_hash
        ):
            return replace(recording, content_hash=short_hash(image_data(data)), version1_hash=None)
    return recording


def _convert(
    table: Table,
    catalog: sqlite3.Connection,
    with_crops: bool,
    keep: Callable[[State, list[Entry], list[int]], Places],
) -> State:
    """Fill a new catalog.

    Args:
        keep: Stores the contents of some entries, given their rows in the table, and returns their places.
    """
    state = State(table.width, int(table.data.name.removeprefix("data-")))
    recordings, erasing = Recordings(catalog, state), set(table.ledger.get("erasing", ()))
    known: dict[tuple[str, str], int] = {}
    for rows in _batches(table.count):
        entries, kept_rows = [], []
        for number, (entry, row) in zip(rows, table.read(rows, with_crops), strict=True):
            if entry.item.id not in erasing:
                if (key := (row["source"], row["stamp"])) not in known:
                    recording = _recording_of(entry.item, row, table.ledger)
                    known[key] = recordings.save(_rehashed(recording) if with_crops else recording)
                entries.append(entry._replace(item=replace(entry.item, recording=known[key])))
                kept_rows.append(number)
        if entries:
            insert_items(catalog, state, entries, keep(state, entries, kept_rows))
    catalog.execute(
        "UPDATE recordings SET (duration, analysed) = "
        "(SELECT max(last), max(last) * finished FROM items WHERE recording = recordings.id) "
        "WHERE kind = 'video'"
    )
    _convert_removals(recordings, table.ledger, {finished_key(*key) for key in known})
    return state


def _convert_removals(recordings: Recordings, ledger: dict[str, Any], with_items: set[str]) -> None:
    """Give each of the ledger's removals a recording. `with_items` are the keys of videos that have items."""
    removed = ledger.get("removed", {})
    for opening, places in removed.items():
        kind: Kind = "video" if places else "picture"
        until = ledger.get("removed_until", {}).get(opening) if places else FOR_EVER
        recording = recordings.save(
            Recording(kind, None, version1_hash=as_hash(opening), removed_until=until, removed_items=1)
        )
        # The ledger does not say which places were one track's.
        for place in places:
            recordings.add_tombstone(recording, np.array([place]))
    # A finished video with no items may be a removed one. While its file is unchanged it is not analysed
    # again, which keeps it out even if the decoder now gives other pixels.
    for key, method in ledger.get("videos", {}).items() if any(removed.values()) else ():
        if key not in with_items:
            finished = Recording("video", None, method=method, finished=True)
            recordings.save(replace(finished, content_hash=as_hash(key), version1_hash=as_hash(key)))


def _batches(count: int) -> Iterator[range]:
    with progress_bar("Reading format version 1", count, shown=count > ROWS_AT_ONCE) as show:
        for first in range(0, count, ROWS_AT_ONCE):
            yield range(first, min(first + ROWS_AT_ONCE, count))
            show(first + ROWS_AT_ONCE, "")


def has_table(folder: Path) -> bool:
    return any(folder.glob(f"data-*/{TABLE}"))


def _room_needed(folder: Path) -> int:
    """About how many more bytes must be free before the store can be migrated."""
    try:
        size = sum(file.stat().st_size for file in folder.glob(f"data-*/{TABLE}/data/*"))
    except FileNotFoundError:  # Another process has just migrated it.
        return 0
    return int(1.2 * size) + SPARE_BYTES - shutil.disk_usage(folder).free


def forbid_migration(folder: Path) -> None:
    """Let no reader in this process migrate this store, as for a server that must write nothing."""
    _LEFT_ALONE.add(folder.resolve())


def can_migrate(folder: Path) -> bool:
    """Whether a reader should migrate a store, rather than read it into memory."""
    if folder.resolve() in _LEFT_ALONE:
        return False
    return bool(access(folder, W_OK) and folder.stat().st_mode & 0o222) and _room_needed(folder) <= 0


def migrate(folder: Path) -> None:
    with locked(folder):
        if read_store_version(folder) != 1:
            return
        table = Table(folder)
        log.info("Moving %s to store format version 2. Earlier releases will not open it.", folder)
        _delete_new_files(folder, table.data)
        if (needed := _room_needed(folder)) > 0:
            raise ResightError(
                f"{folder} has format version 1, and moving it to version 2 needs room for a second copy. "
                f"Free {needed / 1e6 + 1:,.0f} MB more on its disk, or move it to a larger one."
            )
        try:
            _write_new_files(folder, table)
        except BaseException:
            _delete_new_files(folder, table.data)
            raise
        write_store_version(folder)
        delete_old_files(folder, table.data)


def _write_new_files(folder: Path, table: Table) -> None:
    vectors, packs = RowFile(table.data / VECTORS, table.width), Packs(table.data, table.width)

    def keep(state: State, entries: list[Entry], _: list[int]) -> Places:
        vectors.write(state.slots, np.array([entry.mean for entry in entries]))
        return packs.append(state, [encode_record(entry) for entry in entries])

    with (
        atomic_path(folder / CATALOG) as scratch,
        closing(create_catalog(address_of(scratch, "rwc"))) as catalog,
    ):
        state = _convert(table, catalog, True, keep)
        build_index_if_due(table.data, state, vectors)
        state.save(catalog)
        catalog.commit()


def _delete_new_files(folder: Path, data: Path) -> None:
    """Delete what an interrupted migration wrote."""
    at_top, in_data = (f"{CATALOG}*", ".*.partial"), (VECTORS, "crops-*.pack", "index-*")
    for parent, patterns in ((folder, at_top), (data, in_data)):
        for file in [file for pattern in patterns for file in parent.glob(pattern)]:
            file.unlink()


def delete_old_files(folder: Path, data: Path) -> None:
    """Delete what is left of version 1 in a migrated store."""
    for stale in (data / TABLE, folder / ".building"):
        if stale.exists():
            shutil.rmtree(stale)
    (folder / LEDGER).unlink(missing_ok=True)


class _RowsInMemory(RowFile):
    """Stands in for the vector file."""

    def __init__(self, rows: FloatArray):
        super().__init__(Path(), rows.shape[1])
        self._mapped = rows

    def read(self, slots: IntArray) -> FloatArray:
        return self._mapped[slots]


class _RecordsInTable(Packs):
    """Stands in for the packs. A location's offset is a row of the table."""

    def __init__(self, table: Table):
        super().__init__(table.data, table.width)
        self._table = table

    def read(self, location: Location, with_crops: bool) -> Record:
        if not with_crops and location.crops == 1 and not location.boxes:
            return Record(np.empty((0, self._table.width)), [], np.empty((0, 5)))
        ((entry, _),) = self._table.read([location.offset], with_crops)
        return Record(entry.vectors, list(entry.crops), entry.boxes)


class View:
    """A version 1 store that cannot be migrated, with its catalog and vectors held in memory."""

    def __init__(self, folder: Path):
        self._folder, self._changed = folder, _last_changes(folder)
        table = Table(folder)
        rows = np.empty((table.count, table.width), np.float32)

        def keep(state: State, entries: list[Entry], numbers: list[int]) -> Places:
            rows[state.slots : state.slots + len(entries)] = [entry.mean for entry in entries]
            return [(0, number, 0) for number in numbers]

        self.address = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
        # A database in memory lasts as long as one connection to it is open.
        catalog = create_catalog(self.address)
        weakref.finalize(self, catalog.close)
        _convert(table, catalog, False, keep).save(catalog)
        catalog.commit()
        self.vector_file, self.packs = _RowsInMemory(rows), _RecordsInTable(table)

    @property
    def is_current(self) -> bool:
        return self._changed == _last_changes(self._folder)


def _last_changes(folder: Path) -> set[Path]:
    return set(folder.glob(f"data-*/{TABLE}/_versions/*"))
