"""A person as a set of stored items, and that person's path."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, Literal

from resight.store.items import Item

# A camera's items are one visit unless the person is out of its view for longer than this.
LONGEST_GAP = timedelta(minutes=1)


@dataclass(frozen=True)
class Visit:
    """One step of a path: consecutive items of one camera.

    Attributes:
        camera: Empty where unknown.
        time, end: In UTC, or None where the items have no time.
        items: Their ids.
    """

    camera: str
    time: datetime | None
    end: datetime | None
    items: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "camera": self.camera or None,
            "time": self.time and self.time.isoformat(),
            "end": self.end and self.end.isoformat(),
            "items": list(self.items),
        }


@dataclass(frozen=True)
class Person:
    """Items that show one person.

    Attributes:
        items: In the order of time. Those with no time come last.
        confirmed: The sets of ids among them that a user joined. Everything else is a suggestion.
    """

    items: tuple[Item, ...]
    confirmed: tuple[tuple[str, ...], ...] = ()

    @property
    def id(self) -> str:
        """The id of the first item."""
        return self.items[0].id

    @property
    def status(self) -> Literal["single", "suggested", "confirmed"]:
        if len(self.items) == 1:
            return "single"
        return "confirmed" if any(len(ids) == len(self.items) for ids in self.confirmed) else "suggested"

    @property
    def path(self) -> tuple[Visit, ...]:
        """The cameras that the person passed, in order. A long absence starts a new visit."""
        visits: list[list[Item]] = []
        for _, items in groupby(self.items, lambda item: (item.camera, item.time is None)):
            visits += _split_at_gaps(items)
        return tuple(map(_visit, visits))

    def to_json(self) -> dict[str, Any]:
        return {
            "person": self.id,
            "status": self.status,
            "items": [item.id for item in self.items],
            "confirmed": [list(ids) for ids in self.confirmed],
            "cameras": list(dict.fromkeys(item.camera for item in self.items if item.camera)),
            "path": [visit.to_json() for visit in self.path],
        }


@dataclass(frozen=True)
class Question:
    """Two items for a user to compare, each the most typical of a set that the answer is likely to settle.

    Attributes:
        first_items, second_items: The ids of the two sets.
        suggested: Whether they are grouped as one person now.
    """

    first: Item
    second: Item
    first_items: tuple[str, ...]
    second_items: tuple[str, ...]
    suggested: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "first": self.first.to_json(),
            "second": self.second.to_json(),
            "first_items": list(self.first_items),
            "second_items": list(self.second_items),
            "suggested": self.suggested,
        }


def in_order_of_time(item: Item) -> tuple[Any, ...]:
    """A sorting key. Items with no time follow the others, by camera, file and place in the file."""
    return (item.time is None, item.time, item.camera, item.file, item.first, item.id)


def _split_at_gaps(items: Iterable[Item]) -> list[list[Item]]:
    runs: list[list[Item]] = []
    latest = None
    for item in items:
        if not runs or (latest and item.time and item.time - latest > LONGEST_GAP):
            runs.append([])
        runs[-1].append(item)
        latest = max(latest, item.end) if latest and item.end else item.end
    return runs


def _visit(items: list[Item]) -> Visit:
    end = max((item.end for item in items if item.end), default=None)
    return Visit(items[0].camera, items[0].time, end, tuple(item.id for item in items))
