"""Run plan, extract and commit on one machine, for one `gallery add`."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC
from pathlib import Path
from typing import Any

from resight.errors import ResightError, first_few
from resight.ingest.commit import NobodyFound, Outcome, commit
from resight.ingest.extract import Batch, extract_pictures, extract_video
from resight.ingest.labelling import FROM_START_OPTION, Labeller, refuse_one_start
from resight.ingest.labels import Labels, describe_labels
from resight.ingest.plan import Job, Planner, Work
from resight.ingest.recognition.files import check_still_there
from resight.ingest.scenes import PeopleFinder, nobody_in
from resight.ingest.sources import AddOptions, Source, Sources
from resight.progress import log, progress_bar
from resight.store.items import storable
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
        skipped: A message for each file that might have held people and was not read.
        videos: For each new video, its `path`, `camera` and `start`, and where each label came from.
    """

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    kept_out: int = 0
    replaced: int = 0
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


class Adding:
    """One `add` under way. The store's lock is held only during each commit."""

    def __init__(
        self, store: Store, sources: Sources, options: AddOptions, labeller: Labeller, finder: PeopleFinder
    ):
        self._store, self._options, self._finder = store, options, finder
        self._sources = sources
        self._planner = Planner(store, sources, options, labeller)
        self._result, self._files_read = AddResult(), 0
        self._new_videos: dict[Path, Labels] = {}

    def run(self) -> AddResult:
        """Unreadable files are skipped and listed, unless nothing else is left."""
        sources = self._sources
        for message in sources.found.skipped:
            self._skip(ResightError(message))
        self._add_pictures([*sources.pictures, *sources.series])
        with progress_bar("Videos", len(sources.videos), shown=len(sources.videos) > 1) as show:
            for done, video in enumerate(sources.videos, start=1):
                self._add_video(video, is_alone=len(sources) == 1)
                show(done, f"{done:,} of {len(sources.videos):,}")
        if not self._files_read:
            raise ResightError(f"None of the files can be read:{first_few(self._result.skipped)}")
        self._report_labels()
        return self._result

    def _skip(self, error: ResightError | OSError) -> None:
        message = (
            f"{error.filename} cannot be read: {error.strerror}."
            if isinstance(error, OSError) and error.filename
            else str(error)
        )
        self._result.skipped.append(storable(message))
        log.warning("Skipped: %s", self._result.skipped[-1])

    def _add_pictures(self, sources: Sequence[Source]) -> None:
        ready: list[tuple[Job, Batch | None, Outcome]] = []
        committed_at = time.monotonic()
        for some in self._extracted_pictures(sources):
            ready += [(job, batch, Outcome()) for job, batch in some]
            if len(ready) >= PICTURES_PER_COMMIT or time.monotonic() - committed_at >= SECONDS_PER_COMMIT:
                self._commit_pictures(ready)
                ready, committed_at = [], time.monotonic()
        self._commit_pictures(ready)

    def _extracted_pictures(self, sources: Sequence[Source]) -> Iterator[Sequence[tuple[Job, Batch | None]]]:
        with progress_bar("Adding", len(sources), shown=len(sources) > EXTRACTED_AT_ONCE) as show:
            for first in range(0, len(sources), PLANNED_AT_ONCE):
                jobs = self._planner.plan(sources[first : first + PLANNED_AT_ONCE], self._skip)
                yield [(job, None) for job in jobs if job.work == Work.NONE]
                jobs = [job for job in jobs if job.work != Work.NONE]
                for done in range(0, len(jobs), EXTRACTED_AT_ONCE):
                    some = jobs[done : done + EXTRACTED_AT_ONCE]
                    yield extract_pictures(some, self._store.model, self._finder, self._skip)
                    show(first + done + len(some), "")
                show(first + PLANNED_AT_ONCE, "")

    def _commit_pictures(self, work: list[tuple[Job, Batch | None, Outcome]]) -> None:
        writes = []
        for job, batch, outcome in work:
            if batch and not batch.entries:
                self._skip(ResightError(nobody_in(job.source.path)))
            if job.writes and not (job.work == Work.REPLACE and batch and not batch.entries):
                writes.append((job, batch, outcome))
        if writes:
            with writing(self._store) as writer:
                commit(writer, writes)
        self._count([(job, outcome) for job, _, outcome in work])

    def _add_video(self, source: Source, is_alone: bool) -> None:
        from resight.video.container import UnreadableVideo  # It needs PyAV.

        # Planned only now, since a recorder may have renamed or overwritten it while others were read.
        for job in self._planner.plan([source], self._skip):
            outcome = Outcome()
            try:
                for batch in self._batches(job) if job.writes else ():
                    with writing(self._store) as writer:
                        commit(writer, [(job, batch, outcome)])
                    if outcome.is_removed:
                        break
            except (UnreadableVideo, NobodyFound) as error:
                if is_alone and isinstance(error, NobodyFound):
                    raise
                self._skip(error)
                if not outcome.added:
                    continue
            self._count([(job, outcome)])
            if outcome.recording and not job.recording.id and not outcome.is_removed:
                self._new_videos[Path(source.file)] = job.labels

    def _batches(self, job: Job) -> Iterator[Batch | None]:
        """Tracks that replace stored ones come all at once, so that a failure changes nothing."""
        if job.work == Work.NONE:
            yield None
            return
        entries = {}
        for batch in extract_video(job, self._store.model, self._options.boxes or self._finder.detector):
            assert job.fingerprint
            check_still_there(job.source.file, job.fingerprint)
            if job.work == Work.REPLACE:
                entries.update({entry.item.track: entry for entry in batch.entries})
                if batch.finished:
                    yield replace(batch, entries=list(entries.values()))
            else:
                yield batch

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
        for line in describe_labels(self._new_videos, self._options.zone):
            log.info("%s", storable(line))
        self._result.videos = [
            {
                "path": storable(str(path)),
                "camera": labels.camera or None,
                "camera_from": labels.camera_from,
                "start": labels.start and labels.start.astimezone(UTC).isoformat(),
                "start_from": labels.start_from,
            }
            for path, labels in self._new_videos.items()
        ]
