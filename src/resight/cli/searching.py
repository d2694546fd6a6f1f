"""The commands search and embed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import resight
from resight.cli.options import (
    METRIC_HELP,
    AfterOption,
    BeforeOption,
    CamerasOption,
    DetectorOption,
    DeviceOption,
    JsonOption,
    ModelOption,
    PicturesOption,
    RayOption,
    ReportOption,
    RerankOption,
)
from resight.cli.output import ITEM_HEADER, item_cells, note_report, print_json, print_table
from resight.errors import ResightError
from resight.formats.atomic import atomic_path
from resight.formats.numbers import parse_box

if TYPE_CHECKING:
    from resight.search.hits import Hits
    from resight.search.queries import SeveralPeople


def search(
    queries: Annotated[
        list[Path], Argument(metavar="QUERY...", help="Pictures of people, or folders of them.")
    ],
    gallery: Annotated[
        Path,
        Argument(help="A folder of pictures and videos, a video, a store, or a .npz from `resight embed`."),
    ],
    top: Annotated[int, Option(help="How many results for each search.")] = 10,
    metric: Annotated[str, Option(help=f"{METRIC_HELP}.")] = "cosine",
    rerank: RerankOption = None,
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Where the person is in the query, in pixels.")
    ] = None,
    person: Annotated[
        int | None, Option(metavar="N", help="Which of several people in the query, counted from the left.")
    ] = None,
    pictures: PicturesOption = "auto",
    detector: DetectorOption = None,
    same_person: Annotated[bool, Option("--same-person", help="Join the queries into one search.")] = False,
    camera: CamerasOption = None,
    after: AfterOption = None,
    before: BeforeOption = None,
    query_camera: Annotated[
        str | None,
        Option(metavar="NAME", help="The store's camera that took the query. Improves the ranking."),
    ] = None,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank a gallery by likeness to each query."""
    from resight.search.queries import SeveralPeople

    try:
        searches = resight.search_each(
            queries,
            gallery,
            top=top,
            metric=metric,
            rerank=rerank,
            box=None if box is None else parse_box(box),
            person=person,
            pictures=pictures,
            detector=detector,
            same_person=same_person,
            camera=camera,
            after=after,
            before=before,
            query_camera=query_camera,
            model=model,
            device=device,
            report=report,
        )
    except SeveralPeople as error:
        raise ResightError(f"{error}\n{_save_numbered(error)}") from None
    show_searches(searches, as_json)
    note_report(report)


def embed(
    sources: Annotated[
        list[Path], Argument(metavar="IMAGES...|DATASET", help="Pictures, folders or one dataset.")
    ],
    out: Annotated[Path, Option("--out", "-o", help="The .npz file to write.")],
    model: ModelOption = None,
    device: DeviceOption = "auto",
    ray: RayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn pictures into vectors, and save them."""
    embeddings = resight.embed(sources, out, model=model, device=device, ray=ray)
    count, width = embeddings.vectors.shape
    if as_json:
        print_json({"path": str(out), "images": count, "width": width, "skipped": embeddings.skipped})
    else:
        print(f"Wrote {count:,} vectors of {width:,} values to {out}")


def _save_numbered(error: SeveralPeople) -> str:
    """Write the numbered picture over the last one, for the user's eyes only, and say where it is."""
    from resight.video.detectors.default import cache_folder

    target = cache_folder() / "which-person.jpg"
    try:
        with atomic_path(target) as scratch:
            scratch.touch(0o600)
            error.numbered_picture().save(scratch, "JPEG", quality=90)
    except OSError as failure:
        return f"A numbered picture could not be written: {failure}"
    return f"To see their numbers, open {target}"


def show_searches(searches: Sequence[Hits], as_json: bool) -> None:
    if as_json:
        print_json({"searches": [hits.to_json() for hits in searches], "skipped": searches[0].skipped})
        return
    for number, hits in enumerate(searches):
        if number:
            print()
        print(f"Query: {hits.query}")
        if hits:
            _print_hits(hits)
        else:
            print("There are no items to search.")
        if hits.verdict:
            print(hits.verdict)


def _print_hits(hits: Hits) -> None:
    from resight.search.results import describe_place

    with_places = any(hit.place for hit in hits)
    columns = ["", *ITEM_HEADER] if hits[0].item else ["where", "path"] if with_places else ["path"]
    rows = []
    for hit in hits:
        if hit.item:
            cells = ["match" if hit.match else "", *item_cells(hit.item)]
        else:
            cells = [describe_place(hit), hit.path] if with_places else [hit.path]
        rows.append([hit.rank, f"{hit.distance:.4f}", *cells])
    print_table(["rank", "distance", *columns], rows, ">>" + "<" * len(columns))
