"""The catalog: the SQLite database that says what a store holds and where each item's bytes are.

A change takes effect when its transaction commits. Vectors and crops are written before that, past the ends
that `State` records, so whatever an interrupted writer left there is ignored and then cut off.
"""

import hashlib
import json
import os
import re
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from secrets import randbits

from filelock import FileLock, Timeout

from resight.errors import ResightError
from resight.store.items import Entry, to_microseconds

CATALOG, LOCK = "catalog.sqlite", ".lock"
MODEL, CALIBRATION = "model", "calibration.json"
GENERATION_FILE = re.compile(
    r"model|calibration\.\w+|vectors\.f32|crops-\d+\.pack|index-\d+\.\w+|items\.lance"
)
WAIT_SECONDS = 120
# The right-hand side of a test against a list of any length, which `as_list` makes into one parameter.
IN_LIST = "IN (SELECT value FROM json_each(?))"

# Times are microseconds since 1970 in UTC. `first`, `best` and `last` are seconds into a recording.
SCHEMA = """
CREATE TABLE state (json TEXT NOT NULL);

CREATE TABLE paths (id INTEGER PRIMARY KEY, path BLOB NOT NULL);

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, path_id INTEGER, path_hash INTEGER NOT NULL,
    content_hash INTEGER, version1_hash INTEGER, stat_hash INTEGER, overwritten INTEGER NOT NULL,
    camera TEXT NOT NULL, start INTEGER, utc_offset INTEGER NOT NULL, added INTEGER NOT NULL,
    orientation INTEGER, duration REAL NOT NULL,
    method TEXT NOT NULL, analysed REAL NOT NULL, finished INTEGER NOT NULL,
    removed_until REAL, removed_items INTEGER NOT NULL
);
CREATE INDEX recordings_by_path ON recordings (path_hash);
CREATE INDEX recordings_by_content ON recordings (content_hash);
CREATE INDEX recordings_of_version1 ON recordings (version1_hash, kind) WHERE version1_hash IS NOT NULL;
CREATE INDEX videos_by_start ON recordings (camera, start) WHERE kind = 'video';
CREATE INDEX removed_videos ON recordings (removed_until) WHERE kind = 'video';

CREATE TABLE packets (recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE, hashes BLOB);

CREATE TABLE members (
    recording INTEGER REFERENCES recordings ON DELETE CASCADE, content_hash INTEGER, path_hash INTEGER,
    PRIMARY KEY (recording, content_hash, path_hash)
) WITHOUT ROWID;
CREATE INDEX members_by_content ON members (content_hash);

CREATE TABLE tombstones (recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE, boxes BLOB);
CREATE INDEX tombstones_by_recording ON tombstones (recording);

CREATE TABLE items (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, recording INTEGER NOT NULL,
    camera TEXT NOT NULL, start INTEGER, utc_offset INTEGER NOT NULL, added INTEGER NOT NULL,
    x INTEGER, y INTEGER, width INTEGER, height INTEGER, track INTEGER, first REAL, best REAL, last REAL,
    slot INTEGER NOT NULL, pack INTEGER, pack_offset INTEGER, size INTEGER, crops INTEGER, boxes INTEGER,
    begins INTEGER AS (start + CAST(round(first * 1e6) AS INTEGER)),
    ends INTEGER AS (start + CAST(round(last * 1e6) AS INTEGER))
);
CREATE INDEX items_by_slot ON items (slot);
CREATE INDEX items_by_recording ON items (recording);
CREATE INDEX items_by_pack ON items (pack);
CREATE INDEX items_by_camera ON items (camera, ends, begins, slot);

CREATE TABLE links (
    earlier TEXT PRIMARY KEY REFERENCES items (id) ON DELETE CASCADE,
    later TEXT NOT NULL UNIQUE REFERENCES items (id) ON DELETE CASCADE
);

-- Work that a writer has begun and the next one must finish: items to erase, and the places that they leave.
CREATE TABLE erasing (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE freed (slot INTEGER, pack INTEGER, pack_offset INTEGER, size INTEGER);
"""


class CannotWrite(ResightError):
    """A store cannot be changed just now, since another process holds it or its disk refuses."""


@dataclass
class State:
    """The facts about a store as a whole, which every transaction saves.

    Attributes:
        width: The length of a vector.
        generation: The N of the folder `data-N`, which holds the model and all that was made with it.
        generation_id: Random, to tell this generation from one of another store made under the same name.
        version: Random, and drawn anew with every change.
        slots: How many rows of the vector file are in use.
        pack, pack_end: The pack that takes new items, and how many of its bytes are in use.
        index: The number in the names of the files of an index from release 0.4.0, or 0 without one.
        index_trained_on, index_changes: Read only by that release.
        blank_paths: How many rows of `paths` have been overwritten.
    """

    width: int
    generation: int = 1
    generation_id: int = field(default_factory=lambda: randbits(62))
    version: int = 0
    slots: int = 0
    pack: int = 1
    pack_end: int = 0
    index: int = 0
    index_trained_on: int = 0
    index_changes: int = 0
    blank_paths: int = 0

    @classmethod
    def load(cls, catalog: sqlite3.Connection) -> State:
        return cls(**json.loads(catalog.execute("SELECT json FROM state").fetchall()[0][0]))

    def save(self, catalog: sqlite3.Connection) -> None:
        catalog.execute("REPLACE INTO state (rowid, json) VALUES (1, ?)", [json.dumps(asdict(self))])

    def data_folder(self, store: Path) -> Path:
        return store / f"data-{self.generation}"


def generations(store: Path) -> list[Path]:
    """The folders `data-N`, whole or not. One that holds anything else is the user's, and is left out."""
    return [
        folder
        for folder in store.glob("data-*")
        if re.fullmatch(r"data-\d+", folder.name)
        and folder.is_dir()
        and all(GENERATION_FILE.fullmatch(file.name) for file in folder.glob("[!.]*"))
    ]


def address_of(file: Path, mode: str = "rw") -> str:
    """A catalog file's address for `connect`. The mode `rwc` makes the file."""
    return f"{file.absolute().as_uri()}?mode={mode}"


def connect(address: str) -> sqlite3.Connection:
    catalog = sqlite3.connect(
        address, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    catalog.execute("PRAGMA secure_delete = ON")
    catalog.execute("PRAGMA foreign_keys = ON")
    catalog.execute("PRAGMA temp_store = MEMORY")
    return catalog


class Readers:
    """Connections for reading a catalog. They stay open between reads, since opening one takes a millisecond.

    Args:
        file: The catalog's file, unless it is in memory.
    """

    def __init__(self, address: str, file: Path | None):
        self._address, self._file = address, file
        self._idle: list[tuple[object, sqlite3.Connection]] = []
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection for this thread alone, whose reads all see one state."""
        owner, catalog = self._owner(), None
        with suppress(IndexError):
            while catalog is None:
                earlier_owner, idle = self._idle.pop()
                if earlier_owner == owner:
                    catalog = idle
                else:
                    idle.close()
        catalog = catalog or connect(self._address)
        try:
            catalog.execute("BEGIN")
            yield catalog
            catalog.rollback()
        except BaseException:
            catalog.close()
            raise
        self._idle.append((owner, catalog))

    def _owner(self) -> object:
        """A connection serves only the process that opened it, and only until its file is replaced."""
        with suppress(OSError):
            return os.getpid(), self._file and self._file.stat().st_ino
        return object()


def _close_all(idle: list[tuple[object, sqlite3.Connection]]) -> None:
    for _, catalog in idle:
        catalog.close()


def create_catalog(address: str) -> sqlite3.Connection:
    """An empty catalog, within a transaction. It has no journal, so give a file its name only when done."""
    catalog = connect(address)
    catalog.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {SCHEMA}")
    return catalog


@contextmanager
def locked(store: Path) -> Iterator[None]:
    """Hold the store's writer lock, waiting for another writer to release it."""
    try:
        lock = FileLock(store / LOCK).acquire(WAIT_SECONDS, poll_interval=0.01)
    except Timeout:
        raise CannotWrite(f"Another process is changing {store}. Try again when it has ended.") from None
    with lock:
        yield


def insert_items(
    catalog: sqlite3.Connection,
    state: State,
    entries: Sequence[Entry],
    places: Sequence[tuple[int, int, int]],
) -> None:
    """Give entries the next slots. `places` are their records' packs, offsets and sizes."""
    rows = [
        (
            *(item.id, item.recording, item.camera),
            *(to_microseconds(item.start), item.utc_offset, to_microseconds(item.added)),
            *(*item.box, item.track, item.first, item.best, item.last),
            *(slot, *place, len(vectors), len(boxes)),
        )
        for slot, ((item, vectors, _, boxes), place) in enumerate(
            zip(entries, places, strict=True), state.slots
        )
    ]
    catalog.executemany(f"INSERT INTO items VALUES (NULL{', ?' * 20})", rows)
    state.slots += len(rows)


def as_list(values: Iterable[int | str]) -> str:
    return json.dumps(list(values))


def short_hash(data: bytes) -> int:
    """The first 64 bits of SHA-256, as the signed integer that the catalog stores."""
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)
