"""A search's results as CSV, for a spreadsheet."""

import csv
import io

from resight.search.hits import Hits

COLUMNS = ("rank", "distance", "match", "camera", "time", "end", "path", "track")
SECONDS = ("first", "best", "last")


def as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula.

    >>> as_text("=1+1"), as_text("door"), as_text(-1)
    ("'=1+1", 'door', -1)
    """
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell


def to_csv(hits: Hits) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow([*COLUMNS, *(f"{name}_second" for name in SECONDS), "x", "y", "width", "height", "item"])
    for hit in hits:
        row = hit.to_json()
        seconds = [row["seconds"] and row["seconds"][name] for name in SECONDS]
        table.writerow([*(as_text(row[name]) for name in COLUMNS), *seconds, *row["box"], row["item"]])
    return text.getvalue().encode("utf-8-sig")
