"""What the server keeps between requests."""

import threading
import time
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Request
from PIL import Image

from resight.formats.numbers import parse_box
from resight.ingest.scenes import PeopleFinder
from resight.search.queries import person_in_box
from resight.search.store import StoreSearch
from resight.store.items import Entry, Item
from resight.store.selection import Selection
from resight.store.store import Reindexed
from resight.store.version1 import forbid_migration
from resight.video.detector import DetectorSource, load_detector
from resight.web.clip_queue import ClipQueue
from resight.web.schemas import UploadedPerson
from resight.web.uploads import Uploads
from resight.workflows.gallery import Gallery
from resight.workflows.people import People

LARGEST_SHOWN = (2560, 2560)
# A store of so many items is slow to count, so that is done for at most this share of the time.
SLOW_COUNT_FROM, COUNTING_SHARE = 100_000, 0.05
# New items wait for the next grouping for up to this many times as long as the last one took.
GROUPING_LAG = 10


class Counted(NamedTuple):
    """What a store held when it was last counted.

    Attributes:
        setting: The open store, its calibration and its cameras, any change of which needs a new count.
        good_until: The moment of `time.monotonic` up to which changes to the items need no new count.
    """

    setting: object
    version: int
    info: dict[str, Any]
    good_until: float


class Served:
    """The open store, with its model, its people, the detector and the page's uploads.

    Attributes:
        decoding: Held while uploads are decoded and used. One at a time bounds the memory that they take.
    """

    def __init__(self, folder: Path, read_only: bool, detector: DetectorSource, device: str = "auto"):
        self.folder, self.read_only = folder, read_only
        if read_only:
            forbid_migration(folder)
        self._store = StoreSearch(folder, device)
        self._counted = Counted(None, 0, {}, 0.0)
        self.people = People(folder, lag=GROUPING_LAG)
        # A detector that the user named is loaded now, so that a wrong name stops the command.
        self.finder = PeopleFinder(detector and load_detector(detector, device=device), device=device)
        self.uploads, self.clips, self.decoding = Uploads(), ClipQueue(), threading.Lock()

    @property
    def store(self) -> StoreSearch:
        """The store under its present model, which a reindex may have changed."""
        if not self._store.is_current:
            self._store = StoreSearch(self.folder, self._store.device)
        return self._store

    def info(self) -> dict[str, Any]:
        """What the store holds. The page asks at every step, so it is counted again only after a change.

        A large store that changes all the time gives counts that are some seconds old.
        """
        store, counted, began = self.store, self._counted, time.monotonic()
        try:
            setting, version = (store, store.calibration, store.camera_names()), store.version
        except Reindexed:
            return self.info()
        if setting != counted.setting or (version != counted.version and began >= counted.good_until):
            info = Gallery(self.folder).info()
            seconds = time.monotonic() - began
            pause = seconds / COUNTING_SHARE if info["items"] >= SLOW_COUNT_FROM else 0
            self._counted = counted = Counted(setting, version, info, began + pause)
        return counted.info | {"name": self.folder.resolve().name, "read_only": self.read_only}

    def items(self, ids: list[str]) -> list[Item]:
        """The items that are still in the store, once each and in the order of `ids`."""
        found = {item.id: item for item in self.store.items(Selection(ids=tuple(ids)))}
        return [found[item] for item in dict.fromkeys(ids) if item in found]

    def entry(self, item: str) -> Entry:
        for batch in self.store.entries(Selection(ids=(item,))):
            for entry in batch:
                return entry
        raise HTTPException(404, "This sighting is not in the store. It may have been removed.")

    def uploaded_person(self, person: UploadedPerson) -> Image.Image:
        """An upload, or the part of it in a box, scaled down if it is larger than a screen."""
        image = self.uploads.open(person.picture)
        if person.box:
            image = person_in_box(image, parse_box(person.box))
        image.thumbnail(LARGEST_SHOWN)
        return image


async def _served(request: Request) -> Served:
    served: Served = request.app.state.served
    return served


CurrentServer = Annotated[Served, Depends(_served)]
