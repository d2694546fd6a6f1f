"""A user's decisions about which items show the same person.

They are kept as a log in `STORE/decisions.json`, outside the folder that belongs to a model, so they outlast
a reindex. The log has a lock of its own, so a decision never waits for a long `gallery add`.
"""

import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from resight.errors import ResightError
from resight.formats.atomic import write_text

DECISIONS, LOCK = "decisions.json", ".decisions.lock"
LOCK_SECONDS = 30
# Starts the random name that stands for an erased item. No item's id starts with it.
ERASED = "?"


@dataclass(frozen=True)
class Decision:
    """One answer from a user: `items` are one person, or, if there are `others`, none of those.

    Attributes:
        id: Counts from 1, and is never used twice in a store.
        made: When it was recorded, in ISO 8601.
    """

    id: int
    items: tuple[str, ...]
    others: tuple[str, ...]
    made: str

    @property
    def same(self) -> bool:
        return not self.others

    def to_json(self) -> dict[str, Any]:
        sides = {"items": _stored(self.items), "others": _stored(self.others)}
        return {"decision": self.id, "same": self.same, **sides, "made": self.made}


class Known(NamedTuple):
    """The ids of the items that decisions say are, and are not, a certain person."""

    same: list[str]
    different: list[str]


class Constraints:
    """What a sequence of decisions amounts to. Where two contradict each other, the later one holds."""

    def __init__(self, decisions: Iterable[Decision]):
        # The members of a group share one list, which is in the order of their confirmation.
        self._group: dict[str, list[str]] = {}
        self._apart: dict[str, set[str]] = defaultdict(set)
        for decision in decisions:
            if decision.same:
                self._join(decision.items)
            else:
                self._separate(decision.items, decision.others)

    def _members(self, items: Iterable[str]) -> list[str]:
        """These items and all that are confirmed with them."""
        members: dict[str, None] = {}
        for item in items:
            if item not in members:
                members.update(dict.fromkeys(self._group.get(item, [item])))
        return list(members)

    def _set_group(self, members: list[str]) -> None:
        self._group.update(dict.fromkeys(members, members))

    def _join(self, items: Sequence[str]) -> None:
        # The largest group goes first, so that a newly confirmed item comes last however it was given.
        members = self._members(sorted(items, key=lambda item: -len(self._group.get(item, [item]))))
        self._set_group(members)
        joined = set(members)
        for item in self._apart.keys() & joined:
            self._apart[item] = self._apart[item] - joined

    def _separate(self, items: Sequence[str], others: Sequence[str]) -> None:
        leaving, staying = set(items), set(others)
        for item in items:
            group = self._group.setdefault(item, [item])
            if not staying.isdisjoint(group):
                self._set_group([member for member in group if member in leaving])
                self._set_group([member for member in group if member not in leaving])
            self._apart[item] |= staying
        for other in others:
            self._group.setdefault(other, [other])
            self._apart[other] |= leaving

    def groups(self) -> list[list[str]]:
        """The confirmed people: each set of two or more items that the user joined."""
        distinct = [_stored(group) for item, group in self._group.items() if item == group[0]]
        return [group for group in distinct if len(group) > 1]

    def apart(self) -> list[tuple[str, str]]:
        """One pair of items for every two people who were decided to be different."""
        first = {item: _stored(group)[:1] for item, group in self._group.items() if item == group[0]}
        pairs = {
            (one, other)
            for item, others in self._apart.items()
            for one in first[self._group[item][0]]
            for rejected in others
            for other in first[self._group[rejected][0]]
        }
        return sorted(pair for pair in pairs if pair[0] < pair[1])

    def known(self, items: Sequence[str]) -> Known:
        """What is decided about the person whom `items` show.

        In `same`, each item is followed by those confirmed with it. Appending to `items` therefore moves no
        earlier id, which a search relies on to keep its matches.
        """
        same = dict.fromkeys(each for item in items for each in [item, *self._group.get(item, ())])
        rejected = sorted({other for item in same for other in self._apart.get(item, ())})
        different = [item for item in self._members(rejected) if item not in same]
        return Known(_stored(same), _stored(different))


@dataclass
class DecisionLog:
    """The contents of the file: the decisions, oldest first, and the last id that was given out."""

    decisions: list[Decision] = field(default_factory=list)
    last_id: int = 0

    def record(self, items: Sequence[str], others: Sequence[str] = ()) -> Decision:
        self.last_id += 1
        made = datetime.now(UTC).isoformat(timespec="seconds")
        self.decisions.append(Decision(self.last_id, tuple(items), tuple(others), made))
        return self.decisions[-1]


def read_log(folder: Path) -> DecisionLog:
    path = folder / DECISIONS
    if not path.exists():
        return DecisionLog()
    try:
        saved = json.loads(path.read_bytes())
        decisions = [
            Decision(row["id"], tuple(row["items"]), tuple(row["others"]), row["made"])
            for row in saved["decisions"]
        ]
        return DecisionLog(decisions, saved["last_id"])
    except (ValueError, KeyError, TypeError) as error:
        raise ResightError(f"{path} is damaged ({error}). Restore it from a backup.") from error


@contextmanager
def editing_log(folder: Path) -> Iterator[DecisionLog]:
    """Yield the log under its lock, and save it if the block ends without an error."""
    try:
        with FileLock(folder / LOCK, timeout=LOCK_SECONDS):
            log = read_log(folder)
            yield log
            write_text(folder / DECISIONS, json.dumps(asdict(log)))
    except Timeout:
        raise ResightError(f"Another process is changing the decisions of {folder}. Try again.") from None


def forget_items(folder: Path, ids: Collection[str]) -> None:
    """Take erased items out of the decisions, and keep what those say about the remaining items.

    If A was confirmed with B, and B with C, then A and C stay one person when B is erased. For that, a random
    name takes B's place for as long as it connects two decisions.
    """
    if not ids or not any((folder / name).exists() for name in (LOCK, DECISIONS)):
        return
    with editing_log(folder) as log:
        mentioned = _mentions(log.decisions).keys() & set(ids)
        names = {item: ERASED + uuid.uuid4().hex[:12] for item in mentioned}
        log.decisions = _pruned(
            [
                replace(
                    decision,
                    items=tuple(names.get(item, item) for item in decision.items),
                    others=tuple(names.get(item, item) for item in decision.others),
                )
                for decision in log.decisions
            ]
        )


def _pruned(decisions: list[Decision]) -> list[Decision]:
    """Without the erased items that connect nothing, and without the decisions that then say nothing."""
    while True:
        mentions = _mentions(decisions)
        if len(_stored(mentions)) < 2:
            return []
        idle = {item for item, count in mentions.items() if count == 1 and item.startswith(ERASED)}
        if not idle:
            return decisions
        kept = []
        for decision in decisions:
            items = tuple(item for item in decision.items if item not in idle)
            others = tuple(item for item in decision.others if item not in idle)
            if len(items) > 1 if decision.same else items and others:
                kept.append(replace(decision, items=items, others=others))
        decisions = kept


def _mentions(decisions: Iterable[Decision]) -> Counter[str]:
    return Counter(item for decision in decisions for item in (*decision.items, *decision.others))


def _stored(items: Iterable[str]) -> list[str]:
    return [item for item in items if not item.startswith(ERASED)]
