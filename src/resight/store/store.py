"""A store's folder, and reading from it. Readers take no lock.

    STORE/resight-store.json    the format version
    STORE/ledger.json           what writers must remember; see `ledger.py`
    STORE/data-N/               all that belongs to one model: `model`, `items.lance`, `calibration.json`

The highest N is current. A new one is built under a hidden name and renamed, which switches all at once.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import lancedb
import pyarrow as pa
from lancedb.expr import Expr, col, lit

from resight.data.images import CROPS_PER_TRACK
from resight.embedding.files import ModelSource, load
from resight.embedding.model import Model
from resight.errors import ResightError, first_few
from resight.evaluation.threshold import Threshold
from resight.formats.versions import STORE_MARKER, check_version
from resight.store.items import ITEM_COLUMNS, VECTOR_COLUMNS, Entry, Item, entries_in, items_in
from resight.store.selection import Moment, Names, all_of, listed, pieces, seen_by, storable, with_ids

MODEL, TABLE, CALIBRATION = "model", "items", "calibration.json"
ENTRY_COLUMNS = [*ITEM_COLUMNS, *VECTOR_COLUMNS, "crops"]
INDEX_CACHE_BYTES, METADATA_CACHE_BYTES = 1 << 30, 1 << 27

T = TypeVar("T")


def generations(folder: Path) -> list[Path]:
    """The `data-N` folders, oldest first."""
    found = [path for path in folder.glob("data-*") if re.fullmatch(r"data-\d+", path.name)]
    return sorted(found, key=lambda path: int(path.name.removeprefix("data-")))


def connect(data: Path) -> Any:
    session = lancedb.Session(INDEX_CACHE_BYTES, METADATA_CACHE_BYTES)
    return lancedb.connect(data.resolve(), read_consistency_interval=timedelta(0), session=session)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ResightError(f"{path} is damaged ({error}). Restore it from a backup.") from error


class Store:
    """A store under its current model. Each read sees the latest items."""

    def __init__(self, folder: Path):
        if not (folder / STORE_MARKER).is_file():
            raise ResightError(f"{folder} is not a store. Make one with: resight gallery add STORE PATH")
        self.format_version = read_json(folder / STORE_MARKER)["format_version"]
        check_version(folder, "store", self.format_version)
        try:
            self.folder, self.data = folder, generations(folder)[-1]
            self.table = connect(self.data).open_table(TABLE)
            self._edition = self._model_edition()
        except (IndexError, ValueError) as error:
            raise ResightError(f"{folder} has lost its table. Restore it from a backup.") from error

    @cached_property
    def model(self) -> Model:
        return load(self.data / MODEL)

    def check_model(self, model: ModelSource) -> None:
        if model is not None and load(model).info.fingerprint != self.model.info.fingerprint:
            raise ResightError(
                f"{self.folder} was filled by another model than the one given. Leave out --model to use the "
                "store's own, or move the store over with `resight gallery reindex`."
            )

    @property
    def is_current(self) -> bool:
        """False after a reindex, or once another store has been made under the same name."""
        return generations(self.folder)[-1:] == [self.data] and self._edition == self._model_edition()

    def _model_edition(self) -> int | None:
        return (self.data / MODEL).stat().st_mtime_ns if (self.data / MODEL).exists() else None

    @property
    def threshold(self) -> Threshold | None:
        path = self.data / CALIBRATION
        return Threshold(**read_json(path)) if path.exists() else None

    def retry_read(self, read: Callable[[], T]) -> T:
        """Read again if a writer's cleaning took the files away in the middle."""
        while True:
            version = self._versions()
            try:
                return read()
            except (OSError, RuntimeError, ValueError) as error:
                if not self.is_current:
                    raise ResightError(f"{self.folder} was reindexed just now. Try again.") from error
                if self._versions() == version:
                    raise ResightError(f"{self.folder} cannot be read: {error}") from error

    def _versions(self) -> set[Path]:
        return set(self.data.glob("*.lance/_versions/*"))

    def count(self, where: Expr | None = None) -> int:
        return int(self.retry_read(lambda: self.table.count_rows(None if where is None else where.to_sql())))

    def cameras(self) -> dict[str, int]:
        """How many items each camera has. Empty text is the unknown camera."""
        counts = self.columns(["camera"])["camera"].value_counts().to_pylist()
        return dict(sorted((each["values"], each["counts"]) for each in counts))

    def pictures(self, where: Expr | None = None) -> int:
        """At most how many crops the items have."""
        return self.count(where) + (CROPS_PER_TRACK - 1) * self.count(all_of(where, col("track") >= lit(0)))

    def filter(self, camera: Names, after: Moment, before: Moment) -> Expr | None:
        """A filter that could match nothing is a slip, and must not read as "the person is not there"."""
        where = seen_by(camera, after, before)
        for name in listed(camera):
            if not self.count(seen_by(name)):
                known = first_few(sorted(filter(None, self.cameras()))) or " none"
                raise ResightError(f"{self.folder} has no camera '{storable(name)}'. Its cameras are:{known}")
        if (after or before) and self.count() and not self.count(seen_by(after="0002-01-01T00:00Z")):
            raise ResightError(f"No item in {self.folder} has a time. Add the files again with --start.")
        return where

    def scan(self, columns: Sequence[str], where: Expr | None = None) -> Iterator[Any]:
        """Record batches, in the order of storage."""
        yield from self._query(columns, where).to_batches(8192)

    def _query(self, columns: Sequence[str], where: Expr | None) -> Any:
        query = self.table.search().select(list(columns)).limit(None)
        return query if where is None else query.where(where)

    def columns(self, names: Sequence[str], where: Expr | None = None) -> pa.Table:
        return self.retry_read(lambda: self._query(names, where).to_arrow())

    def items(self, where: Expr | None = None) -> list[Item]:
        return items_in(self.columns(ITEM_COLUMNS, where))

    def entries(self, where: Expr | None = None) -> Iterator[list[Entry]]:
        """A batch at a time, each read by itself, so that a writer can work in between."""
        ids = self.columns(["id"], where)["id"].to_pylist()
        return (entries_in(self.columns(ENTRY_COLUMNS, some)) for some in pieces(ids, 1024))

    def entry(self, item: str) -> Entry:
        for entry in entries_in(self.columns(ENTRY_COLUMNS, with_ids([item]))):
            return entry
        raise ResightError(f"{self.folder} has no item '{item}'. `resight gallery list` shows the items.")
