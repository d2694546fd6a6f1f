"""Step one of ingest: compare the sources with what the store knows, and list the work. It only reads."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain

from resight.errors import ResightError
from resight.ingest.labelling import Labeller
from resight.ingest.labels import Labels
from resight.ingest.recognition.files import (
    Fingerprint,
    Likeness,
    compare,
    fingerprint_picture,
    fingerprint_video,
    hash_stat,
    is_in_place,
    is_turned,
    same_picture,
)
from resight.ingest.recognition.removals import Removals, RemovalsCache, removals_from_overlapping
from resight.ingest.sources import AddOptions, Source, Sources
from resight.store.catalog import short_hash
from resight.store.recordings import CROP, FOR_EVER, Recording, Recordings, hash_path
from resight.store.store import Store

# Analysis resumes this many seconds early, so that tracks are seen again where they were stored.
OVERLAP = 3.0
# After an interruption, a detector goes back this far instead. A tracker that has not seen people's past
# loses those who are hidden or faint for a few seconds.
REPLAY = 15.0

Skip = Callable[[ResightError | OSError], None]


class Work(Enum):
    """What must be done about a source's people."""

    NONE = auto()
    # Find them from `Job.after` on, and merge them with those that are stored.
    EXTEND = auto()
    # Find them all anew, in place of those that are stored.
    REPLACE = auto()


@dataclass(frozen=True)
class Job:
    """The work for one source.

    Attributes:
        recording: The stored recording that it is. If it is new, one with the id 0 and its first labels.
        fingerprint: None if the file is untouched and there is nothing to write.
        labels: For a new recording, its labels and where they came from. Otherwise those that were asked for.
        relabels: Whether `labels` replace stored ones, rather than only fill gaps.
        after: The second at which the analysis starts.
        stored_until: Tracks that end by this second are stored already, and are followed only for the sake
            of those that go on.
        method: Identifies the detector or the boxes file.
        numbered: Whether tracks' numbers come from a boxes file, and so are the same in every run.
        restores: Whether to forget what was removed from it.
        overlapping: What was removed from other videos that share some of its frames.
    """

    source: Source
    recording: Recording
    fingerprint: Fingerprint | None
    labels: Labels
    relabels: bool = False
    work: Work = Work.NONE
    after: float | None = None
    stored_until: float = -1.0
    method: str = ""
    numbered: bool = False
    restores: bool = False
    overlapping: Removals | None = None

    @property
    def writes(self) -> bool:
        """Whether there may be anything to commit."""
        return bool(self.fingerprint or self.labels.camera or self.labels.start)


class Planner:
    """Plans one `add`. It remembers which recordings are spoken for, so that no two files claim one."""

    def __init__(self, store: Store, sources: Sources, options: AddOptions, labeller: Labeller):
        self._store, self._options, self._labeller = store, options, labeller
        self._claimed: set[int] = set()
        # By the hash of a path, the camera of the recording that was there when this add began.
        self._cameras_at: dict[int, str] = {}
        self._listed = {hash_path(row.file) for series in sources.series for row in series.rows}
        self._displaced_pictures: dict[tuple[int, ...], deque[Recording]] = {}
        with store.reading() as snapshot:
            self._version1_kinds = snapshot.recordings.version1_kinds()

    def plan(self, sources: Sequence[Source], skip: Skip) -> list[Job]:
        """A job for each source that can be read. Files are read while the store is not held."""
        at_path = defaultdict(list)
        with self._store.reading() as snapshot:
            for stored in snapshot.recordings.at_paths(source.file for source in sources):
                at_path[stored.kind, stored.path_hash].append(stored)
        jobs, changed = [], []
        for source in sources:
            here = at_path[source.kind, hash_path(source.file)]
            try:
                if untouched := self._untouched(source, here):
                    jobs.append(Job(source, untouched, None, *self._labeller.asked_for(source, untouched)))
                else:
                    changed.append((*self._fingerprint(source), here))
            except (ResightError, OSError) as error:
                skip(error)
        with self._store.reading() as snapshot:
            alike = [self._alike(snapshot.recordings, found) for _, found, _ in changed]
        claims = [self._claim(*each, others) for each, others in zip(changed, alike, strict=True)]
        with self._store.reading() as snapshot:
            recordings, cache = snapshot.recordings, RemovalsCache(snapshot.recordings)
            for (source, found, here), claim in zip(changed, claims, strict=True):
                overlapping = removals_from_overlapping(recordings, found)
                removals = cache[found].including(overlapping)
                if claim:
                    job = self._known_job(source, found, claim, compare(recordings, claim, found), removals)
                else:
                    job = self._new_job(source, found, here, removals)
                # Restoring a clip leaves the video that it was cut from removed.
                jobs.append(
                    replace(job, overlapping=overlapping) if overlapping and not job.restores else job
                )
        return jobs

    def _untouched(self, source: Source, here: Sequence[Recording]) -> Recording | None:
        """The recording at a source's path, if the file has not changed and needs no more analysis."""
        stat_hash = _hash_stats(source) if here else None
        for stored in here:
            if stored.stat_hash == stat_hash and not stored.overwritten and not self._options.restore:
                is_done = stored.finished and self._method_of(source, stored) == stored.method
                if is_done or stored.removed_until == FOR_EVER:
                    return stored
        return None

    def _fingerprint(self, source: Source) -> tuple[Source, Fingerprint]:
        """A source with its fingerprint. A series loses those of its pictures that were removed singly."""
        for_version1 = ("video" if source.kind == "video" else "picture") in self._version1_kinds
        if source.kind == "video":
            return source, fingerprint_video(source.file, for_version1)
        if source.kind == "picture":
            return source, fingerprint_picture(source.file, for_version1)
        stat_hash = _hash_stats(source)
        pictures = [(row, fingerprint_picture(row.file, for_version1)) for row in source.rows]
        if not self._options.restore:
            with self._store.reading() as snapshot:
                pictures = [each for each in pictures if not _removed_singly(snapshot.recordings, each[1])]
        members = tuple((found.content_hash, hash_path(row.file)) for row, found in pictures)
        content_hash = short_hash(repr(sorted(content for content, _ in members)).encode())
        duration = max(map(source.seconds_until, source.rows))
        kept = replace(source, rows=tuple(row for row, _ in pictures))
        return kept, Fingerprint("series", content_hash, stat_hash, duration=duration, members=members)

    def _alike(self, recordings: Recordings, found: Fingerprint) -> list[Recording]:
        """The stored recordings with this content. None for a picture that was looked up before."""
        if found.kind == "picture":
            if tuple(found.hashes) in self._displaced_pictures:
                return []
            self._displaced_pictures[tuple(found.hashes)] = deque()
        return [
            stored for stored in recordings.with_hashes(found.hashes) if compare(recordings, stored, found)
        ]

    def _claim(
        self, source: Source, found: Fingerprint, here: Sequence[Recording], alike: Sequence[Recording]
    ) -> Recording | None:
        """The recording that a source is: the one at its path, or else one that has left its own path."""
        displaced = self._displaced_pictures[tuple(found.hashes)] if found.kind == "picture" else deque()
        displaced.extend(stored for stored in alike if stored.file and self._has_left(stored, source, found))
        if found.kind == "picture":
            at_path = [stored for stored in here if same_picture(stored, found)]
        else:
            at_path = [stored for stored in alike if stored in here]
        # A video that has lost all its tracks has no path either, but keeps its labels for when it grows.
        emptied = [
            each for each in alike if not each.file and each.content_hash and each.removed_until != FOR_EVER
        ]
        with_items = [each for each in at_path if each.file]
        for stored in chain(with_items, _taken_from(displaced), at_path, emptied):
            if stored.id not in self._claimed:
                self._claimed.add(stored.id)
                self._cameras_at[stored.path_hash] = stored.camera
                return stored
        return None

    def _has_left(self, stored: Recording, source: Source, found: Fingerprint) -> bool:
        if found.kind == "series":
            with self._store.reading() as snapshot:
                if snapshot.recordings.members(stored.id).intersection(found.members):
                    return True
        return stored.file != source.file and not is_in_place(self._store, stored)

    def _method_of(self, source: Source, stored: Recording | None) -> str:
        """The way in which a source's people are to be found. If none is asked for, the stored one."""
        options, old = self._options, stored.method if stored else ""
        if source.kind == "video":
            return options.boxes.digest if options.boxes else options.detector or old
        stays_a_crop = old == CROP and options.pictures == "auto"
        if source.kind == "series" or options.pictures == "crops" or stays_a_crop:
            return CROP
        return options.detector or ("" if old == CROP else old)

    def _new_job(
        self, source: Source, found: Fingerprint, here: Sequence[Recording], removals: Removals
    ) -> Job:
        earlier_camera = here[-1].camera if here else self._cameras_at.get(hash_path(source.file), "")
        labels = self._labeller.for_new(source, earlier_camera)
        recording = Recording(source.kind, source.file, camera=labels.camera, start=labels.start)
        restores = self._options.restore and bool(removals)
        job = Job(source, recording, found, labels, method=self._method_of(source, None), restores=restores)
        if (removals.whole and not restores) or (source.kind == "series" and not source.rows):
            return replace(job, recording=replace(recording, removed_items=max(removals.items, 1)))
        after = None if restores else _resuming_at(removals.until)
        return replace(job, work=Work.EXTEND, after=after, numbered=self._is_numbered(source))

    def _known_job(
        self,
        source: Source,
        found: Fingerprint,
        stored: Recording,
        likeness: Likeness | None,
        removals: Removals,
    ) -> Job:
        labels, relabels = self._labeller.asked_for(source, stored)
        restores = self._options.restore and (bool(removals) or stored.file is None)
        method, numbered = self._method_of(source, stored), self._is_numbered(source)
        job = Job(
            source, stored, found, labels, relabels, method=method, numbered=numbered, restores=restores
        )
        if removals.whole and not restores:
            return (
                job if stored.file else replace(job, recording=replace(stored, removed_items=removals.items))
            )
        if source.kind == "series":
            return self._series_job(job, found)
        if source.kind == "video":
            return self._video_job(job, likeness, removals)
        if method != stored.method or (is_turned(stored, found) and not removals):
            return replace(job, work=Work.REPLACE)
        return replace(job, work=Work.EXTEND) if restores else job

    def _series_job(self, job: Job, found: Fingerprint) -> Job:
        """A series is read again. What it has from rows that the list has dropped since is kept."""
        source, stored = job.source, job.recording
        with self._store.reading() as snapshot:
            members = snapshot.recordings.members(stored.id)
        old, new = ({content for content, _ in each} for each in (members, found.members))
        dropped = [path for content, path in members if content not in new]
        is_split = not self._listed.isdisjoint(dropped)
        if new < old and not is_split and not job.restores:
            return job
        if stored.start and source.start:
            if source.start < stored.start and any(row.start == stored.start for row in source.rows):
                # Its start came from the list, which now has earlier rows.
                job = replace(job, labels=replace(job.labels, start=source.start), relabels=True)
            elif 0 <= (later := (source.start - stored.start).total_seconds()) <= stored.duration:
                found = replace(found, duration=later + found.duration)
                job = replace(job, source=replace(source, start=stored.start), fingerprint=found)
        return replace(job, work=Work.EXTEND if dropped and not is_split else Work.REPLACE)

    def _video_job(self, job: Job, likeness: Likeness | None, removals: Removals) -> Job:
        stored, boxes = job.recording, self._options.boxes
        same_method = stored.method in (job.method, self._options.boxes_file_hash)
        has_more_boxes = boxes and not same_method and boxes.digest_until(stored.analysed) == stored.method
        replaces = not same_method and not has_more_boxes
        if likeness == Likeness.CUT_SHORT:
            # The tracks past its end stay, so those before it are merged rather than replaced.
            work = Work.EXTEND if replaces or job.restores else Work.NONE
            return replace(job, work=work, method=stored.method, numbered=False)
        if (
            replaces
            and boxes
            and likeness == Likeness.GROWN
            and boxes.digest_until(stored.analysed) == boxes.digest_until(-1)
        ):
            # These boxes are for the new part alone, and their numbers need not go on from the earlier ones.
            return replace(job, work=Work.EXTEND, numbered=False)
        if replaces:
            return replace(job, work=Work.REPLACE)
        if stored.finished and likeness == Likeness.SAME and same_method and not job.restores:
            return job
        # A removed track may return after any gap, and only its earlier boxes show that it is the same one.
        if job.restores or (boxes and removals.tombstones):
            return replace(job, work=Work.EXTEND)
        if not stored.finished and not boxes:
            after = _resuming_at(stored.analysed, REPLAY)
            return replace(
                job, work=Work.EXTEND, after=after, stored_until=stored.analysed if after else -1.0
            )
        return replace(
            job, work=Work.EXTEND, after=_resuming_at(stored.analysed if boxes else stored.duration)
        )

    def _is_numbered(self, source: Source) -> bool:
        return source.kind == "video" and self._options.boxes is not None


def _hash_stats(source: Source) -> int:
    if source.kind != "series":
        return hash_stat(source.file)
    rows = [(row.file, row.start, hash_stat(row.file)) for row in source.rows]
    return short_hash(ascii([source.track, rows]).encode())


def _removed_singly(recordings: Recordings, picture: Fingerprint) -> bool:
    return bool(recordings.with_hashes(picture.hashes, "kind = 'picture' AND removed_items > 0"))


def _taken_from(queue: deque[Recording]) -> Iterator[Recording]:
    while queue:
        yield queue.popleft()


def _resuming_at(reached: float, overlap: float = OVERLAP) -> float | None:
    return reached - overlap if reached > overlap else None
