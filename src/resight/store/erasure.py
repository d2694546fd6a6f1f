"""Erasure, in steps that the next writer finishes if one is interrupted.

Items leave the catalog first, and their places are noted in the table `freed`. Their records are then
overwritten with zeros, and the last rows of the vector file move into their slots. So the work follows the
number of items erased, and needs almost no free disk.
"""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from secrets import randbits

import numpy as np

from resight.arrays import IntArray
from resight.progress import progress_bar
from resight.store import index, version1
from resight.store.catalog import IN_LIST, State, as_list, generations
from resight.store.decisions import forget_items
from resight.store.items import Entry, to_microseconds
from resight.store.packs import Location, Packs
from resight.store.recordings import FOR_EVER, LONGEST_STRETCH, Recording
from resight.store.selection import Selection
from resight.store.store import LOCATION_COLUMNS, Snapshot, Store
from resight.store.vectors import VECTORS, RowFile

# Bounds SQLite's journal, which needs free disk.
ERASED_AT_ONCE = 1000
SPARE_PATHS = 1000
HAS_ITEMS = "EXISTS (SELECT 1 FROM items WHERE recording = recordings.id {})"


def remove(store: Store, snapshot: Snapshot, where: Selection) -> int:
    """Erase items, and keep them out from now on. Returns how many.

    A recording that is chosen by its source stays out whole, however long it grows. One that loses all its
    items by their age stays out as far as it has been seen.
    """
    ids = store.columns(where).ids.tolist()
    begin(snapshot, ids)
    for recording in [] if where.ids else _chosen_whole(snapshot, where):
        seen = recording.duration if recording.finished else recording.analysed
        until = seen if where.older_than else FOR_EVER
        marked = replace(recording, removed_until=max(until, recording.removed_until or 0))
        if until == FOR_EVER:
            snapshot.recordings.drop_tombstones(recording.id)
        is_empty = not store.item_counts([recording.id])
        snapshot.recordings.save(_emptied(marked) if is_empty else marked)
    snapshot.commit()
    finish(store, snapshot)
    if not where.ids:
        _forget_stretches(snapshot, where)
    return len(ids)


def _forget_stretches(snapshot: Snapshot, where: Selection) -> None:
    """Delete the chosen recordings of streams that have no items left, since none can be added again.

    One that is still being written keeps its tombstones. One whose writer was killed never finishes.
    """
    abandoned = datetime.now(UTC) - timedelta(seconds=2 * LONGEST_STRETCH)
    conditions = "kind = 'stream' AND (finished OR start < ?) AND NOT " + HAS_ITEMS.format("")
    parameters: list[object] = [to_microseconds(abandoned)]
    if where.recordings is not None:
        conditions += f" AND recordings.id {IN_LIST}"
        parameters.append(as_list(where.recordings))
    if where.older_than:
        conditions += " AND start + duration * 1e6 < ?"
        parameters.append(to_microseconds(where.older_than))
    for recording in snapshot.recordings.where(conditions, *parameters):
        snapshot.recordings.delete(recording)


def _chosen_whole(snapshot: Snapshot, where: Selection) -> list[Recording]:
    """The videos that will lose all their items, and the chosen recordings in which nobody was found."""
    conditions = [
        "kind != 'stream'",
        "path_id IS NOT NULL" if where.older_than else "TRUE",
        f"(kind = 'video' OR NOT {HAS_ITEMS.format('')})",
        f"NOT {HAS_ITEMS.format('AND items.id NOT IN erasing')}",
    ]
    parameters: list[object] = []
    if where.recordings is not None:
        conditions.append(f"recordings.id {IN_LIST}")
        parameters.append(as_list(where.recordings))
    if where.older_than:
        conditions.append(f"({HAS_ITEMS.format('')} OR coalesce(start + duration * 1e6, added) < ?)")
        parameters.append(to_microseconds(where.older_than))
    return snapshot.recordings.where(" AND ".join(conditions), *parameters)


def begin(snapshot: Snapshot, ids: Sequence[str]) -> None:
    """Note items for `finish`, which erases those that are still stored and drops all from decisions."""
    snapshot.catalog.execute("INSERT OR IGNORE INTO erasing SELECT value FROM json_each(?)", [as_list(ids)])


def release(snapshot: Snapshot, ids: Sequence[str]) -> None:
    """Take items out of the catalog, and note their places for `finish` to overwrite."""
    chosen, catalog = [as_list(ids)], snapshot.catalog
    catalog.execute(
        f"INSERT INTO freed SELECT slot, pack, pack_offset, size FROM items WHERE id {IN_LIST}", chosen
    )
    catalog.execute(f"DELETE FROM items WHERE id {IN_LIST}", chosen)
    snapshot.state.version = randbits(62)


def finish(store: Store, snapshot: Snapshot) -> list[str]:
    """Carry out all the erasure that has been committed. Returns the ids of the items."""
    _overwrite_freed(store, snapshot)
    ids = [row[0] for row in store.query("SELECT id FROM erasing")]
    if not ids:
        return []
    # From the last slot down, so that no row is moved only to be erased later.
    doomed = [
        row[0] for row in store.query("SELECT slot FROM erasing CROSS JOIN items USING (id) ORDER BY 1 DESC")
    ]
    with progress_bar("Erasing", len(doomed), shown=len(doomed) > ERASED_AT_ONCE) as show:
        for first in range(0, len(doomed), ERASED_AT_ONCE):
            _entomb(store, snapshot, store.entries_at(np.array(doomed[first : first + ERASED_AT_ONCE])))
            snapshot.commit()
            _overwrite_freed(store, snapshot)
            show(first + ERASED_AT_ONCE, "")
    forget_items(store.folder, ids)
    snapshot.catalog.execute("DELETE FROM erasing")
    state = snapshot.state
    if state.blank_paths > state.slots + SPARE_PATHS:
        snapshot.recordings.drop_blank_paths()
    snapshot.commit()
    sweep(store.folder, state)
    return ids


def _entomb(store: Store, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
    """Release entries, and leave with their recordings what is needed to know them again."""
    release(snapshot, [entry.item.id for entry in entries])
    by_recording = defaultdict(list)
    for entry in entries:
        by_recording[entry.item.recording].append(entry)
    left = store.item_counts(list(by_recording))
    for recording in snapshot.recordings.where(f"recordings.id {IN_LIST}", as_list(by_recording)):
        if recording.kind == "stream" and recording.finished:
            continue
        # A stream that has lost its last item goes on, under the same name.
        own, is_empty = by_recording[recording.id], not left[recording.id] and recording.kind != "stream"
        until = FOR_EVER if is_empty and recording.kind != "video" else recording.removed_until
        for entry in own:
            if until is None or entry.item.first > until:
                snapshot.recordings.add_tombstone(recording.id, entry.places)
        marked = replace(recording, removed_until=until, removed_items=recording.removed_items + len(own))
        snapshot.recordings.save(_emptied(marked) if is_empty else marked)


def _emptied(recording: Recording) -> Recording:
    """Without its path. Only a video that may still grow and yield new tracks keeps its labels."""
    if recording.removed_until == FOR_EVER or recording.kind != "video":
        return replace(recording, file=None, camera="", start=None, removed_until=FOR_EVER)
    return replace(recording, file=None)


def _overwrite_freed(store: Store, snapshot: Snapshot) -> None:
    freed = store.query("SELECT slot, pack, pack_offset, size FROM freed ORDER BY pack, pack_offset")
    if not freed:
        return
    by_pack = defaultdict(list)
    for _, *place in freed:
        by_pack[place[0]].append(tuple(place))
    for pack, places in by_pack.items():
        _clear_pack(store, snapshot, pack, places)
    _fill_slots(store, snapshot, np.array([row[0] for row in freed]))
    snapshot.catalog.execute("DELETE FROM freed")
    snapshot.commit()
    sweep(store.folder, snapshot.state)


def _clear_pack(store: Store, snapshot: Snapshot, pack: int, places: Sequence[tuple[int, int, int]]) -> None:
    """Overwrite records. A pack that is then mostly zeros gives its other records to a new one, and goes."""
    packs, state = store.packs, snapshot.state
    if not packs.path(pack).exists():
        return
    packs.erase(places)
    in_use = store.query("SELECT total(size) FROM items WHERE pack = ?", [pack])[0][0]
    if 2 * in_use > packs.path(pack).stat().st_size or shutil.disk_usage(store.folder).free < 2 * in_use:
        return
    if pack == state.pack:
        state.pack, state.pack_end = pack + 1, 0
    kept = store.query(f"SELECT position, {LOCATION_COLUMNS} FROM items WHERE pack = ?", [pack])
    moved = packs.append(state, [packs.read_bytes(Location(*row[1:])) for row in kept])
    snapshot.catalog.executemany(
        "UPDATE items SET pack = ?, pack_offset = ?, size = ? WHERE position = ?",
        [(*place, row[0]) for place, row in zip(moved, kept, strict=True)],
    )
    snapshot.commit()
    packs.path(pack).unlink()


def _fill_slots(store: Store, snapshot: Snapshot, freed: IntArray) -> None:
    """Move the last rows into the freed slots, so that the rows in use are again the first ones."""
    state = snapshot.state
    count = state.slots - len(freed)
    targets = np.sort(freed[freed < count])
    sources = np.setdiff1d(np.arange(count, state.slots), freed)
    if len(targets):
        codes = index.open_index(store.data)
        for file in (store.vector_file, *(codes.files if codes else ())):
            file.copy(sources, targets)
    moves = zip(targets.tolist(), sources.tolist(), strict=True)
    snapshot.catalog.executemany("UPDATE items SET slot = ? WHERE slot = ?", moves)
    state.slots = count


def sweep(folder: Path, state: State) -> None:
    """Erase every file, and every end of a file, that the committed `state` does not use."""
    data = state.data_folder(folder)
    if any(other != data for other in folder.glob("data-*")):
        for stale in set(generations(folder)) - {data}:
            shutil.rmtree(stale)
    version1.delete_old_files(folder, data)
    for file in data.glob(".*.partial"):
        file.unlink()
    RowFile(data / VECTORS, state.width).keep(state.slots)
    Packs(data, state.width).keep(state)
    index.sweep_index(data, state)
