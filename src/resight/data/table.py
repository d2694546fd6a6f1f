"""CSV files as people and spreadsheets save them: any delimiter, a title above the header, blank rows."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resight.data.samples import SPLITS, Sample
from resight.errors import ResightError, blamed_on, refuse_near_misses

DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
MISSING_VALUES = {"NaN", "nan", "NA", "N/A", "n/a", "NULL", "null"}
SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"}


class FirstRow(NamedTuple):
    """The row at which a table begins, below any title: its line number, delimiter and lower-case cells."""

    line: int
    delimiter: str
    cells: list[str]


class TableFile:
    """The text of a table, which is split into rows once its first row is known."""

    def __init__(self, path: Path):
        self.path = path
        if not path.is_file():
            raise ResightError(f"{path} does not exist, or is not a regular file. Check the path.")
        try:
            self._lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
        except UnicodeDecodeError as error:
            raise ResightError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error

    def find(self, accepts: Callable[[list[str]], bool], delimiters: str = DELIMITERS) -> FirstRow | None:
        """The first line near the top that some delimiter splits into cells that `accepts` recognises."""
        for number, line in enumerate(self._lines[:HEADER_WITHIN], start=1):
            for delimiter in delimiters:
                try:
                    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                except csv.Error:
                    continue
                if accepts(cells := [cell.strip().lower() for cell in row]):
                    return FirstRow(number, delimiter, cells)
        return None

    def rows(self, first_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """The line number and stripped cells of each row that is not blank, from `first_line` on."""
        reader = csv.reader(
            self._lines[first_line - 1 :], delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield first_line - 1 + reader.line_num, cells
        except csv.Error as error:
            raise ResightError(
                f"{self.path} is not valid CSV ({error}). Look for an unclosed quote."
            ) from error

    def rows_below(self, header: FirstRow) -> Iterator[tuple[int, list[str]]]:
        """The rows under a header, without the repeats of it that joined files have."""
        width, first_name = len(header.cells), header.cells[0]
        for line, cells in self.rows(header.line + 1, header.delimiter):
            if any(cells[width:]):
                raise ResightError(
                    f"{self.path}, line {line} has more cells than the header. "
                    f"Quote values that hold '{header.delimiter}'."
                )
            if cells[0].lower() != first_name or [cell.lower() for cell in cells] != header.cells:
                yield line, cells


@dataclass(frozen=True)
class Row:
    """One row of a table, with its cells by column name."""

    table: Path
    line: int
    cells: dict[str, str]

    @property
    def where(self) -> str:
        return f"{self.table}, line {self.line}"

    def __getitem__(self, column: str) -> str:
        """The cell's text, which is empty if the table has no such column."""
        return self.cells.get(column, "")

    def label(self, column: str) -> str:
        """The cell's text, unless that is a program's mark for a missing value."""
        if (text := self[column]) in MISSING_VALUES or text in SPREADSHEET_ERRORS:
            raise ResightError(
                f"{self.where}: '{text}' marks a missing value. Give the {column}, or leave the cell empty."
            )
        return text

    def file(self, column: str = "path") -> Path:
        """The existing file that the cell names, counted from the table's folder."""
        path = self.table.parent / self[column].replace("\\", "/")
        if not path.is_file():
            raise ResightError(f"{self.where}: {path} does not exist. Paths count from the table's folder.")
        return path


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """The rows below the first line that names all the `required` columns, which every row must fill."""
    table, columns = TableFile(path), (*required, *optional)
    header = table.find(lambda cells: set(required) <= set(cells))
    if header is None:
        names = " and ".join(f"'{name}'" for name in required)
        raise ResightError(
            f"{path} has no header naming {names} in its first {HEADER_WITHIN} lines. "
            f"Start it with: {','.join([*required, *optional[:1]])}"
        )
    if twice := [column for column in columns if header.cells.count(column) > 1]:
        raise ResightError(f"{path} has two columns named '{twice[0]}'. Rename or delete one.")
    with blamed_on(path):
        refuse_near_misses(header.cells, *optional)
    for line, cells in table.rows_below(header):
        row = Row(path, line, dict(zip(header.cells, cells, strict=False)))
        if any("\n" in row[column] for column in columns):
            raise ResightError(
                f"{path} is not valid CSV: a cell runs on to line {line}. Look for an unclosed quote."
            )
        if empty := [column for column in required if not row[column]]:
            raise ResightError(f"{row.where} has no {empty[0]}. Fill it in or delete the row.")
        yield row


def read_table(table: Path) -> list[Sample]:
    """A dataset from the columns path, identity and, optionally, camera, split and track.

    A row that is repeated counts once.
    """
    samples: dict[tuple[Path, str], Sample] = {}
    for row in read_rows(table, ("path", "identity"), ("camera", "split", "track")):
        split = row["split"].lower()
        if split and split not in SPLITS:
            raise ResightError(
                f"{row.where}: the split '{row['split']}' is unknown. Use one of: {', '.join(SPLITS)}."
            )
        sample = Sample(row.file(), row.label("identity"), row.label("camera"), split, row.label("track"))
        if samples and bool(split) != bool(next(iter(samples.values())).split):
            raise ResightError(
                f"{row.where}: some rows have a split and some have none. Give one in all or none."
            )
        if samples.setdefault((sample.path, split), sample) != sample:
            raise ResightError(
                f"{row.where}: {row['path']} is listed above with another identity, camera or track. "
                "Keep one row."
            )
    return list(samples.values())
