"""Step three of ingest: write what was extracted, under the store's lock.

A commit looks at the store as it is then, not as it was planned. So it obeys a removal that came in between,
and committing a batch twice changes nothing.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC

from resight.errors import ResightError
from resight.ingest.extract import Batch
from resight.ingest.plan import OVERLAP, Job, Work
from resight.ingest.recognition.files import (
    Fingerprint,
    compare,
    hash_stat,
    identify,
    is_turned,
    turned_boxes,
)
from resight.ingest.recognition.removals import Removals, RemovalsCache
from resight.ingest.recognition.tracks import SAME_MOMENT, agreements, best_matches, follows, joined
from resight.ingest.relabelling import link_with_neighbours, set_labels
from resight.store.catalog import IN_LIST, as_list
from resight.store.items import Entry, to_microseconds, utc_offset_of
from resight.store.recordings import CROP, FOOTAGE, FOR_EVER, Recording, Recordings, hash_path
from resight.store.selection import Selection
from resight.store.writer import Writer


class NobodyFound(ResightError):
    """Another way of finding people found none, so the stored ones were kept."""


@dataclass
class Outcome:
    """What the commits of one job have done so far.

    Attributes:
        recording: Its id, from the first commit on.
        added, updated: The ids of items.
        kept_out: The track numbers, or the boxes, of the people who were found and had been removed.
        replaced: How many stored items gave way, with no new one in their place.
        is_removed: Whether the recording has been removed whole, so that further analysis is of no use.
    """

    recording: int = 0
    added: set[str] = field(default_factory=set)
    updated: set[str] = field(default_factory=set)
    kept_out: set[object] = field(default_factory=set)
    replaced: int = 0
    is_removed: bool = False


def commit(writer: Writer, work: Sequence[tuple[Job, Batch | None, Outcome]]) -> None:
    """Write each job's next batch, or only its path and labels if it has none, and update its outcome."""
    entries: list[Entry] = []
    cache = RemovalsCache(writer.recordings)
    for job, batch, outcome in work:
        removals = cache[job.fingerprint] if job.fingerprint else Removals()
        if job.source.kind == "stream":
            outcome.recording = _stretch_of(writer.recordings, job)
            removals = Removals(tombstones=writer.recordings.tombstones(outcome.recording))
        if job.restores and not outcome.recording:
            for removed in removals.recordings:
                writer.recordings.forget_removals(removed)
            removals = Removals()
        if job.overlapping:
            removals = removals.including(job.overlapping)
        outcome.is_removed = removals.whole
        recording = writer.recordings.get(outcome.recording) or _register(writer, job, removals, outcome)
        if recording and batch:
            entries += _take_in(writer, job, batch, recording, removals, outcome)
    writer.put(entries)
    for job, batch, outcome in work:
        if job.source.kind in FOOTAGE and (batch.finished if batch else outcome.updated):
            link_with_neighbours(writer, outcome.recording)


def _stretch_of(recordings: Recordings, job: Job) -> int:
    """The id of a stream's recording, which its first commit makes. It is known by when it was planned."""
    planned = replace(job.recording, path_hash=hash_path(job.source.file))
    stored = recordings.where(
        "path_hash = ? AND added = ?", planned.path_hash, to_microseconds(planned.added)
    )
    return stored[0].id if stored else recordings.save(planned)


def _register(writer: Writer, job: Job, removals: Removals, outcome: Outcome) -> Recording | None:
    """Note where a job's recording is now, what it holds, and its labels. None if it is to stay out."""
    recordings, found, source = writer.recordings, job.fingerprint, job.source
    stored = recordings.get(job.recording.id) or _added_meanwhile(recordings, job)
    if stored:
        if found and stored.kind == "video" and is_turned(stored, found):
            _turn(writer, stored, found)
        recording = set_labels(writer, stored, job.labels, job.relabels, outcome.updated)
        if stored.file and stored.kind != "series" and stored.file != source.file:
            recording = replace(recording, file=source.file)
            outcome.updated.update(item.id for item in writer.store.items(Selection(recordings=(stored.id,))))
    elif _added_under_a_new_name(recordings, job):
        return None
    else:
        camera, start = job.labels.camera or job.recording.camera, job.labels.start or job.recording.start
        recording = Recording(source.kind, source.file, camera=camera, start=start)
        if removals.from_version1:
            recording = replace(recording, file=None)
        elif job.work == Work.NONE or removals.whole:
            recordings.mark_overwritten(hash_path(source.file), but=0)
            return None
    if removals.from_version1 and not recording.file:
        # From now on it is known by hashes that no other decoder or tag can change.
        recording = replace(
            recording, camera="", start=None, removed_until=FOR_EVER, removed_items=removals.items
        )
    if found:
        if job.restores:
            recording = replace(recording, analysed=0.0, finished=False)
        recording = identify(recordings, replace(recording, path_hash=hash_path(source.file)), found)
        if source.kind != "series":
            recordings.mark_overwritten(recording.path_hash, but=recording.id)
    elif recording != stored:
        recordings.save(recording)
    outcome.recording = recording.id
    return recording


def _turn(writer: Writer, stored: Recording, found: Fingerprint) -> None:
    """Move a video's boxes and tombstones into the upright frame that its new rotation tag gives."""
    tombstones = writer.recordings.tombstones(stored.id)
    writer.recordings.drop_tombstones(stored.id)
    for boxes in tombstones:
        writer.recordings.add_tombstone(stored.id, turned_boxes(boxes, stored, found))
    for batch in writer.store.entries(Selection(recordings=(stored.id,))):
        turned = []
        for entry in batch:
            best = Entry(entry.item, entry.vectors, entry.crops).places
            _, left, top, right, bottom = map(int, turned_boxes(best, stored, found)[0])
            item = replace(entry.item, box=[left, top, right - left, bottom - top])
            turned.append(entry._replace(item=item, boxes=turned_boxes(entry.boxes, stored, found)))
        writer.put(turned)


def _added_meanwhile(recordings: Recordings, job: Job) -> Recording | None:
    """The recording that another commit of the same job has made."""
    for stored in recordings.at_paths([job.source.file]):
        if job.fingerprint and not stored.overwritten and compare(recordings, stored, job.fingerprint):
            return stored
    return None


def _added_under_a_new_name(recordings: Recordings, job: Job) -> bool:
    """Whether a picture was renamed after it was planned, and another `add` has stored it since."""
    if job.source.kind != "picture" or not job.fingerprint:
        return False
    with suppress(OSError):
        if hash_stat(job.source.file) == job.fingerprint.stat_hash:
            return False
    copies = recordings.with_hashes(job.fingerprint.hashes)
    return any(copy.added >= job.recording.added for copy in copies)


def _take_in(
    writer: Writer, job: Job, batch: Batch, recording: Recording, removals: Removals, outcome: Outcome
) -> list[Entry]:
    """The entries to store for a batch. Stored items that it replaces are deleted."""
    found = batch.entries
    stored = _stored_entries(writer, job, recording, found)
    if job.work == Work.REPLACE and stored and not found:
        raise NobodyFound(
            f"{job.source.path}: nobody was found this time, so its {len(stored):,} stored items were kept. "
            "Check the boxes file or the detector."
        )
    scores = _scores(job, found, stored)
    matches, tombstoned = best_matches(scores), _tombstoned(found, stored, removals, scores)
    if batch.method == CROP and removals.tombstones:
        # The whole of a scene would show the person who was removed from it.
        tombstoned = set(range(len(found)))
    changed, new = [], []
    for number, entry in enumerate(found):
        old = stored[matches[number]] if number in matches else None
        if number in tombstoned:
            outcome.kept_out.add(tuple(entry.item.box) if entry.item.track is None else entry.item.track)
        elif old and (merged := _merged(writer, job, old, entry)):
            changed.append(merged)
        elif not old and not (job.work == Work.EXTEND and _is_part_of_stored(number, entry, stored, scores)):
            new.append(_as_new(writer, recording, entry))
    if job.source.kind == "video" and job.work == Work.EXTEND and not job.numbered:
        new = _with_free_numbers(writer, recording, new)
    outcome.updated.update(entry.item.id for entry in changed)
    outcome.added.update(entry.item.id for entry in new)
    entries = changed + new
    if job.work == Work.REPLACE and stored:
        if len(tombstoned) == len(found):
            return []
        leaving = [old.item.id for number, old in enumerate(stored) if number not in matches.values()]
        writer.delete(leaving)
        outcome.replaced += len(leaving)
    if not removals.whole and (job.work == Work.EXTEND or recording.duration > job.recording.duration):
        strangers = [found[number] for number in tombstoned - matches.keys()]
        # With a boxes file and tombstones, analysis starts from the beginning and meets those again.
        strangers = [entry for entry in strangers if not job.numbered or removals.covers(entry.item)]
        recording = _with_trails(writer, recording, strangers, batch.analysed)
    analysed = batch.analysed if job.work == Work.REPLACE else max(batch.analysed, recording.analysed)
    file = entries[0].item.file if entries and recording.kind == "series" else recording.file
    writer.recordings.save(
        replace(
            recording,
            file=file or (job.source.file if entries else None),
            method=batch.method,
            duration=analysed if recording.kind == "stream" else recording.duration,
            analysed=analysed,
            finished=batch.finished,
        )
    )
    return entries


def _stored_entries(writer: Writer, job: Job, recording: Recording, found: Sequence[Entry]) -> list[Entry]:
    """The recording's items that may be among those found, without their crops."""
    query, parameters = "SELECT id FROM items WHERE recording = ?", list[object]([recording.id])
    if job.work == Work.EXTEND and job.numbered:
        query += f" AND track {IN_LIST}"
        parameters.append(as_list(entry.item.track or 0 for entry in found))
    elif job.work == Work.EXTEND and job.source.kind == "video":
        query += " AND last >= ?"
        parameters.append(min((entry.item.first for entry in found), default=FOR_EVER) - SAME_MOMENT)
    ids = tuple(row[0] for row in writer.store.query(query, parameters))
    batches = writer.store.entries(Selection(ids=ids), crops=False) if ids else ()
    return [entry for batch in batches for entry in batch]


def _scores(job: Job, found: Sequence[Entry], stored: Sequence[Entry]) -> dict[tuple[int, int], float]:
    """How surely each found entry is each stored one, for the pairs that may be the same."""
    if not stored:
        return {}
    if job.source.kind == "series" or (job.method == job.recording.method == CROP):
        return {(0, 0): 1.0}
    if job.work == Work.EXTEND and job.numbered:
        by_number = {old.item.track: number for number, old in enumerate(stored)}
        return {
            (n, by_number[new.item.track]): 1.0 for n, new in enumerate(found) if new.item.track in by_number
        }
    return agreements([entry.places for entry in found], [old.places for old in stored])


def _tombstoned(
    found: Sequence[Entry], stored: Sequence[Entry], removals: Removals, scores: dict[tuple[int, int], float]
) -> set[int]:
    """The found entries that were removed. One that is more like a stored item is only a neighbour."""
    if not removals:
        return set()
    likest_stored = [0.0] * len(found)
    for (number, _), score in scores.items():
        likest_stored[number] = max(likest_stored[number], score)
    near_tombstones = agreements([entry.places for entry in found], removals.tombstones)
    tombstoned = {number for (number, _), score in near_tombstones.items() if score > likest_stored[number]}
    for number, entry in enumerate(found):
        if removals.covers(entry.item) and not likest_stored[number]:
            tombstoned.add(number)
    places = [old.places for old in stored]
    for number, entry in enumerate(found):
        at_once = (
            each
            for each in removals.tombstones
            if each[0, 0] < entry.item.last and each[-1, 0] > entry.item.first
        )
        if any(follows(entry.places, removed, places) for removed in at_once):
            tombstoned.add(number)
    return tombstoned


def _with_trails(
    writer: Writer, recording: Recording, tombstoned: Sequence[Entry], reached: float
) -> Recording:
    """Note where removed people were last seen, so that they are known when analysis resumes there."""
    for entry in tombstoned:
        if len(entry.boxes) and entry.item.last >= reached - OVERLAP:
            writer.recordings.add_tombstone(
                recording.id, entry.boxes[entry.boxes[:, 0] >= reached - 2 * OVERLAP]
            )
            recording = replace(recording, removed_items=max(recording.removed_items, 1))
    return recording


def _is_part_of_stored(
    number: int, entry: Entry, stored: Sequence[Entry], scores: dict[tuple[int, int], float]
) -> bool:
    """Whether a track is a piece of a stored one, which another piece has already been matched with."""
    return any(one == number and _spans(stored[other], entry) for one, other in scores)


def _spans(outer: Entry, inner: Entry) -> bool:
    return outer.item.first <= inner.item.first and inner.item.last <= outer.item.last


def _merged(writer: Writer, job: Job, old: Entry, new: Entry) -> Entry | None:
    """A stored item as it is to be now that it was found again, or None if it stays as it is."""
    is_series = job.source.kind == "series"
    if job.work == Work.EXTEND and not is_series and _spans(old, new):
        return None
    old = writer.store.entry(old.item.id)
    if job.work == Work.EXTEND and is_series:
        unseen = [number for number, crop in enumerate(new.crops) if crop not in old.crops]
        if not unseen:
            return None
        merged = joined(old, new._replace(vectors=new.vectors[unseen], crops=[new.crops[n] for n in unseen]))
    elif job.work == Work.EXTEND and not _spans(new, old):
        merged = joined(*sorted([old, new], key=lambda entry: entry.item.first))
    else:
        merged = new
    found = merged.item
    track = found.track if job.work == Work.REPLACE else old.item.track
    item = replace(
        old.item,
        file=found.file,
        box=found.box,
        track=track,
        first=found.first,
        best=found.best,
        last=found.last,
    )
    return None if item == old.item and list(merged.crops) == list(old.crops) else merged._replace(item=item)


def _as_new(writer: Writer, recording: Recording, entry: Entry) -> Entry:
    """An entry with its recording's labels and an id."""
    item, query = entry.item, writer.store.query
    # The same file gives the same ids in any store, and they say nothing about it.
    seed = hashlib.sha256(os.fsencode(item.file) + repr((item.track, item.first, item.box)).encode())
    seed.update(entry.crops[0])
    if recording.kind == "stream":
        seed.update(repr(recording.id).encode())  # One commit may hold several recordings of one address.
    while query("SELECT 1 FROM items WHERE id = ?", [item_id := seed.hexdigest()[:16]]):
        seed.update(b"again")
    start, offset = recording.start and recording.start.astimezone(UTC), utc_offset_of(recording.start)
    labelled = replace(item, camera=recording.camera, start=start, utc_offset=offset)
    return entry._replace(item=replace(labelled, id=item_id, recording=recording.id))


def _with_free_numbers(writer: Writer, recording: Recording, entries: Sequence[Entry]) -> list[Entry]:
    """A detector numbers tracks from 1 whenever it resumes, so give other numbers to those that clash."""
    rows = (
        writer.store.query("SELECT track FROM items WHERE recording = ?", [recording.id]) if entries else []
    )
    taken, numbered = {row[0] for row in rows}, []
    for entry in entries:
        track = max(taken) + 1 if entry.item.track in taken else entry.item.track
        taken.add(track)
        numbered.append(entry._replace(item=replace(entry.item, track=track)))
    return numbered
