"""Run plan, extract and commit for one `gallery add`. A runner extracts, and this process does the rest."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC
from pathlib import Path
from threading import Event
from typing import Any

from resight.errors import ResightError, first_few
from resight.ingest.commit import NobodyFound, Outcome, commit
from resight.ingest.extract import Batch
from resight.ingest.labelling import FROM_START_OPTION, Labeller, refuse_one_start
from resight.ingest.labels import Labels, describe_labels
from resight.ingest.plan import Job, Planner, Work
from resight.ingest.recognition.files import check_still_there
from resight.ingest.runner import OneProcess, Runner
from resight.ingest.scenes import PeopleFinder, nobody_in
from resight.ingest.sources import AddOptions, Source, Sources
from resight.progress import log, progress_bar
from resight.store.items import Entry, storable
from resight.store.store import Store
from resight.store.writer import writing

PLANNED_AT_ONCE, EXTRACTED_AT_ONCE = 512, 32
# Pictures are committed when this many are ready, or after this many seconds.
PICTURES_PER_COMMIT, SECONDS_PER_COMMIT = 4096, 10.0


@dataclass
class AddResult:
    """What one `add` did, as counts of items.

    Attributes:
        updated: Those that moved, got a label, grew, or were found again in another way.
        kept_out: Those that were removed earlier.
        replaced: Those that gave way to the tracks of another boxes file or detector.
        erased: Those that were older than `keep`.
        skipped: A message for each file that might have held people and was not read.
        videos: For each new video, its `path`, `camera` and `start`, and where each label came from.
    """

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    kept_out: int = 0
    replaced: int = 0
    erased: int = 0
    skipped: list[str] = field(default_factory=list)
    videos: list[dict[str, Any]] = field(default_factory=list)


def check_start(sources: Sources, options: AddOptions, labeller: Labeller, store: Store | None) -> None:
    """Refuse a `--start` that would go to several videos of one camera."""
    if not options.start or len(sources.videos) < 2:
        return
    if store:
        jobs = Planner(store, sources, options, labeller).plan(sources.videos, lambda _: None)
        labels = [
            replace(job.labels, camera=job.labels.camera or job.recording.camera)
            for job in jobs
            if job.work != Work.NONE or job.recording.id
        ]
    else:
        labels = [labeller.for_new(source, "") for source in sources.videos]
    remedy = "Add them one at a time, or give --timezone if their names hold their times."
    refuse_one_start((each.camera for each in labels if each.start_from == FROM_START_OPTION), remedy)


@dataclass
class _Video:
    """A video that is being added.

    Attributes:
        replacements: By their numbers, the tracks that will replace the stored ones once all are found.
        analysed: The share of it that has been analysed.
    """

    job: Job
    outcome: Outcome = field(default_factory=Outcome)
    replacements: dict[int | None, Entry] = field(default_factory=dict)
    analysed: float = 0.0


class Adding:
    """One `add` under way. The store's lock is held only during each commit.

    Args:
        runner: What extracts. By default, this process does, with `finder`.
        on_skip: Takes the message about each unreadable file, which is then neither listed nor an error.
        stop: Once it is set, `run` commits what it has and returns.
    """

    def __init__(
        self,
        store: Store,
        sources: Sources,
        options: AddOptions,
        labeller: Labeller,
        finder: PeopleFinder,
        runner: Runner | None = None,
        *,
        on_skip: Callable[[str], None] | None = None,
        stop: Event | None = None,
    ):
        self._store, self._options, self._sources = store, options, sources
        self._on_skip, self._stop = on_skip, stop or Event()
        self._runner = runner or OneProcess(store, finder, options.boxes, self._stop)
        self._planner = Planner(store, sources, options, labeller)
        self._result, self._files_read = AddResult(), 0
        self._ready: list[tuple[Job, Batch | None, Outcome]] = []
        self._committed_at = time.monotonic()
        self._under_way: dict[str, _Video] = {}
        self._new_videos: dict[str, Labels] = {}

    def run(self) -> AddResult:
        """Unreadable files are skipped and listed, unless nothing else is left."""
        sources = self._sources
        for message in sources.found.skipped:
            self._skip(ResightError(message))
        self._add_pictures([*sources.pictures, *sources.series])
        try:
            self._add_videos(sources.videos)
        finally:
            for video in self._under_way.values():
                self._runner.end_video(video.job)
        if not (self._files_read or self._on_skip or self._stop.is_set()):
            raise ResightError(f"None of the files can be read:{first_few(self._result.skipped)}")
        self._report_labels()
        return self._result

    def _skip(self, error: ResightError | OSError) -> None:
        message = storable(
            f"{error.filename} cannot be read: {error.strerror}."
            if isinstance(error, OSError) and error.filename
            else str(error)
        )
        if self._on_skip:
            self._on_skip(message)
        else:
            self._result.skipped.append(message)
            log.warning("Skipped: %s", message)

    def _add_pictures(self, sources: Sequence[Source]) -> None:
        with progress_bar("Adding", len(sources), shown=len(sources) > EXTRACTED_AT_ONCE) as show:
            for extracted in self._runner.pictures(self._picture_groups(sources, show), self._skip):
                self._hold(extracted)
                show(self._files_read + len(self._ready), "")
        self._commit_pictures()

    def _picture_groups(
        self, sources: Sequence[Source], show: Callable[[float, str], None]
    ) -> Iterator[Sequence[Job]]:
        """The jobs to extract, planned as the runner asks for them. The others go straight to a commit."""
        for first in range(0, len(sources), PLANNED_AT_ONCE):
            if self._stop.is_set():
                return
            jobs = self._planner.plan(sources[first : first + PLANNED_AT_ONCE], self._skip)
            self._hold([(job, None) for job in jobs if job.work == Work.NONE])
            show(self._files_read + len(self._ready), "")
            jobs = [job for job in jobs if job.work != Work.NONE]
            for done in range(0, len(jobs), EXTRACTED_AT_ONCE):
                if self._stop.is_set():
                    return
                yield jobs[done : done + EXTRACTED_AT_ONCE]

    def _hold(self, pictures: Sequence[tuple[Job, Batch | None]]) -> None:
        """Keep pictures for the next commit, and make that commit if it is due."""
        self._ready += [(job, batch, Outcome()) for job, batch in pictures]
        waited = time.monotonic() - self._committed_at
        if len(self._ready) >= PICTURES_PER_COMMIT or waited >= SECONDS_PER_COMMIT:
            self._commit_pictures()

    def _commit_pictures(self) -> None:
        writes = []
        for job, batch, outcome in self._ready:
            if batch and not batch.entries:
                self._skip(ResightError(nobody_in(job.source.path)))
            if job.writes and not (job.work == Work.REPLACE and batch and not batch.entries):
                writes.append((job, batch, outcome))
        if writes:
            with writing(self._store) as writer:
                commit(writer, writes)
        self._count([(job, outcome) for job, _, outcome in self._ready])
        self._ready, self._committed_at = [], time.monotonic()

    def _add_videos(self, sources: Sequence[Source]) -> None:
        # One process shows each video's own progress as it reads it.
        shown = len(sources) > (1 if isinstance(self._runner, OneProcess) else 0)
        waiting = deque(sources)
        with progress_bar("Videos", len(sources), shown) as show:
            while self._under_way or (waiting and not self._stop.is_set()):
                if waiting and self._has_room():
                    # Planned only now, since a recorder may have renamed or overwritten it meanwhile.
                    for job in self._planner.plan([waiting.popleft()], self._skip):
                        self._start_video(_Video(job))
                else:
                    self._take_batch()
                done = len(sources) - len(waiting) - len(self._under_way)
                begun = sum(video.analysed for video in self._under_way.values())
                show(done + begun, f"{done:,} of {len(sources):,}")

    def _has_room(self) -> bool:
        """Whether to plan another video. A restore's first commit forgets removals, which plans look at."""
        restoring = any(each.job.restores and not each.outcome.recording for each in self._under_way.values())
        return len(self._under_way) < self._runner.videos_at_once and not (restoring or self._stop.is_set())

    def _start_video(self, video: _Video) -> None:
        job = video.job
        if job.work == Work.NONE:
            if job.writes:
                self._commit_video(video, None)
            self._count_video(video)
        else:
            self._runner.start_video(job)
            self._under_way[job.source.file] = video

    def _take_batch(self) -> None:
        """Commit the runner's next batch, and end its video if no more are to come."""
        from resight.video.container import UnreadableVideo  # It needs PyAV.

        job, batch = self._runner.next_batch()
        video = self._under_way[job.source.file]
        try:
            if isinstance(batch, ResightError):
                raise batch
            self._commit_batch(video, batch)
        except (UnreadableVideo, NobodyFound) as error:
            if len(self._sources) == 1 and isinstance(error, NobodyFound):
                raise
            self._skip(error)
            if video.outcome.added:
                self._count_video(video)
        else:
            if not (batch.finished or video.outcome.is_removed or self._stop.is_set()):
                return
            self._count_video(video)
        self._runner.end_video(self._under_way.pop(job.source.file).job)

    def _commit_batch(self, video: _Video, batch: Batch) -> None:
        """Tracks that replace stored ones are committed all at once, so that a failure changes nothing."""
        job = video.job
        assert job.fingerprint
        check_still_there(job.source.file, job.fingerprint)
        video.analysed = batch.analysed / max(job.fingerprint.duration, batch.analysed, 1)
        if job.work != Work.REPLACE:
            self._commit_video(video, batch)
            return
        video.replacements.update({entry.item.track: entry for entry in batch.entries})
        if batch.finished:
            self._commit_video(video, replace(batch, entries=list(video.replacements.values())))

    def _commit_video(self, video: _Video, batch: Batch | None) -> None:
        with writing(self._store) as writer:
            commit(writer, [(video.job, batch, video.outcome)])

    def _count_video(self, video: _Video) -> None:
        job, outcome = video.job, video.outcome
        self._count([(job, outcome)])
        if outcome.recording and not job.recording.id and not outcome.is_removed:
            self._new_videos[job.source.file] = job.labels

    def _count(self, done: Sequence[tuple[Job, Outcome]]) -> None:
        result = self._result
        recordings = [outcome.recording or job.recording.id for job, outcome in done]
        counts = self._store.item_counts(recordings)
        for recording, (job, outcome) in zip(recordings, done, strict=True):
            result.added += len(outcome.added)
            result.updated += len(outcome.updated - outcome.added)
            result.unchanged += max(counts[recording] - len(outcome.added | outcome.updated), 0)
            result.kept_out += job.recording.removed_items if job.work == Work.NONE else len(outcome.kept_out)
            result.replaced += outcome.replaced
        self._files_read += len(done)

    def _report_labels(self) -> None:
        """Say where each new video's camera and start came from."""
        files = (source.file for source in self._sources.videos)
        new_videos = {Path(file): self._new_videos[file] for file in files if file in self._new_videos}
        for line in describe_labels(new_videos, self._options.zone):
            log.info("%s", storable(line))
        self._result.videos = [
            {
                "path": storable(str(path)),
                "camera": labels.camera or None,
                "camera_from": labels.camera_from,
                "start": labels.start and labels.start.astimezone(UTC).isoformat(),
                "start_from": labels.start_from,
            }
            for path, labels in new_videos.items()
        ]
