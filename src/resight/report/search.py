"""The report of a search."""

from collections.abc import Sequence
from pathlib import Path

from resight.report.page import write_page
from resight.report.strips import Strip


def write_search_report(
    path: Path, strips: Sequence[Strip], gallery: int, metric: str, rerank: str | None, skipped: Sequence[str]
) -> None:
    write_page(
        path, "search.html", strips=strips, gallery=gallery, metric=metric, rerank=rerank, skipped=skipped
    )
