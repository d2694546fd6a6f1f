"""The numbers in a table of boxes, by column: named by a header, or else in MOTChallenge's order."""

import re
from array import array
from collections.abc import Iterable, Iterator
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.arrays import FloatArray
from resight.data.table import DELIMITERS, FirstRow, TableFile
from resight.errors import ResightError

LAYOUT = "frame,id,left,top,width,height"
# What follows the confidence differs between MOTChallenge's editions and between trackers.
UNNAMED = ("frame", "track", "left", "top", "width", "height", "score", "eighth", "ninth", "tenth")
# Each column's spellings, in lower case and without spaces or punctuation.
SPELLINGS = {
    "frame": r"frame(id|no|nr|num|number|index|idx|count)?",
    "track": r"(track|tracker|tracking|tracklet|object|obj|person|target)(id|no|number)?|id|identity|[pt]id",
    "left": r"left|x|x[01]|xmin|minx|xtl|tlx|xleft|topleftx",
    "top": r"top|y|y[01]|ymin|miny|ytl|tly|ytop|toplefty",
    "right": r"right|x2|xmax|maxx|xbr|brx",
    "bottom": r"bottom|y2|ymax|maxy|ybr|bry",
    "centre x": r"xc|cx|xcent(er|re)|cent(er|re)x|xmid",
    "centre y": r"yc|cy|ycent(er|re)|cent(er|re)y|ymid",
    "width": r"w|width",
    "height": r"h|height",
    "score": r"conf|confidence|score",
    "class name": r"(class|cls|category)(name|label)|label|(object|obj)(class|type|label)",
    # These may name each person instead, so they count only if some cell says "person".
    "class or name": r"name|type",
    "class": r"(class|cls|category)(id)?",
    "visibility": r"vis|visibility|visibilityratio",
}
SHAPES = (
    ("left", "top", "right", "bottom"),
    ("left", "top", "width", "height"),
    ("centre x", "centre y", "width", "height"),
)
PERSON = re.compile(r"(persons?|people|pedestrians?|humans?)\b", re.IGNORECASE)
# The class numbers that stand for a name.
PERSON_CLASS, OTHER_CLASS = 0, 1000
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,e+-]*")
THOUSANDS = re.compile(r"[1-9],\d{3}")


class Columns(NamedTuple):
    """A table's numbers by column, with NaN in empty cells.

    Attributes:
        lines: Each row's line number.
        titles: Each column's name in the header. Empty if there is no header.
    """

    values: dict[str, FloatArray]
    lines: FloatArray
    titles: dict[str, str]


def read_columns(path: Path) -> Columns:
    table = TableFile(path)
    first = table.find(lambda cells: _is_box(cells) or _is_header(cells), DELIMITERS + " ")
    if first is None:
        raise ResightError(f"{path} holds no boxes. Give lines of {LAYOUT}.")
    if _is_box(first.cells):
        _refuse_unknown_header(table, first)
        places = {name: place for place, name in enumerate(UNNAMED)}
        return Columns(*_numbers(path, _unnamed_rows(table, first), places), {})
    places = _named_places(path, first)
    titles = {name: first.cells[place] for name, place in places.items()}
    return Columns(*_numbers(path, table.rows_below(first), places), titles)


def _is_box(cells: list[str]) -> bool:
    """Mostly numbers is enough, so that a faulty first row is refused and not passed over as a title."""
    return len(cells) >= 6 and sum(bool(NUMBER.fullmatch(cell)) for cell in cells[:6]) >= 4


def _meaning(title: str) -> str | None:
    plain = re.sub(r"^(bbox|bb|box)|(px|pixels)$", "", re.sub(r"[\W_]", "", title))
    return next((name for name, spelling in SPELLINGS.items() if re.fullmatch(spelling, plain)), None)


def _is_header(cells: list[str]) -> bool:
    return len({_meaning(cell) for cell in cells} - {None}) >= 4


def _refuse_unknown_header(table: TableFile, first: FirstRow) -> None:
    """Names that are not understood may put the columns in any order."""
    width = sum(map(bool, first.cells))
    above = table.find(lambda cells: sum(map(bool, cells)) == width, first.delimiter)
    if above and above.line == first.line - 1 and not _is_box(above.cells):
        raise ResightError(
            f"{table.path}, line {above.line} has column names that are not known. Use names like {LAYOUT}."
        )


def _named_places(path: Path, header: FirstRow) -> dict[str, int]:
    # A header may be written as a comment.
    if header.cells[0] == "#" and header.delimiter == " ":
        del header.cells[0]
    places: dict[str, int] = {}
    # Where two titles fit, the longer is meant: `bb_left` before `x`, and `track_id` before `id`.
    for place, title in sorted(enumerate(header.cells), key=lambda each: -len(each[1])):
        if name := _meaning(title):
            if header.cells.count(title) > 1:
                raise ResightError(f"{path} has two columns named '{title}'. Rename or delete one.")
            places.setdefault(name, place)
    if "right" not in places and {"x0", "y0", "x1", "y1"} <= set(header.cells):
        places |= dict(zip(SHAPES[0], map(header.cells.index, ("x0", "y0", "x1", "y1")), strict=True))
    # Beside a box's centre, a bare x and y may be MOTChallenge's position in the world.
    if {"centre x", "centre y", "width", "height", "left"} <= set(places):
        del places["left"]
    if "frame" not in places:
        raise ResightError(
            f"{path} has no column 'frame'. Add one with each box's frame number; for supervision's CSVSink, "
            "pass {'frame': number} as custom data."
        )
    if "track" not in places:
        raise ResightError(f"{path} has no column 'id' with track numbers. Give a tracker's output.")
    if not any(set(shape) <= set(places) for shape in SHAPES):
        raise ResightError(
            f"{path}, line {header.line} does not name a box. Use the columns left,top,width,height, "
            "or x1,y1,x2,y2, or xc,yc,w,h."
        )
    return places


def _unnamed_rows(table: TableFile, first: FirstRow) -> Iterator[tuple[int, list[str]]]:
    # pandas names unnamed columns 0, 1, 2 and so on.
    numbered = first.cells == [str(place) for place in range(len(first.cells))]
    for line, cells in table.rows(first.line + numbered, first.delimiter):
        yield line, " ".join(cells).split() if first.delimiter.isspace() else cells


def _numbers(
    path: Path, rows: Iterable[tuple[int, list[str]]], places: dict[str, int]
) -> tuple[dict[str, FloatArray], FloatArray]:
    """The numbers by column, and the rows' line numbers."""
    values, width = array("d"), max(places.values()) + 1
    with_comma: dict[bool, tuple[int, str]] = {}
    for line, cells in rows:
        if cells[0].startswith("#") and not cells[0].isupper():  # A comment, and not #REF! or the like.
            continue
        cells += [""] * (width - len(cells))
        values.append(line)
        for name, place in places.items():
            cell = cells[place]
            try:
                values.append(float(cell) if cell else nan)
            except ValueError:
                values.append(_odd_number(f"{path}, line {line}", name, cell))
                if "," in cell and name != "score":
                    with_comma.setdefault(bool(THOUSANDS.fullmatch(cell)), (line, cell))
    if list(with_comma) == [True]:
        line, cell = with_comma[True]
        raise ResightError(
            f"{path}, line {line}: the comma in '{cell}' may mark thousands or decimals. "
            "Write numbers with decimal points, and with no mark for thousands."
        )
    if not values:
        raise ResightError(f"{path} holds no boxes. Give lines of {LAYOUT}.")
    lines, *columns = np.frombuffer(values).reshape(-1, len(places) + 1).T
    return dict(zip(places, columns, strict=True)), lines


def _odd_number(where: str, column: str, cell: str) -> float:
    """The value of a cell that `float` cannot read: a decimal comma, or the name of a class."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if cell == "None":
            return nan
        if column.startswith("class") or (column == "eighth" and cell.isalpha()):
            return PERSON_CLASS if PERSON.match(cell) else OTHER_CLASS
        if column in ("eighth", "ninth", "tenth"):
            return nan
        raise ResightError(
            f"{where}: the {column} '{cell[:40]}' is not a number. Correct the line."
        ) from None
