"""Remove items, and find out later what has been removed from a file's content, so that it stays out."""

from dataclasses import dataclass, field, replace

import numpy as np

from resight.arrays import FloatArray
from resight.ingest.recognition.files import (
    Fingerprint,
    compare,
    identify,
    is_turned,
    newer_fingerprints,
    turned_boxes,
)
from resight.store import erasure
from resight.store.items import Item
from resight.store.recordings import FOR_EVER, Recording, Recordings
from resight.store.selection import Selection
from resight.store.writer import Writer


@dataclass
class Removals:
    """What has been removed from some content, under any of its names.

    Attributes:
        recordings: The ids of the recordings with this content from which something was removed.
        until: Whoever appears by this second stays out.
        periods: The first and last second of each part that is a copy from a video that was removed whole.
        tombstones: Where each other removed item was, as rows of seconds and a box's corners.
        items: How many items were removed.
        from_version1: Whether it was removed whole under hashes of format version 1.
    """

    recordings: list[int] = field(default_factory=list)
    until: float = -1.0
    periods: list[tuple[float, float]] = field(default_factory=list)
    tombstones: list[FloatArray] = field(default_factory=list)
    items: int = 0
    from_version1: bool = False

    def __bool__(self) -> bool:
        return bool(self.recordings or self.periods or self.tombstones)

    def including(self, overlapping: Removals) -> Removals:
        """These, and those from overlapping videos."""
        return replace(self, periods=overlapping.periods, tombstones=self.tombstones + overlapping.tombstones)

    @property
    def whole(self) -> bool:
        return self.until == FOR_EVER

    def covers(self, item: Item) -> bool:
        """Whether an item is in view during footage that was removed whole."""
        in_period = any(item.first < last and item.last >= first for first, last in self.periods)
        return in_period or item.first <= self.until


def remove_items(writer: Writer, where: Selection) -> int:
    """Erase items and keep them out, by the newest hashes that their files can give. Returns how many."""
    for recording, found in newer_fingerprints(writer.recordings, where):
        identify(writer.recordings, recording, found)
    return erasure.remove(writer.store, writer.snapshot, where)


def removals_from(recordings: Recordings, found: Fingerprint) -> Removals:
    """What was removed from the recordings that begin as this one does."""
    removals = Removals()
    for stored in recordings.with_hashes(found.hashes, "(removed_items > 0 OR removed_until IS NOT NULL)"):
        until = -1.0 if stored.removed_until is None else stored.removed_until
        is_version1_removal = stored.content_hash is None
        if compare(recordings, stored, found) or (stored.kind, found.kind) == ("series", "picture"):
            # Version 1 noted only where a video's last track ended, and meant the whole video.
            if is_version1_removal and stored.removed_until is not None:
                until, removals.from_version1 = FOR_EVER, True
        elif not is_version1_removal or stored.version1_hash != found.version1_still:
            continue
        if found.kind == "picture" and is_turned(stored, found):
            until = FOR_EVER
        removals.recordings.append(stored.id)
        removals.until, removals.items = max(removals.until, until), max(removals.items, stored.removed_items)
        removals.tombstones += _tombstones(recordings, stored, found)
    return removals


def removals_from_overlapping(recordings: Recordings, found: Fingerprint) -> Removals:
    """What was removed from videos that share frames with this one but begin elsewhere, as a clip does."""
    removals, ours = Removals(), found.packet_hashes
    if found.kind != "video":
        return removals
    from resight.video.identity import BYTES_PER_PACKET, SHORTEST_OVERLAP, packets_before  # It needs PyAV.

    for stored in recordings.removed_from_around(ours, SHORTEST_OVERLAP * BYTES_PER_PACKET):
        theirs = recordings.packet_hashes(stored.id)
        if before := packets_before(theirs, within=ours):
            shift = before * BYTES_PER_PACKET / len(ours) * found.duration
        elif before := packets_before(ours, within=theirs):
            shift = -before * BYTES_PER_PACKET / len(theirs) * stored.duration
        else:
            continue
        if stored.removed_until is not None:
            removals.periods.append((shift, shift + min(stored.removed_until, stored.duration)))
        clock = np.array([shift, 0, 0, 0, 0])
        removals.tombstones += [boxes + clock for boxes in _tombstones(recordings, stored, found)]
    return removals


def _tombstones(recordings: Recordings, stored: Recording, found: Fingerprint) -> list[FloatArray]:
    return [turned_boxes(boxes, stored, found) for boxes in recordings.tombstones(stored.id)]


class RemovalsCache:
    """Looks up removals within one transaction, once for all the copies of a picture."""

    def __init__(self, recordings: Recordings):
        self._recordings = recordings
        self._pictures: dict[tuple[int, ...], Removals] = {}

    def __getitem__(self, found: Fingerprint) -> Removals:
        if found.kind != "picture":
            return removals_from(self._recordings, found)
        if (key := tuple(found.hashes)) not in self._pictures:
            self._pictures[key] = removals_from(self._recordings, found)
        return self._pictures[key]
