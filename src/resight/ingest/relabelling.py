"""Change stored labels, and keep the links between a camera's consecutive files in step with them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from os.path import dirname

import numpy as np

from resight.ingest.labelling import refuse_one_start
from resight.ingest.labels import Labels
from resight.store.catalog import IN_LIST, as_list
from resight.store.items import Item, open_crop, to_microseconds, utc_offset_of
from resight.store.recordings import Recording
from resight.store.selection import Selection
from resight.store.writer import Writer

# How many files before and after a video are looked at for its neighbours. Files with no camera mingle.
NEARBY_FILES = 16


def set_labels(
    writer: Writer, stored: Recording, labels: Labels, replaces: bool, changed: set[str]
) -> Recording:
    """Label a recording's items, and add their ids to `changed`. Returns the recording, to be saved.

    Args:
        replaces: Whether items that have a label lose it.
    """
    if not labels.camera and not labels.start:
        return stored
    items = writer.store.items(Selection(recordings=(stored.id,)))
    if labels.camera:
        changed |= _label(
            writer, [item for item in items if replaces or not item.camera], labels.camera, None
        )
        stored = replace(stored, camera=labels.camera) if replaces or not stored.camera else stored
    if labels.start:
        changed |= _label(writer, [item for item in items if replaces or not item.start], None, labels.start)
        stored = replace(stored, start=labels.start) if replaces or not stored.start else stored
    return stored


def _label(writer: Writer, items: Sequence[Item], camera: str | None, start: datetime | None) -> set[str]:
    """Give items whichever of the two labels is not None. Returns the ids of those that changed."""
    ids = [item.id for item in items if camera not in (None, item.camera) or start not in (None, item.start)]
    if ids:
        columns: dict[str, str | int | None] = {} if camera is None else {"camera": camera}
        if start:
            columns |= {"start": to_microseconds(start), "utc_offset": utc_offset_of(start)}
        writer.label(ids, **columns)
        writer.unlink(ids)
    return set(ids)


def relabel(writer: Writer, items: Sequence[Item], camera: str | None, start: datetime | None) -> int:
    """Change items' labels, and those of each recording whose items are all among them. Returns how many."""
    chosen = defaultdict(list)
    for item in items:
        chosen[item.recording].append(item)
    recordings = writer.recordings.where(f"recordings.id {IN_LIST}", as_list(chosen))
    videos = [recording for recording in recordings if recording.kind == "video"]
    if start:
        cameras = (chosen[video.id][0].camera if camera is None else camera for video in videos)
        refuse_one_start(cameras, "Relabel them one at a time, with --source FILE.")
    changed = _label(writer, items, camera, start)
    counts = writer.store.item_counts(list(chosen))
    for recording in recordings:
        if len(chosen[recording.id]) == counts[recording.id]:
            labelled = replace(recording, camera=recording.camera if camera is None else camera)
            writer.recordings.save(replace(labelled, start=start or recording.start))
    for video in videos:
        link_with_neighbours(writer, video.id)
    return len(changed)


def link_with_neighbours(writer: Writer, recording: int) -> None:
    """Link a video's tracks with those that they continue, or that continue them, in its camera's files."""
    video = writer.recordings.get(recording)
    if not video or not video.file or not video.start:
        return
    for later, (comparison, order) in enumerate([("<", "DESC"), (">", "ASC")]):
        nearby = (
            f"SELECT id FROM recordings WHERE kind = 'video' AND camera = ? AND start {comparison} ? "
            f"ORDER BY start {order} LIMIT {NEARBY_FILES}"
        )
        for other in writer.recordings.where(
            f"recordings.id IN ({nearby})", video.camera, to_microseconds(video.start)
        ):
            if other.file and (video.camera or dirname(other.file) == dirname(video.file)):  # noqa: PTH120
                _link(writer, *((video, other) if later else (other, video)))


def _link(writer: Writer, earlier: Recording, later: Recording) -> None:
    from resight.ingest.linking import LONGEST_GAP, LONGEST_OVERLAP, Passage, continuations  # It needs PyAV.

    assert earlier.start and later.start
    join = (later.start - earlier.start).total_seconds()
    if not -LONGEST_OVERLAP <= join - earlier.duration <= LONGEST_GAP:
        return
    near_join = "SELECT id FROM items WHERE recording = ? AND camera = ? AND "
    sides = []
    for recording, condition, second, shift in (
        (earlier, "last >= ?", join - LONGEST_GAP, 0.0),
        (later, "first <= ?", LONGEST_GAP, join),
    ):
        rows = writer.store.query(near_join + condition, [recording.id, recording.camera, second])
        entries = [
            each
            for batch in writer.store.entries(Selection(ids=tuple(row[0] for row in rows)))
            for each in batch
        ]
        clock = np.array([shift, 0, 0, 0, 0])
        passages = [Passage(each.boxes + clock, list(map(open_crop, each.crops))) for each in entries]
        sides.append(([each.item.id for each in entries], passages))
    (ending, ends), (beginning, beginnings) = sides
    if ending and beginning:
        writer.link([(ending[one], beginning[other]) for one, other in continuations(ends, beginnings)])
