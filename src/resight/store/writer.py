"""Changing a store: one writer at a time, in transactions that each leave it whole."""

import errno
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from secrets import randbits

import numpy as np

from resight.embedding.files import ONNX_NAME, load, model_file
from resight.formats.atomic import atomic_path, check_output_folder
from resight.formats.versions import STORE_MARKER, read_store_version, write_store_version
from resight.progress import log, progress_bar
from resight.store import erasure, version1
from resight.store.catalog import (
    CATALOG,
    IN_LIST,
    MODEL,
    CannotWrite,
    State,
    address_of,
    as_list,
    connect,
    create_catalog,
    generations,
    insert_items,
    locked,
)
from resight.store.index import build_index_if_due, open_index
from resight.store.items import Entry, embed_entries
from resight.store.packs import Packs, encode_record
from resight.store.store import Snapshot, Store
from resight.store.vectors import VECTORS, RowFile

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Writer:
    """An open transaction on a store, made by `writing`.

    Attributes:
        store: Its reads see this writer's changes.
        erased: The items of an interrupted removal, which this writer finished as it began.
    """

    def __init__(self, store: Store, snapshot: Snapshot):
        self.store, self.snapshot = store, snapshot
        self.catalog, self.state, self.recordings = snapshot.catalog, snapshot.state, snapshot.recordings
        self.erased: list[str] = []
        self._has_added = False

    def put(self, entries: Sequence[Entry]) -> None:
        """Store entries whose recordings are saved. Each takes the place of any item with its id."""
        if not entries:
            return
        erasure.release(self.snapshot, [entry.item.id for entry in entries])
        means = np.array([entry.mean for entry in entries])
        self.store.vector_file.write(self.state.slots, means)
        if index := open_index(self.store.data):
            index.write(self.state.slots, means)
        places = self.store.packs.append(self.state, [encode_record(entry) for entry in entries])
        insert_items(self.catalog, self.state, entries, places)
        self.state.version, self._has_added = randbits(62), True

    def delete(self, ids: Sequence[str]) -> None:
        """Erase items without keeping them out, as when other tracks replace them."""
        erasure.release(self.snapshot, ids)
        erasure.begin(self.snapshot, ids)

    def label(self, ids: Sequence[str], **labels: str | int | None) -> None:
        """Set the columns `camera`, `start` or `utc_offset` of items."""
        changes = ", ".join(f"{column} = ?" for column in labels)
        self.catalog.execute(
            f"UPDATE items SET {changes} WHERE id {IN_LIST}", [*labels.values(), as_list(ids)]
        )
        self.state.version = randbits(62)

    def link(self, pairs: Sequence[tuple[str, str]]) -> None:
        """Note that each pair's first track goes on as its second."""
        self.catalog.executemany("REPLACE INTO links VALUES (?, ?)", pairs)

    def unlink(self, ids: Sequence[str]) -> None:
        self.catalog.execute(
            f"DELETE FROM links WHERE earlier {IN_LIST} OR later {IN_LIST}", [as_list(ids)] * 2
        )

    def reindex(self, source: str | Path | None, device: str = "auto") -> None:
        """Copy every item into a new generation under another model, and switch over in one commit."""
        file = model_file(source, ONNX_NAME)
        model = load(file, device=device)
        state = State(model.info.width, self.state.generation + 1, blank_paths=self.state.blank_paths)
        data = state.data_folder(self.store.folder)
        _copy_model(file, data)
        vectors, packs, moves = RowFile(data / VECTORS, state.width), Packs(data, state.width), []
        with progress_bar("Reindexing", self.state.slots) as show:
            for batch in self.store.entries():
                entries = embed_entries(model, batch)
                vectors.write(state.slots, np.array([entry.mean for entry in entries]))
                places = packs.append(state, [encode_record(entry) for entry in entries])
                for entry, place in zip(entries, places, strict=True):
                    moves.append((state.slots, *place, entry.item.id))
                    state.slots += 1
                show(state.slots, "")
        build_index_if_due(data, state, vectors)
        self.catalog.executemany(
            "UPDATE items SET slot = ?, pack = ?, pack_offset = ?, size = ? WHERE id = ?", moves
        )
        vars(self.state).update(vars(state))
        self.snapshot.commit()

    def finish(self) -> None:
        """Commit, erase the bytes of whatever was replaced, and build an index where one is due."""
        self.snapshot.commit()
        erasure.finish(self.store, self.snapshot)
        if self._has_added:
            build_index_if_due(self.store.data, self.state, self.store.vector_file)

    def replace_old_index(self) -> None:
        """Put today's index in the place of one from release 0.4.0, which can only be searched."""
        if self.state.index:
            self.state.index = 0
            self.snapshot.commit()
            erasure.sweep(self.store.folder, self.state)
            # Where the disk is full, an erasure must still go ahead. The next addition builds the index.
            with suppress(OSError):
                build_index_if_due(self.store.data, self.state, self.store.vector_file)


@contextmanager
def writing(target: Path | Store) -> Iterator[Writer]:
    """Hold a store's lock for one transaction, which commits if the block ends without an error."""
    folder = target.folder if isinstance(target, Store) else target
    with explained(folder):
        if read_store_version(folder) == 1:
            version1.migrate(folder)
        with locked(folder):
            store = target if isinstance(target, Store) else Store(folder)
            with closing(connect(store.address)) as catalog:
                catalog.execute("BEGIN IMMEDIATE")
                with store.using(Snapshot(catalog, State.load(catalog))) as snapshot, store.reading():
                    writer = Writer(store, snapshot)
                    writer.replace_old_index()
                    erasure.sweep(folder, snapshot.state)
                    writer.erased = erasure.finish(store, snapshot)
                    try:
                        yield writer
                        writer.finish()
                    finally:
                        catalog.rollback()
                        erasure.sweep(folder, State.load(catalog))


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure to write a store into a message with its remedy."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        remedy = "Check that the disk has room and that you may write there"
        if getattr(error, "errno", None) in NO_ROOM or "disk is full" in str(error):
            remedy = "Make room on the disk"
        raise CannotWrite(
            f"{folder} could not be written: {error}. It is whole. {remedy}, and repeat the command."
        ) from error


def open_or_create(folder: Path, model: str | Path | None = None, device: str = "auto") -> Store:
    """A store to add to. One that does not exist is made for `model`, readable by its owner only."""
    if not (folder / STORE_MARKER).exists():
        file = model_file(model, ONNX_NAME)
        state = State(load(file, device=device).info.width)
        own = {*generations(folder), folder / CATALOG, folder / version1.LEDGER, folder / STORE_MARKER}
        check_output_folder(folder, "a store", own.__contains__)
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            _make_private(folder)
            with locked(folder):
                _create(folder, state, file)
    if read_store_version(folder) == 1:
        with explained(folder):
            version1.migrate(folder)
    return Store(folder, device)


def _create(folder: Path, state: State, model: Path) -> None:
    """Make whatever is missing. Another process may have been quicker, or only the marker may be lost."""
    if (folder / STORE_MARKER).exists():
        return
    if version1.has_table(folder):
        write_store_version(folder, 1)
        return
    if not (folder / CATALOG).exists():
        _copy_model(model, state.data_folder(folder))
        with (
            atomic_path(folder / CATALOG) as scratch,
            closing(create_catalog(address_of(scratch, "rwc"))) as catalog,
        ):
            state.save(catalog)
            catalog.commit()
    write_store_version(folder)


def _make_private(folder: Path) -> None:
    with suppress(OSError):
        folder.chmod(0o700)
    if folder.stat().st_mode & 0o077:
        log.warning("The disk of %s keeps no permissions, so others on this computer can read it.", folder)


def _copy_model(file: Path, data: Path) -> None:
    with atomic_path(data / MODEL) as scratch:
        shutil.copyfile(file, scratch)
