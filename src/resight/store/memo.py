"""What a reader remembers about a store's items, so that a search after a small change repeats little work.

Triggers in the catalog note the slot of every item that is added, erased, moved or relabelled. A remembered
answer is then corrected for those slots alone. The notes hold nothing else about the items.
"""

import sqlite3
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from resight.arrays import IntArray

KEPT_CHANGES = 10_000
MOST_ANSWERS, MOST_BYTES = 512, 200_000_000
# A statistic of many items is estimated again once this share of them has changed, and one of few at once.
STALE_SHARE, MANY_ITEMS = 0.01, 1000

# The token tells a change from another with its number, which was rolled back or lost with a restored backup.
CHANGE_LOG = (
    "TABLE IF NOT EXISTS changes (number INTEGER PRIMARY KEY, slot INTEGER, token DEFAULT (random()))",
    "TRIGGER IF NOT EXISTS added AFTER INSERT ON items "
    "BEGIN INSERT INTO changes (slot) VALUES (NEW.slot); END",
    "TRIGGER IF NOT EXISTS erased AFTER DELETE ON items "
    "BEGIN INSERT INTO changes (slot) VALUES (OLD.slot); END",
    "TRIGGER IF NOT EXISTS changed AFTER UPDATE OF slot, camera, start, first, last, recording ON items "
    "BEGIN INSERT INTO changes (slot) VALUES (OLD.slot), (NEW.slot); END",
    "TRIGGER IF NOT EXISTS noted AFTER INSERT ON changes "
    f"BEGIN DELETE FROM changes WHERE number = NEW.number - {KEPT_CHANGES}; END",
)


def start_change_log(catalog: sqlite3.Connection) -> None:
    """Let the catalog note its changes from now on, if it does not yet."""
    for definition in CHANGE_LOG:
        catalog.execute(f"CREATE {definition}")


class Sample:
    """The slots of the items from which a statistic was estimated."""

    def __init__(self) -> None:
        self.slots: IntArray = np.empty(0, int)

    def add(self, slots: IntArray) -> IntArray:
        """Note these slots, and return them."""
        self.slots = np.append(self.slots, slots)
        return slots


@dataclass(frozen=True)
class Answer:
    """A remembered value.

    Attributes:
        tolerance: It is forgotten once more slots than this have changed, or any slot of `sample` has.
        changed: The slots that have changed since it was worked out.
    """

    value: Any
    tolerance: int = 0
    sample: Sample = field(default_factory=Sample)
    changed: IntArray = field(default_factory=lambda: np.empty(0, int))


@dataclass(frozen=True)
class Memo:
    """The answers that are remembered at one version of a store.

    Attributes:
        last_change: The number and the token of the latest change at that version, if any was noted.
    """

    version: int | None = None
    last_change: tuple[int, int] | None = None
    answers: dict[Hashable, Answer] = field(default_factory=dict)

    def at(self, catalog: sqlite3.Connection, version: int) -> Memo:
        """The memo for the version that `catalog` sees, with those of these answers that are still of use."""
        if version == self.version:
            return self
        if not catalog.execute("SELECT 1 FROM sqlite_master WHERE name = 'changes'").fetchone():
            return Memo(version)
        latest = catalog.execute("SELECT number, token FROM changes ORDER BY number DESC LIMIT 1").fetchone()
        memo = Memo(version, latest)
        if (changed := self._changed_slots(catalog)) is not None:
            for question, answer in self.answers.copy().items():
                all_changed = np.union1d(answer.changed, changed)
                if len(all_changed) <= answer.tolerance and not np.isin(answer.sample.slots, changed).any():
                    memo.answers[question] = replace(answer, changed=all_changed)
        return memo

    def _changed_slots(self, catalog: sqlite3.Connection) -> IntArray | None:
        """The slots that changed after this memo's version, or None if the catalog no longer says."""
        if self.last_change is None:
            return None
        number, token = self.last_change
        rows = catalog.execute("SELECT token, slot FROM changes WHERE number >= ? ORDER BY number", [number])
        first, *later = rows.fetchall() or [(None, None)]
        return np.array([slot for _, slot in later], int) if first[0] == token else None

    def exact[T](
        self, question: Hashable, answer: Callable[[], T], correct: Callable[[T, IntArray], T] | None = None
    ) -> T:
        """The answer to a question about the items as they are now.

        Args:
            correct: Gives the answer from an earlier one and the slots that have changed since.
        """
        known = self.answers.get(question)
        if known and not len(known.changed):
            return cast(T, known.value)
        value = correct(known.value, known.changed) if known and correct else answer()
        self._keep(question, Answer(value, KEPT_CHANGES if correct else 0))
        return value

    def estimate[T](self, question: Hashable, items: int, answer: Callable[[Sample], T]) -> T:
        """A statistic of so many `items`, which outlasts small changes that leave its sample untouched.

        Args:
            answer: Works it out, and adds the slots that it reads to the sample that it is given.
        """
        if (known := self.answers.get(question)) is None:
            sample = Sample()
            known = Answer(answer(sample), int(STALE_SHARE * items) if items >= MANY_ITEMS else 0, sample)
            self._keep(question, known)
        return cast(T, known.value)

    def _keep(self, question: Hashable, answer: Answer) -> None:
        sizes = [getattr(each.value, "nbytes", 0) for each in self.answers.copy().values()]
        if len(sizes) >= MOST_ANSWERS or sum(sizes) >= MOST_BYTES:
            self.answers.clear()
        self.answers[question] = answer
