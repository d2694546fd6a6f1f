"""Results on standard output. Text is printed as it is, never read as markup or cut to fit."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from resight.progress import log

if TYPE_CHECKING:
    from resight.store.items import Item

ITEM_HEADER = ("item", "camera", "seen", "path")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_json_list(key: str, rows: Iterable[object]) -> None:
    """Print a document of one list, a row to a line, which is several times quicker than indenting it."""
    lines = ",".join(f"\n  {json.dumps(row)}" for row in rows)
    print(f"{{{json.dumps(key)}: [{lines}\n]}}")


def print_result(as_json: bool, document: object, sentence: str) -> None:
    """Print `document` as JSON if that was asked for, and otherwise `sentence`."""
    if as_json:
        print_json(document)
    else:
        print(sentence)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], align: str) -> None:
    """
    >>> print_table(["n", "name"], [[10, "[b]"]], "><")
     n  name
    10  [b]
    """
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)
            ).rstrip()
        )


def item_cells(item: Item) -> list[str]:
    return [item.id, item.camera, item.when, f"{item.source} (gone)" if item.gone else item.source]


def note_report(path: Path | None) -> None:
    if path:
        log.info("Report: %s", path)
