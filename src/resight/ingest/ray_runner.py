"""Run extraction on the workers of a Ray cluster. Planning and committing stay with the driver."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from resight.cluster.models import Models, SentFile, detector_to_send
from resight.cluster.pool import Pool, Task, TaskFailed, worker_pool
from resight.errors import ResightError
from resight.ingest.adding import EXTRACTED_AT_ONCE
from resight.ingest.extract import Batch, extract_pictures, extract_video
from resight.ingest.plan import Job, Skip
from resight.ingest.recognition.files import check_still_there
from resight.ingest.scenes import PeopleFinder
from resight.ingest.sources import AddOptions, Sources
from resight.store.catalog import MODEL
from resight.store.store import Store
from resight.video.container import UnreadableVideo
from resight.video.detector import Detector

if TYPE_CHECKING:
    from resight.video.mot import BoxFile

Extracted = tuple[list[Batch | None], list[ResightError | OSError]]


class RayRunner:
    """A `Runner` that makes a task of each video, and of each group of pictures."""

    def __init__(self, pool: Pool, options: AddOptions):
        self._pool, self._options = pool, options
        self._videos: dict[str, Task] = {}

    @property
    def videos_at_once(self) -> int:
        return self._pool.size

    def pictures(self, groups: Iterable[Sequence[Job]], skip: Skip) -> Iterator[list[tuple[Job, Batch]]]:
        extract = partial(_extract_pictures, self._options.pictures)
        for task, result in self._pool.map(Task(extract, jobs, _files) for jobs in groups):
            batches, errors = ([None], [result]) if isinstance(result, TaskFailed) else result
            for error in errors:
                skip(error)
            yield [(job, batch) for job, batch in zip(task.inputs, batches, strict=True) if batch]

    def start_video(self, job: Job) -> None:
        task = self._videos[job.source.file] = Task(
            partial(_extract_video, self._options.boxes), [job], _files, may_grow=True
        )
        self._pool.submit(task)

    def next_batch(self) -> tuple[Job, Batch | ResightError]:
        task, result = self._pool.next_result()
        return task.inputs[0], UnreadableVideo(str(result)) if isinstance(result, TaskFailed) else result

    def end_video(self, job: Job) -> None:
        self._pool.cancel(self._videos.pop(job.source.file))


@contextmanager
def ray_runner(
    store: Store, sources: Sources, options: AddOptions, detector: str | Path | None, device: str
) -> Iterator[RayRunner]:
    """A runner on the cluster to which this process is connected. Its workers end with the block."""

    def model_to_send() -> SentFile:
        with store.reading():
            return SentFile.read(store.data / MODEL)

    groups = -(-(len(sources.pictures) + len(sources.series)) // EXTRACTED_AT_ONCE)
    models = {"model": model_to_send, "detector": lambda: detector_to_send(detector)}
    with worker_pool(max(groups, len(sources.videos)), models, device) as pool:
        yield RayRunner(pool, options)


def _files(job: Job) -> list[str]:
    return [source.file for source in job.source.rows or [job.source]]


class _WorkersFinder(PeopleFinder):
    """A `PeopleFinder` whose detector is the one that the driver sends."""

    def __init__(self, models: Models, pictures: str):
        super().__init__(pictures=pictures)
        self._models = models

    @property
    def detector(self) -> Detector:
        return self._models.detector


def _extract_pictures(pictures: str, models: Models, jobs: Sequence[Job]) -> Iterator[tuple[Extracted, bool]]:
    """On a worker: each job's batch, or None, and the errors of the files that were skipped."""
    errors: list[ResightError | OSError] = []
    extracted = extract_pictures(jobs, models.model, _WorkersFinder(models, pictures), errors.append)
    batches = {id(job): batch for job, batch in extracted}
    yield ([batches.get(id(job)) for job in jobs], errors), True


def _extract_video(
    boxes: BoxFile | None, models: Models, jobs: Sequence[Job]
) -> Iterator[tuple[Batch, bool]]:
    """On a worker: one video's batches."""
    (job,) = jobs
    assert job.fingerprint
    for batch in extract_video(job, models.model, boxes or models.detector):
        # The driver checks this too, but this host may have another file at the same path.
        check_still_there(job.source.file, job.fingerprint)
        yield batch, batch.finished
