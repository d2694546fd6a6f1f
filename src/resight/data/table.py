"""A dataset from a CSV file with the columns path, identity and, optionally, camera and split."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from resight.data.samples import SPLITS, Sample
from resight.errors import ResightError, blamed_on, refuse_near_misses

COLUMNS = ("path", "identity", "camera", "split")
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
NOT_A_LABEL = {
    "NaN",
    "nan",
    "NA",
    "N/A",
    "n/a",
    "NULL",
    "null",
    "#N/A",
    "#REF!",
    "#VALUE!",
    "#NAME?",
    "#DIV/0!",
}


def read_table(table: Path) -> list[Sample]:
    """Paths are relative to the table's folder. A row that is repeated counts once."""
    samples: dict[tuple[Path, str], Sample] = {}
    for line, cells in _rows(table):
        where = f"{table}, line {line}"
        path, identity, camera, split = (cells.get(column, "") for column in COLUMNS)
        if not path or not identity:
            raise ResightError(
                f"{where} has no {'identity' if path else 'path'}. Fill it in or delete the row."
            )
        if split and split.lower() not in SPLITS:
            raise ResightError(f"{where}: the split '{split}' is unknown. Use one of: {', '.join(SPLITS)}.")
        if missing := NOT_A_LABEL.intersection([identity, camera]):
            raise ResightError(
                f"{where}: '{min(missing)}' marks a missing value. "
                "Give the identity, and leave an unknown camera empty."
            )
        sample = Sample(table.parent / path.replace("\\", "/"), identity, camera, split.lower())
        if not sample.path.is_file():
            raise ResightError(f"{where}: {sample.path} does not exist. Paths count from the table's folder.")
        if samples and bool(split) != bool(next(iter(samples.values())).split):
            raise ResightError(
                f"{where}: some rows have a split and some have none. Give one in all or none."
            )
        if samples.setdefault((sample.path, sample.split), sample) != sample:
            raise ResightError(
                f"{where}: {path} is listed above with another identity or camera. Keep one row."
            )
    return list(samples.values())


def _rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and named cells of each row below the header that is not blank."""
    try:
        lines = io.StringIO(table.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError as error:
        raise ResightError(f"{table} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    try:
        above, delimiter, header = _find_header(table, lines)
        reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            line, cells = above + reader.line_num, [cell.strip() for cell in row]
            if any("\n" in cell for name, cell in zip(header, cells, strict=False) if name in COLUMNS):
                raise csv.Error(f"a cell runs on to line {line}")
            if any(cells[len(header) :]):
                raise ResightError(
                    f"{table}, line {line} has more cells than the header. "
                    f"Quote values that hold '{delimiter}'."
                )
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield line, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise ResightError(f"{table} is not valid CSV ({error}). Look for an unclosed quote.") from error


def _find_header(table: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header is the first line that names both required columns, which also settles the delimiter."""
    for number, line in enumerate(lines[:HEADER_WITHIN], start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if "path" in header and "identity" in header:
                if twice := [column for column in COLUMNS if header.count(column) > 1]:
                    raise ResightError(f"{table} has two columns named '{twice[0]}'. Rename or delete one.")
                with blamed_on(table):
                    refuse_near_misses(header, "camera", "split")
                return number, delimiter, header
    raise ResightError(
        f"{table} has no header naming the columns 'path' and 'identity' in its first {HEADER_WITHIN} lines. "
        "Start it with: path,identity,camera"
    )
