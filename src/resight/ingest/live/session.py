"""What the threads of one live `add` share: the store, the detector, the request to stop, and the result."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from resight.ingest.adding import AddResult
from resight.ingest.scenes import PeopleFinder
from resight.progress import log
from resight.store.catalog import CannotWrite
from resight.store.store import Reindexed, Store

RETRY_SECONDS = 5.0
# A run may last for years, so its result lists only this many of the latest videos and skipped files.
MOST_LISTED = 1000


@dataclass
class StreamResult:
    """What happened to one stream during an `add`.

    Attributes:
        looks, looks_skipped: How many frames were looked at, and how many were left out to keep up.
        gaps: How often the stream was lost.
        error: Why it could not be read at the end, if so.
    """

    camera: str
    source: str
    looks: int = 0
    looks_skipped: int = 0
    gaps: int = 0
    error: str | None = None


@dataclass
class LiveResult(AddResult):
    """What an `add` did that ran until it was stopped, with what happened to each of its `streams`."""

    streams: list[StreamResult] = field(default_factory=list)


class Session:
    """One live `add`.

    Attributes:
        keep: The age beyond which items are erased, if any.
        stop: Set when the work is to end.
    """

    def __init__(self, store: Store, finder: PeopleFinder, keep: timedelta | None):
        self._store, self.finder, self.keep = store, finder, keep
        self.stop, self.result = threading.Event(), LiveResult()
        self._counting = threading.Lock()

    @property
    def store(self) -> Store:
        """The store under its present model, which a reindex may have changed."""
        if not self._store.is_current:
            self._store = Store(self._store.folder, self._store.device)
        return self._store

    def persistently[**P, T](self, write: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
        """Repeat a change to the store for as long as the disk is full or another writer holds it."""
        reported = ""
        while True:
            try:
                return write(*arguments, **keywords)
            except Reindexed:
                continue
            except CannotWrite as error:
                if self.stop.is_set():
                    raise
                if str(error) != reported:
                    log.warning("%s Trying again meanwhile.", reported := str(error))
            self.stop.wait(RETRY_SECONDS)

    def count(self, part: AddResult) -> None:
        """Add the result of a part of the work to the whole."""
        with self._counting:
            for name, value in vars(part).items():
                total = getattr(self.result, name) + value
                setattr(self.result, name, total[-MOST_LISTED:] if isinstance(total, list) else total)

    def skip(self, message: str) -> None:
        log.warning("Skipped: %s", message)
        self.count(AddResult(skipped=[message]))

    def unskip(self, message: str) -> None:
        with self._counting:
            self.result.skipped = [each for each in self.result.skipped if each != message]
