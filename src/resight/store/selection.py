"""Which of a store's items are meant. Users' text reaches SQL only as parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from resight.errors import ResightError
from resight.formats.times import parse_time
from resight.store.catalog import IN_LIST, as_list
from resight.store.items import storable, to_microseconds

Moment = str | datetime | None
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Selection:
    """The items that meet every condition that is set.

    Attributes:
        ids, cameras, recordings: An item must have one of these.
        excluded: The ids of items to leave out.
        after, before: The item was in view at some moment of this period.
        older_than: It ended before this moment. An item with no time counts from its entry into the store.
    """

    ids: tuple[str, ...] | None = None
    excluded: tuple[str, ...] = ()
    cameras: tuple[str, ...] | None = None
    recordings: tuple[int, ...] | None = None
    after: datetime | None = None
    before: datetime | None = None
    older_than: datetime | None = None

    def to_sql(self) -> tuple[str, list[Any]]:
        """A condition on the table `items`, and its parameters."""
        conditions = {
            f"items.id {IN_LIST}": _texts(self.ids),
            f"items.id NOT {IN_LIST}": _texts(self.excluded or None),
            f"items.camera {IN_LIST}": _texts(self.cameras),
            f"items.recording {IN_LIST}": None if self.recordings is None else as_list(self.recordings),
            "items.ends >= ?": to_microseconds(self.after),
            "items.begins <= ?": to_microseconds(self.before),
            "coalesce(items.ends, items.added) < ?": to_microseconds(self.older_than),
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        return " AND ".join(given) or "TRUE", list(given.values())


EVERYTHING = Selection()


def _texts(texts: Sequence[str] | None) -> str | None:
    return None if texts is None else as_list(map(storable, texts))


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def seen_by(camera: Names = None, after: Moment = None, before: Moment = None) -> Selection:
    """Items of any of these cameras that were in view at some moment of that period. None means all."""
    earliest = None if after is None else parse_time(after, "--after")
    latest = None if before is None else parse_time(before, "--before")
    if earliest and latest and earliest > latest:
        raise ResightError("The period ends before it begins. Swap --after and --before.")
    return Selection(cameras=tuple(listed(camera)) or None, after=earliest, before=latest)
