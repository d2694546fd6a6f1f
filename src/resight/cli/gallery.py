"""The gallery commands, which keep a store."""

from dataclasses import asdict
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import resight
from resight.cli.options import (
    AfterOption,
    BeforeOption,
    CamerasOption,
    DetectorOption,
    DeviceOption,
    JsonOption,
    ModelOption,
    PicturesOption,
    RayOption,
    StoreArgument,
)
from resight.cli.output import ITEM_HEADER, item_cells, print_json_list, print_result, print_table
from resight.formats.times import show_time

GAPS_SHOWN = 5

app = Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Keep a store of people, from pictures and video."
)
SourceOption = Annotated[
    str | None, Option(metavar="PATH", help="The items from this file, folder or stream.")
]
ItemsArgument = Annotated[
    list[str] | None, Argument(metavar="[ITEM]...", help="Ids from `list` or a search.")
]
AgeOption = Annotated[str | None, Option(metavar="AGE", help="The items older than this: 12h, 30d or 2w.")]
StartOption = Annotated[
    str | None, Option(metavar="TIME", help="When the video began, as in 2026-05-04T09:30:00+02:00.")
]
ZoneOption = Annotated[
    str | None,
    Option(metavar="ZONE", help="The zone of times written without one: Europe/Berlin, +02:00 or UTC."),
]


@app.command()
def add(
    store: StoreArgument,
    paths: Annotated[
        list[str],
        Argument(
            metavar="PATH...",
            help="Pictures, videos, folders, a CSV list, an rtsp:// address, or a TOML file of cameras.",
        ),
    ],
    camera: Annotated[str | None, Option(metavar="NAME", help="The camera that they are from.")] = None,
    start: StartOption = None,
    timezone: ZoneOption = None,
    boxes: Annotated[Path | None, Option(help="The video's tracks, as a tracker wrote them.")] = None,
    detector: DetectorOption = None,
    pictures: PicturesOption = "auto",
    restore: Annotated[bool, Option("--restore", help="Add even what was removed from the store.")] = False,
    follow: Annotated[
        bool, Option("--follow", help="Go on adding files as they appear and grow, until stopped.")
    ] = False,
    keep: Annotated[
        str | None,
        Option(metavar="AGE", help="Erase all of the store's items that are older: 12h, 30d or 2w."),
    ] = None,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    ray: RayOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add pictures, videos and live cameras, making the store if need be. Only what is new is analysed."""
    result = resight.Gallery(store).add(
        paths,
        camera=camera,
        start=start,
        timezone=timezone,
        boxes=boxes,
        detector=detector,
        pictures=pictures,
        model=model,
        device=device,
        restore=restore,
        ray=ray,
        follow=follow,
        keep=keep,
    )
    others = {
        "updated": result.updated,
        "unchanged": result.unchanged,
        "older tracks replaced": result.replaced,
        "removed earlier and kept out": result.kept_out,
        "erased by --keep": result.erased,
        "files skipped": len(result.skipped),
    }
    more = "".join(f"; {count:,} {label}" for label, count in others.items() if count)
    print_result(as_json, asdict(result), f"Added {result.added:,} items to {store}{more}.")


@app.command("list")
def list_items(
    store: StoreArgument,
    camera: CamerasOption = None,
    after: AfterOption = None,
    before: BeforeOption = None,
    source: SourceOption = None,
    limit: Annotated[int | None, Option(min=1, help="Only this many, those stored last.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the items, with the ids that `remove` takes."""
    items = resight.Gallery(store).items(
        camera=camera, after=after, before=before, source=source, limit=limit
    )
    if as_json:
        print_json_list("items", (item.to_json() for item in items))
    else:
        print_table(ITEM_HEADER, [item_cells(item) for item in items], "<<<<")


@app.command()
def info(store: StoreArgument, as_json: JsonOption = False) -> None:
    """Show what a store holds."""
    facts = resight.Gallery(store).info()
    cameras = ", ".join(f"{name or 'unknown'} ({count:,})" for name, count in facts["cameras"].items())
    calibration = facts["calibration"] and "{false_match_rate:.2%} false matches".format(
        **facts["calibration"]
    )
    entered_in = timezone(timedelta(seconds=facts["utc_offset"] or 0))
    moments = [datetime.fromisoformat(facts[end]) for end in ("first", "last") if facts[end]]
    period = [show_time(moment.astimezone(entered_in)) for moment in moments]
    lines = [
        "{path}: {items:,} items ({tracks:,} tracks) from {sources:,} {0}".format(
            "recordings" if facts["streams"] else "files", **facts
        ),
        f"Cameras: {cameras or 'none'}",
        *(line for stream in facts["streams"] for line in _stream_lines(stream)),
        f"Times: {' to '.join(period)}; {facts['untimed']:,} items have none" if period else "Times: none",
        "Model: {model}, {width:,} values".format(**facts),
        f"Search: {'through an index' if facts['indexed'] else 'exact'}",
        f"Calibration: {calibration or 'none, so searches only rank'}",
    ]
    print_result(as_json, facts, "\n".join(lines))


def _stream_lines(stream: dict[str, Any]) -> list[str]:
    """When a stream was watched, and its latest gaps."""

    def period(*ends: str) -> str:
        return " to ".join(show_time(datetime.fromisoformat(end)) for end in ends)

    watched, gaps = period(stream["first"], stream["last"]), stream["gaps"]
    return [
        f"Stream of {stream['camera']}: {stream['source']}, {watched}, with {len(gaps):,} gaps",
        *(f"  Gap: {period(gap['start'], gap['end'])}" for gap in gaps[-GAPS_SHOWN:]),
    ]


@app.command()
def relabel(
    store: StoreArgument,
    items: ItemsArgument = None,
    source: SourceOption = None,
    older_than: AgeOption = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Their new camera.")] = None,
    start: StartOption = None,
    timezone: ZoneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a new camera or start time to the items that meet every condition given."""
    count = resight.Gallery(store).relabel(
        items, source=source, older_than=older_than, camera=camera, start=start, timezone=timezone
    )
    print_result(as_json, {"relabelled": count}, f"Relabelled {count:,} items in {store}.")


@app.command()
def remove(
    store: StoreArgument,
    items: ItemsArgument = None,
    source: SourceOption = None,
    older_than: AgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase the items that meet every condition given. Adding their files again does not bring them back."""
    count = resight.Gallery(store).remove(items, source=source, older_than=older_than)
    print_result(as_json, {"removed": count}, f"Erased {count:,} items from {store}.")


@app.command()
def reindex(
    store: StoreArgument,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Move a store to another model, from its own crops."""
    count = resight.Gallery(store).reindex(model, device=device)
    print_result(as_json, {"items": count}, f"Embedded {count:,} items again.")


@app.command()
def export(
    store: StoreArgument,
    out: Annotated[Path, Option("--out", "-o", help="A new or empty folder.")],
    camera: CamerasOption = None,
    after: AfterOption = None,
    before: BeforeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write each item's crops to a folder of its own."""
    count = resight.Gallery(store).export(out, camera=camera, after=after, before=before)
    advice = "Move each person's folders into one folder to make a dataset."
    print_result(as_json, {"path": str(out), "items": count}, f"Wrote {count:,} folders to {out}. {advice}")
