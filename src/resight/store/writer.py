"""Changing a store: one writer at a time, in steps that each leave it whole."""

import json
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from resight.embedding.files import ONNX_NAME, load, model_file
from resight.errors import ResightError
from resight.formats.atomic import atomic_path, check_output_folder, write_text
from resight.formats.versions import FORMAT_VERSIONS, STORE_MARKER
from resight.progress import progress_bar
from resight.store import maintenance
from resight.store.items import Entry, Item, embed_entries, schema, to_table
from resight.store.ledger import Ledger
from resight.store.selection import pieces
from resight.store.store import MODEL, TABLE, Store, connect, generations, read_json

LEDGER, LOCK, BUILDING = "ledger.json", ".lock", ".building"


class Writer:
    """Made by `writing`, which holds the lock.

    Attributes:
        erased: The items of an interrupted removal, which this writer finished as it began.
    """

    def __init__(self, folder: Path):
        self.store = Store(folder)
        self.ledger = Ledger(**read_json(folder / LEDGER)) if (folder / LEDGER).exists() else Ledger()
        self._sweep()
        self.erased = self.ledger.erasing
        if self.erased:
            self._finish_erasing()
        self._clear_superseded()

    def save_ledger(self) -> None:
        write_text(self.store.folder / LEDGER, json.dumps(vars(self.ledger)))

    def put(self, entries: Sequence[Entry], replacing: bool = False) -> None:
        """All of them or none. With `replacing`, each takes the place of any item with its id."""
        if entries and replacing:
            self._note_superseded()
            merge = self.store.table.merge_insert("id").when_matched_update_all()
            merge.when_not_matched_insert_all().execute(to_table(entries))
        elif entries:
            self.store.table.add(to_table(entries))

    def delete(self, ids: Sequence[str]) -> None:
        for where in pieces(ids):
            self._note_superseded()
            self.store.table.delete(where)

    def _note_superseded(self) -> None:
        if not self.ledger.superseded:
            self.ledger.superseded = True
            self.save_ledger()

    def rewrite(self, changed: Sequence[Item]) -> None:
        """Describe stored items anew, keeping their vectors and crops."""
        items = {item.id: item for item in changed}
        for where in pieces(list(items)):
            entries = [entry for batch in self.store.entries(where) for entry in batch]
            self.put([entry._replace(item=items[entry.item.id]) for entry in entries], replacing=True)

    def erase(self, items: Sequence[Item], whole: Collection[str]) -> None:
        self.ledger.bar(items, whole)
        self.ledger.erasing = [item.id for item in items]
        self.save_ledger()
        self._finish_erasing()

    def _finish_erasing(self) -> None:
        self.delete(self.ledger.erasing)
        # The index holds a compressed copy of each vector, and its centroids were learned from them.
        maintenance.drop_index(self.store.table)
        maintenance.compact(self.store.table)
        self.ledger.erasing, self.ledger.superseded = [], False
        self.save_ledger()

    def _clear_superseded(self) -> None:
        if self.ledger.superseded:
            maintenance.compact(self.store.table)
            self.ledger.superseded = False
            self.save_ledger()

    def maintain(self) -> None:
        self._clear_superseded()
        if (indexed := maintenance.maintain(self.store.table, self.ledger.indexed)) != self.ledger.indexed:
            self.ledger.indexed = indexed
            self.save_ledger()

    def reindex(self, model: str | Path | None) -> None:
        try:
            _build(self.store.folder, model, self.store)
        finally:
            self._sweep()
        self.store = Store(self.store.folder)

    def _sweep(self) -> None:
        """Delete what an interrupted writer left, since it may hold pictures that are to be erased."""
        folder = self.store.folder
        for stale in (*generations(folder)[:-1], *folder.glob(BUILDING)):
            shutil.rmtree(stale)
        for scratch in folder.glob(".*.partial"):
            scratch.unlink()


def _build(folder: Path, source: str | Path | None, previous: Store | None) -> None:
    """A new generation, with a copy of the model and any previous items under it."""
    file, building = model_file(source, ONNX_NAME), folder / BUILDING
    model = load(file)
    shutil.rmtree(building, ignore_errors=True)
    with atomic_path(building / MODEL) as scratch:
        shutil.copyfile(file, scratch)
    table = connect(building).create_table(TABLE, schema=schema(model.info.width))
    if previous:
        with progress_bar("Reindexing", previous.count()) as show:
            for batch in filter(None, previous.entries()):
                table.add(to_table(embed_entries(model, [(item, crops) for item, _, crops in batch])))
                show(table.count_rows(), "")
    number = int(previous.data.name.removeprefix("data-")) + 1 if previous else 1
    building.rename(folder / f"data-{number}")


def _make_room(folder: Path, model: str | Path | None) -> None:
    load(model)
    own = {*generations(folder), folder / LEDGER, folder / STORE_MARKER}
    check_output_folder(folder, "a store", own.__contains__)
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)


@contextmanager
def writing(folder: Path, create: bool = False, model: str | Path | None = None) -> Iterator[Writer]:
    """With `create`, a store that does not exist is made for `model`, readable by its owner only."""
    if create and not (folder / STORE_MARKER).exists():
        _make_room(folder, model)
    else:
        Store(folder)
    try:
        with FileLock(folder / LOCK, timeout=0):
            if not (folder / STORE_MARKER).exists():
                if not generations(folder):
                    _build(folder, model, None)
                write_text(folder / STORE_MARKER, json.dumps({"format_version": FORMAT_VERSIONS["store"]}))
            writer = Writer(folder)
            yield writer
            writer.maintain()
    except Timeout:
        raise ResightError(f"Another process is changing {folder}. Try again when it has ended.") from None
    except (OSError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "lance" not in str(error).lower():
            raise
        raise ResightError(
            f"{folder} could not be written: {error}. It is whole. "
            "Make room on the disk if it is full, and repeat the command to finish."
        ) from error
