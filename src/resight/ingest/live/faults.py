"""The followed files that could not be read: when to try each again, and when to list it as skipped."""

import math
import re
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from resight.ingest.live.session import Session
from resight.progress import log
from resight.store.items import storable

# In seconds. The wait doubles each time, so that a file that is broken for good costs little.
FIRST_RETRY = 5.0


@dataclass
class _Fault:
    """Why a file was not read.

    Attributes:
        due: When to try it again, on the monotonic clock.
        listed: The message under which it was listed as skipped, if it has been.
    """

    message: str
    retries: int = 0
    due: float = math.inf
    listed: str = ""


class Faults:
    """The faults of one follower's files, each kept until its file is read, changes or goes."""

    def __init__(self, session: Session):
        self._session, self._lock = session, threading.Lock()
        self._faults: dict[Path, _Fault] = {}

    def __contains__(self, path: Path) -> bool:
        return path in self._faults

    def note(self, path: Path, message: str, is_final: bool) -> None:
        """If the file `is_final`, and so no recorder will mend it, it is listed at once."""
        with self._lock:
            fault = self._faults.setdefault(path, _Fault(message))
            fault.message = message
            if is_final:
                self._list(fault)

    def retry_later(self, paths: Collection[Path]) -> None:
        with self._lock:
            for fault in filter(None, map(self._faults.get, paths)):
                fault.due = time.monotonic() + FIRST_RETRY * 2**fault.retries
                fault.retries += 1

    def take_due(self) -> set[Path]:
        """The files to try again now. They do not come again before another `retry_later`."""
        with self._lock:
            due = {path for path, fault in self._faults.items() if fault.due <= time.monotonic()}
            for path in due:
                self._faults[path].due = math.inf
        return due

    def resolve(self, paths: Collection[Path]) -> None:
        """These files have been read, and so no longer count as skipped."""
        with self._lock:
            for path in paths:
                if (fault := self._faults.pop(path, None)) and fault.listed:
                    self._session.unskip(fault.listed)
                    log.info("%s could be read this time.", storable(str(path)))

    def keep_only(self, is_kept: Callable[[Path], bool]) -> None:
        with self._lock:
            self._faults = {path: fault for path, fault in self._faults.items() if is_kept(path)}

    def report(self, is_due: Callable[[Path], bool]) -> None:
        """List the chosen files as skipped, each only once."""
        with self._lock:
            for path, fault in self._faults.items():
                if is_due(path):
                    self._list(fault)

    def _list(self, fault: _Fault) -> None:
        if not fault.listed:
            fault.listed = fault.message
            self._session.skip(fault.message)


def named_in(message: str, names: Mapping[str, Path]) -> Path | None:
    """The file with the longest name that a message holds as whole words.

    >>> named_in("a b.ts: it is cut.", {"a": Path("a"), "a b.ts": Path("b")}).name
    'b'
    """
    gaps = [(0, 0), *(gap.span() for gap in re.finditer(r"[:,.]?(?: |$)", message))]
    phrases = (message[start:end] for (_, start), (end, _) in combinations(gaps, 2))
    return names.get(max(filter(names.__contains__, phrases), key=len, default=""))
