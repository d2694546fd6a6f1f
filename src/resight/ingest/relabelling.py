"""Change stored labels, and keep the links between a camera's consecutive files in step with them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from resight.ingest.labelling import refuse_one_start
from resight.ingest.labels import Labels
from resight.store.catalog import IN_LIST, as_list
from resight.store.items import Entry, Item, open_crop, to_microseconds, utc_offset_of
from resight.store.recordings import FOOTAGE, Recording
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
    videos = [recording for recording in recordings if recording.kind in FOOTAGE]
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
    for earlier in _nearby(writer, video, "start < ? ORDER BY start DESC"):
        _link(writer, earlier, video)
    for later in _nearby(writer, video, "start > ? ORDER BY start"):
        _link(writer, video, later)


def _nearby(writer: Writer, video: Recording, condition: str) -> list[Recording]:
    """The nearest videos of its camera on one side in time. Without a camera, those of its folder."""
    # A stream's recordings share their path, by which they are quick to find.
    alike = "kind = 'video'" if video.kind == "video" else f"path_hash = {video.path_hash:d}"
    nearest = f"SELECT id FROM recordings WHERE {alike} AND camera = ? AND {condition} LIMIT {NEARBY_FILES}"
    others = writer.recordings.where(
        f"recordings.id IN ({nearest})", video.camera, to_microseconds(video.start)
    )
    folder = Path(video.file or "").parent
    return [other for other in others if other.file and (video.camera or Path(other.file).parent == folder)]


def _link(writer: Writer, earlier: Recording, later: Recording) -> None:
    from resight.ingest.linking import LONGEST_GAP, LONGEST_OVERLAP, Passage, continuations  # It needs PyAV.
    from resight.video.tracking import linking_model

    assert earlier.start and later.start
    join = (later.start - earlier.start).total_seconds()
    if not -LONGEST_OVERLAP <= join - earlier.duration <= LONGEST_GAP:
        return
    ending = _tracks(writer, earlier, "last >= ?", join - LONGEST_GAP)
    beginning = _tracks(writer, later, "first <= ?", LONGEST_GAP)

    def passages(tracks: Sequence[Entry], shift: float) -> list[Passage]:
        clock = np.array([shift, 0, 0, 0, 0])
        # Embedding the crops again would be most of a writer's work.
        if writer.store.model.info.fingerprint == linking_model().info.fingerprint:
            return [Passage(track.boxes + clock, [], track.vectors) for track in tracks]
        return [Passage(track.boxes + clock, list(map(open_crop, track.crops))) for track in tracks]

    if ending and beginning:
        pairs = continuations(passages(ending, 0), passages(beginning, join))
        writer.link([(ending[one].item.id, beginning[other].item.id) for one, other in pairs])


def _tracks(writer: Writer, video: Recording, condition: str, second: float) -> list[Entry]:
    """A video's tracks that have its camera and meet a condition on one of their seconds."""
    query = f"SELECT slot FROM items WHERE recording = ? AND +camera = ? AND {condition}"
    slots = [row[0] for row in writer.store.query(query, [video.id, video.camera, second])]
    return writer.store.entries_at(np.array(slots, int), crops=True)
