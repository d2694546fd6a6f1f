"""Where extraction runs. This module runs it in the calling process, and `ray_runner` on a cluster."""

from collections.abc import Iterable, Iterator, Sequence
from threading import Event
from typing import TYPE_CHECKING, Protocol

from resight.errors import ResightError
from resight.ingest.extract import Batch, extract_pictures, extract_video
from resight.ingest.plan import Job, Skip
from resight.ingest.scenes import PeopleFinder
from resight.store.store import Store

if TYPE_CHECKING:
    from resight.video.mot import BoxFile


class Runner(Protocol):
    """Something that extracts the jobs of one `add`."""

    @property
    def videos_at_once(self) -> int:
        """How many videos may be under way."""

    def pictures(self, groups: Iterable[Sequence[Job]], skip: Skip) -> Iterator[list[tuple[Job, Batch]]]:
        """The batch of each readable picture or series, some at a time, in order."""

    def start_video(self, job: Job) -> None:
        """Begin to extract a video, whose batches then come from `next_batch`."""

    def next_batch(self) -> tuple[Job, Batch | ResightError]:
        """Wait for the next batch of any video that is under way, or for the error that ends that video."""

    def end_video(self, job: Job) -> None:
        """Forget a video, whether or not its last batch has come."""


class OneProcess:
    """A `Runner` that extracts in the calling process, one video at a time.

    Args:
        stop: Once it is set, the video under way hands over its batch at once.
    """

    videos_at_once = 1

    def __init__(self, store: Store, finder: PeopleFinder, boxes: BoxFile | None, stop: Event):
        self._store, self._finder, self._boxes, self._stop = store, finder, boxes, stop

    def pictures(self, groups: Iterable[Sequence[Job]], skip: Skip) -> Iterator[list[tuple[Job, Batch]]]:
        for jobs in groups:
            yield extract_pictures(jobs, self._store.model, self._finder, skip)

    def start_video(self, job: Job) -> None:
        people = self._boxes or self._finder.detector
        self._job = job
        self._batches = extract_video(job, self._store.model, people, self._stop.is_set)

    def next_batch(self) -> tuple[Job, Batch | ResightError]:
        try:
            return self._job, next(self._batches)
        except ResightError as error:
            return self._job, error

    def end_video(self, job: Job) -> None:
        self._batches.close()
