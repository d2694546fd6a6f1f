"""Group a store's items into people, and record a user's decisions about them."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from resight.errors import ResightError, needs_extra
from resight.formats.atomic import check_output_folder

with needs_extra("gallery", "Grouping people"):
    from resight.people.census import Census, Population
    from resight.people.person import Person, Question
    from resight.store.decisions import Constraints, Decision, Known, editing_log, read_log
    from resight.store.folders import write_folder
    from resight.store.selection import Moment, Names, Selection, listed
    from resight.store.store import Store

# Fewer items than this are grouped quickly enough to do so after every change.
LAGS_FROM = 2000


class People:
    """The people in the store at `path`.

    Each call sees the latest items and decisions. An instance keeps the costly part of the grouping for as
    long as the items stay the same, and may be shared between threads.

    Args:
        lag: Lets a large store's grouping outlast additions and relabelling for this many times as long as it
            took to make, which suits live cameras. Erasures and decisions always count at once.
    """

    def __init__(self, path: str | Path, *, lag: float = 0.0):
        self.path, self._lag, self._good_until = Path(path), lag, 0.0
        self._store, self._lock = Store(self.path), threading.Lock()
        self._census: Census | None = None
        self._grouped: tuple[Sequence[Decision], Population] | None = None

    def list(self, camera: Names = None, after: Moment = None, before: Moment = None) -> Sequence[Person]:
        """Everyone, in the order of first sightings. With filters, those seen there and then."""
        store = self._current()
        where = store.filter(camera, after, before)
        people = self._population().people
        if not (camera or after or before):
            return [*people]
        seen = set(store.columns(where).ids.tolist())
        return [person for person in people if any(item.id in seen for item in person.items)]

    def of(self, item: str) -> Person:
        """The person to whom an item belongs."""
        if person := self._population(item).by_item.get(item):
            return person
        raise self._store.missing(item)

    def questions(self, count: int = 20) -> Sequence[Question]:
        """The pairs whose answer would improve the grouping most, the most useful first."""
        return self._population().questions(count)

    def same(self, items: Sequence[str]) -> Decision:
        """Record that these items, and all that are confirmed with them, are one person."""
        if len(ids := _distinct(items)) < 2:
            raise ResightError("Give two or more different items to confirm as one person.")
        return self._record(ids, ())

    def different(self, items: Names, others: Names) -> Decision:
        """Record that none of `items` is any of `others`. If they were confirmed together, `items` leave."""
        ids, other_ids = _distinct(items), _distinct(others)
        if not ids or not other_ids:
            raise ResightError("Give one or more items for each of the two people.")
        if both := set(ids) & set(other_ids):
            raise ResightError(f"The item '{min(both)}' is on both sides. Give it for one of the two people.")
        return self._record(ids, other_ids)

    def undo(self, decision: int | None = None) -> Decision:
        """Take back the decision with this id, by default the latest. Returns it."""
        with editing_log(self.path) as log:
            found = [each for each in log.decisions if decision in (None, each.id)]
            if not found:
                which = "to undo" if decision is None else f"with the number {decision}"
                raise ResightError(f"{self.path} has no decision {which}.")
            log.decisions.remove(found[-1])
        return found[-1]

    def decisions(self) -> Sequence[Decision]:
        """Oldest first."""
        return read_log(self.path).decisions

    def known(self, items: Names) -> Known:
        """The ids that decisions say are, and are not, the person whom these items show."""
        return Constraints(self.decisions()).known(listed(items))

    def confirmed(self) -> Sequence[Sequence[str]]:
        """The ids of each set of two or more items that a user confirmed as one person."""
        return Constraints(self.decisions()).groups()

    def export(self, out: str | Path) -> int:
        """Write the confirmed people as a labelled dataset, with a folder for each. Returns how many."""
        folder, groups = Path(out), self.confirmed()
        if not groups:
            raise ResightError(
                f"{self.path} has no confirmed people. Confirm some on the page or with `resight decide`."
            )
        # Even an earlier export is refused: its folders would keep labels that have changed since.
        check_output_folder(folder, "empty", lambda _: False)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for ids in groups:
            for batch in self._current().entries(Selection(ids=tuple(ids))):
                for entry in batch:
                    write_folder(folder / f"person-{ids[0]}", entry)
        return len(groups)

    def _record(self, items: Sequence[str], others: Sequence[str]) -> Decision:
        # Checked under the log's lock, so that an erasure cannot pass between the check and the record.
        with editing_log(self.path) as log:
            store, ids = self._current(), (*items, *others)
            if missing := set(ids) - {item.id for item in store.items(Selection(ids=ids))}:
                raise store.missing(min(missing))
            return log.record(items, others)

    def _current(self) -> Store:
        if not self._store.is_current:
            self._store = Store(self.path)
        return self._store

    def _still_serves(self, census: Census, store: Store, needed: Sequence[str]) -> bool:
        """Whether a census is up to date, or may lag: it has the `needed` items, and none that was erased."""
        if census.store is not store:
            return False
        if census.version == store.version:
            return True
        if time.monotonic() >= self._good_until:
            return False
        stored, counted = set(store.columns().ids.tolist()), {item.id for item in census.items}
        return counted <= stored and counted >= stored.intersection(needed)

    def _population(self, *needed: str) -> Population:
        with self._lock:
            store, decisions = self._current(), self.decisions()
            decided = [item for each in decisions for item in (*each.items, *each.others)]
            if self._census is None or not self._still_serves(self._census, store, [*needed, *decided]):
                self._census = self._grouped = None  # Frees the old vectors before the new ones are read.
                began = time.monotonic()
                self._census = Census(store)
                ended = time.monotonic()
                lag = self._lag if len(self._census.items) >= LAGS_FROM else 0
                self._good_until = ended + lag * (ended - began)
            if self._grouped is None or self._grouped[0] != decisions:
                self._grouped = decisions, self._census.group(Constraints(decisions))
            return self._grouped[1]


def _distinct(items: Names) -> tuple[str, ...]:
    return tuple(dict.fromkeys(listed(items)))
