"""A case, and the files that it is made of.

index.html                the summary, which opens offline
sightings.csv             a row for each sighting
clips/01-door.mp4         a track's clip; or frames/01-door.jpg, the picture that a person was found in
crops/01-door-1.png       each sighting's stored crops, the best first
query/1.jpg               the pictures that were searched with
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from PIL import Image

from resight.cases.moments import NoRecording, clip_period, marked_picture, track_clip
from resight.cases.table import ITEM_COLUMNS, item_cells, local_period, to_csv
from resight.data.marking import to_jpeg
from resight.errors import ResightError
from resight.formats.times import show_offset, show_time
from resight.people.person import in_order_of_time
from resight.report.page import render_page
from resight.store.items import Entry, Item, media_type, open_crop
from resight.store.selection import Selection
from resight.store.store import Store

SUMMARY, TABLE = "index.html", "sightings.csv"
COLUMNS = ("number", "confirmed", *ITEM_COLUMNS, "clip", "crop", "note")
DEFAULT_TITLE = "Sightings of one person"
MOST_SIGHTINGS = 500
CLIP_SECONDS = 60

# A path within the case, and the file's contents.
CaseFile = tuple[str, bytes]


@dataclass(frozen=True)
class Case:
    """What is to be handed over about one person.

    Attributes:
        confirmed, unconfirmed: The ids of items.
        pictures: The pictures that were searched with.
        zone: The zone to give times in. By default, the user's.
    """

    confirmed: Sequence[str]
    unconfirmed: Sequence[str] = ()
    pictures: Sequence[Image.Image] = ()
    title: str = ""
    notes: str = ""
    zone: tzinfo | None = None


@dataclass
class Sighting:
    """One item of a case, with the paths of its files within the case.

    Attributes:
        clip, frame: A track's clip, or the picture around a person. Empty if there is none.
        note: Why there is neither, or which part of a long track the clip shows.
    """

    number: int
    item: Item
    confirmed: bool
    crops: list[str] = field(default_factory=list)
    clip: str = ""
    frame: str = ""
    note: str = ""

    @property
    def stem(self) -> str:
        """A name for its files that is safe on any system, whatever the camera is called."""
        camera = "-".join(re.findall("[A-Za-z0-9]+", self.item.camera))[:40]
        return "-".join(filter(None, [f"{self.number:02}", camera, "" if self.confirmed else "unconfirmed"]))


def list_sightings(store: Store, case: Case) -> list[Sighting]:
    """The case's sightings, numbered in order of time, with the confirmed ones first."""
    ids = tuple(dict.fromkeys([*case.confirmed, *case.unconfirmed]))
    if len(ids) > MOST_SIGHTINGS:
        raise ResightError(f"A case holds up to {MOST_SIGHTINGS} sightings, and this one has {len(ids):,}.")
    confirmed, items = set(case.confirmed), store.items(Selection(ids=ids))
    if len(items) < len(ids):
        raise ResightError("A sighting of this case has been removed from the store. Search again.")
    items.sort(key=lambda item: (item.id not in confirmed, in_order_of_time(item)))
    return [Sighting(number, item, item.id in confirmed) for number, item in enumerate(items, start=1)]


def case_files(
    store: Store,
    case: Case,
    sightings: Sequence[Sighting],
    while_decoding: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Iterator[CaseFile]:
    """Make the files one at a time, and note their paths in `sightings`.

    Args:
        while_decoding: Entered around the making of each clip, so that a server can limit their number.
    """
    best_crops = []
    for sighting in sightings:
        entry = store.entry(sighting.item.id)
        best_crops.append(open_crop(entry.crops[0]))
        for number, crop in enumerate(entry.crops, start=1):
            suffix = ".jpg" if media_type(crop) == "image/jpeg" else ".png"
            sighting.crops.append(f"crops/{sighting.stem}-{number}{suffix}")
            yield sighting.crops[-1], crop
        try:
            with while_decoding():
                moment = _moment(store, entry, sighting)
        except NoRecording as error:
            sighting.note = str(error)
        else:
            yield moment
    for number, picture in enumerate(case.pictures, start=1):
        yield f"query/{number}.jpg", to_jpeg(picture)
    yield TABLE, to_csv(COLUMNS, (_row(sighting, case.zone) for sighting in sightings))
    yield SUMMARY, _summary(case, sightings, best_crops).encode(errors="backslashreplace")


def _moment(store: Store, entry: Entry, sighting: Sighting) -> CaseFile:
    item = entry.item
    if item.track is None:
        picture = marked_picture(store, entry)
        sighting.frame = f"frames/{sighting.stem}.jpg"
        return sighting.frame, picture
    start, end = clip_period(item, CLIP_SECONDS)
    clip = track_clip(store, entry, (start, end))
    sighting.clip = f"clips/{sighting.stem}.mp4"
    if start > item.first or end < item.last:
        sighting.note = f"The clip shows only {show_offset(start)} to {show_offset(end)} of the recording."
    return sighting.clip, clip


def _row(sighting: Sighting, zone: tzinfo | None) -> dict[str, object]:
    own = {"number": sighting.number, "confirmed": sighting.confirmed, "note": sighting.note}
    return item_cells(sighting.item, zone) | own | {"clip": sighting.clip, "crop": sighting.crops[0]}


def _summary(case: Case, sightings: Sequence[Sighting], best_crops: Sequence[Image.Image]) -> str:
    return render_page(
        "case.html",
        title=case.title.strip() or DEFAULT_TITLE,
        notes=case.notes.strip(),
        pictures=case.pictures,
        sightings=sightings,
        best_crops=best_crops,
        table=TABLE,
        exported=show_time(datetime.now(UTC), case.zone),
        period=lambda item: local_period(item, case.zone),
        offset=show_offset,
    )
