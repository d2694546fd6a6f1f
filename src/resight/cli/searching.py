"""The commands demo, search and embed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import resight
from resight.cli.options import (
    METRIC_HELP,
    JsonOption,
    ModelOption,
    ReportOption,
    RerankOption,
    parse_numbers,
)
from resight.cli.output import note_report, print_json, print_table
from resight.progress import log

if TYPE_CHECKING:
    from resight.workflows.search import Hits


def demo(
    out: Annotated[Path, Option(help="The folder for the figures and the report.")] = Path("resight-demo"),
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a small cast of figures, search it, and write a report."""
    from resight.workflows.demo import REPORT, demo

    searches = demo(out, model=model)
    _show(searches if as_json else searches[:1], as_json)
    log.info(
        "\nA file's name starts with its person. To see %d searches, open %s", len(searches), out / REPORT
    )


def search(
    queries: Annotated[
        list[Path], Argument(metavar="QUERY...", help="Pictures of people, or folders of them.")
    ],
    gallery: Annotated[Path, Argument(help="A folder of crops, or a .npz from `resight embed`.")],
    top: Annotated[int, Option(help="How many results for each search.")] = 10,
    metric: Annotated[str, Option(help=f"{METRIC_HELP}.")] = "cosine",
    rerank: RerankOption = None,
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Where the person is in the query, in pixels.")
    ] = None,
    same_person: Annotated[bool, Option("--same-person", help="Join the queries into one search.")] = False,
    model: ModelOption = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank a gallery by likeness to each query."""
    searches = resight.search_each(
        queries,
        gallery,
        top=top,
        metric=metric,
        rerank=rerank,
        box=None if box is None else _parse_box(box),
        same_person=same_person,
        model=model,
        report=report,
    )
    _show(searches, as_json)
    note_report(report)


def embed(
    sources: Annotated[
        list[Path], Argument(metavar="IMAGES...|DATASET", help="Pictures, folders or one dataset.")
    ],
    out: Annotated[Path, Option("--out", "-o", help="The .npz file to write.")],
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn pictures into vectors, and save them."""
    embeddings = resight.embed(sources, out, model=model)
    count, width = embeddings.vectors.shape
    if as_json:
        print_json({"path": str(out), "images": count, "width": width, "skipped": embeddings.skipped})
    else:
        print(f"Wrote {count:,} vectors of {width:,} values to {out}")


def _parse_box(text: str) -> tuple[float, float, float, float]:
    x, y, width, height = parse_numbers("--box X,Y,W,H", text, "40,10,64,128", float)
    return x, y, width, height


def _show(searches: Sequence["Hits"], as_json: bool) -> None:
    if as_json:
        print_json({"searches": [hits.to_json() for hits in searches], "skipped": searches[0].skipped})
        return
    for number, hits in enumerate(searches):
        print("\n" * bool(number) + f"Query: {hits.query}")
        print_table(
            ["rank", "distance", "path"], [[h.rank, f"{h.distance:.4f}", h.path] for h in hits], ">><"
        )
