"""What runs in each of Ray's worker processes: one task at a time, a step at a time."""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple

from resight.cluster.models import Models, NotSent, SentFile, installation_hash
from resight.errors import ResightError
from resight.progress import log
from resight.video.detector import NoDetector

# It takes a worker's models and some inputs, and yields results, each with whether it is the last.
Function = Callable[[Models, Sequence[Any]], Iterator[tuple[Any, bool]]]


class Status(Enum):
    """How a step ended, and so what its reply's value is."""

    MORE = auto()  # A result, with others to follow.
    LAST = auto()  # The last result.
    ERROR = auto()  # A `ResightError`, which one process would have met too.
    FAULT = auto()  # The text of any other exception.
    UNSEEN = auto()  # None: this host does not see one of the files as the driver does.
    NEEDS = auto()  # The name of the model that must be sent first.


class Reply(NamedTuple):
    """A worker's answer. `notes` are the levels and messages that it logged meanwhile."""

    status: Status
    value: Any
    notes: list[tuple[int, str]]


def file_sizes(files: Sequence[str]) -> dict[str, int]:
    """The size of each file that this host can read. A folder of frames counts as empty."""
    sizes = {}
    for file in files:
        with suppress(OSError):
            status = Path(file).stat()
            if os.access(file, os.R_OK):
                sizes[file] = status.st_size if S_ISREG(status.st_mode) else 0
    return sizes


class _Notes(logging.Handler):
    """Keeps what is logged, for the driver to show."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.kept.append((record.levelno, record.getMessage()))


class Worker:
    """A Ray actor. It takes a step only when the driver asks, so results never pile up."""

    def __init__(self, device: str, threads: int):
        self._models, self._notes = Models(device, threads), _Notes()
        self._steps: Iterator[tuple[Any, bool]] = iter(())
        log.handlers, log.propagate = [self._notes], False
        log.setLevel(logging.INFO)

    def installation(self) -> str:
        return installation_hash()

    def receive(self, name: str, sent: SentFile | str | NoDetector) -> None:
        self._models.receive(name, sent)

    def begin(
        self, function: Function, inputs: Sequence[Any], sizes: Mapping[str, int], may_grow: bool
    ) -> bytes:
        """Take a task's first step, unless its files lack the `sizes` that they have on the driver."""
        here = file_sizes(list(sizes))
        for file, size in sizes.items():
            if here.get(file, -1) < size or (here[file] > size and not may_grow):
                return pickle.dumps(Reply(Status.UNSEEN, None, []))
        self._steps = function(self._models, inputs)
        return self.step()

    def step(self) -> bytes:
        """A pickled `Reply`. Ray's own arrays would hold room in its object store while they live."""
        return pickle.dumps(self._reply())

    def _reply(self) -> Reply:
        notes = self._notes.kept = []
        try:
            result, is_last = next(self._steps)
        except NotSent as error:
            return Reply(Status.NEEDS, str(error), [])
        except ResightError as error:
            return Reply(Status.ERROR, error, notes)
        except Exception as error:  # Whatever one file causes, the others go on.
            return Reply(Status.FAULT, f"{type(error).__name__}: {error}", notes)
        return Reply(Status.LAST if is_last else Status.MORE, result, notes)
