"""The command case."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import resight
from resight.cli.options import JsonOption, StoreArgument
from resight.cli.output import print_json
from resight.progress import log


def case(
    store: StoreArgument,
    items: Annotated[
        list[str],
        Argument(
            metavar="ITEM...", help="Ids of one person's items. Those confirmed with them are included."
        ),
    ],
    out: Annotated[Path, Option("--out", "-o", help="A new folder, or a new .zip file.")],
    suggested: Annotated[
        bool, Option("--suggested", help="Include the person's suggested items, marked as unconfirmed.")
    ] = False,
    title: Annotated[str, Option(help="The summary's title.")] = "",
    notes: Annotated[str, Option(help="Text to show under the title.")] = "",
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The zone to give times in. Default: this computer's.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Export one person's clips, crops, a table and a summary page."""
    result = resight.export_case(
        store, items, out, suggested=suggested, title=title, notes=notes, timezone=timezone
    )
    if as_json:
        print_json(result.to_json())
        return
    for sighting in result.sightings:
        if sighting.note and sighting.item.track is not None:
            log.warning("Sighting %d, in %s: %s", sighting.number, sighting.item.source, sighting.note)
    confirmed = sum(sighting.confirmed for sighting in result.sightings)
    clips = sum(bool(sighting.clip) for sighting in result.sightings)
    print(
        f"Sightings: {confirmed} confirmed, {len(result.sightings) - confirmed} unconfirmed. Clips: {clips}."
    )
    print(f"Wrote {out}. Its summary is index.html.")
