"""Sightings as a CSV file for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo

from resight.formats.times import show_offset
from resight.store.items import Item

ITEM_COLUMNS = (
    *("camera", "time", "end", "path", "track", "first_second", "best_second", "last_second"),
    *("x", "y", "width", "height", "item", "offset"),
)
RESULT_COLUMNS = ("rank", "distance", "match", *ITEM_COLUMNS, "confirmed")


def as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe.

    >>> as_text("=1+1"), as_text("door"), as_text(-1)
    ("'=1+1", 'door', -1)
    """
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell


def local_period(item: Item, zone: tzinfo | None) -> tuple[datetime, datetime] | None:
    """When the item came into view and left it, in `zone` or else the user's. None if it has no time."""
    if item.local_time is None or item.end is None:
        return None
    zone = zone or item.local_time.tzinfo
    return item.local_time.astimezone(zone), item.end.astimezone(zone)


def item_cells(item: Item, zone: tzinfo | None) -> dict[str, object]:
    """An item's values for `ITEM_COLUMNS`. Those that it lacks are left out."""
    cells: dict[str, object] = {"camera": item.camera, "path": item.source, "item": item.id}
    cells |= zip(("x", "y", "width", "height"), item.box, strict=True)
    if period := local_period(item, zone):
        cells |= {"time": period[0].isoformat(), "end": period[1].isoformat()}
    if item.track is not None:
        cells |= {"track": item.track, "offset": show_offset(item.first)}
        cells |= {"first_second": item.first, "best_second": item.best, "last_second": item.last}
    return cells


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """In UTF-8 with a byte-order mark, without which Excel assumes another encoding."""
    text = io.StringIO()
    table = csv.DictWriter(text, columns)
    table.writeheader()
    table.writerows({name: as_text(cell) for name, cell in row.items()} for row in rows)
    return text.getvalue().encode("utf-8-sig")


def results_csv(rows: Iterable[tuple[Item, Mapping[str, object]]], zone: tzinfo | None = None) -> bytes:
    """A search's rows, each an item with its values for `rank`, `distance`, `match` and `confirmed`."""
    return to_csv(RESULT_COLUMNS, ({**item_cells(item, zone), **values} for item, values in rows))
