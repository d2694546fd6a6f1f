"""Plan and extract for a stream. Each unbroken stretch of it, up to an hour, is one recording."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from resight.embedding.model import Model
from resight.formats.times import show_time
from resight.ingest.extract import Batch, track_entry
from resight.ingest.labels import Labels
from resight.ingest.live.cameras import Stream
from resight.ingest.live.session import StreamResult
from resight.ingest.plan import Job, Work
from resight.ingest.sources import Source
from resight.progress import log
from resight.store.recordings import LONGEST_STRETCH, Recording
from resight.video.detector import Detector
from resight.video.frames import Frame
from resight.video.live.connection import STALL_SECONDS, Connection
from resight.video.live.looks import Looks
from resight.video.live.relay import Refused, StreamError
from resight.video.live.tracks import live_tracks
from resight.video.tracking import LOOKS_PER_SECOND

# With nobody in view, the store is told this often, in seconds, that the camera is still being watched.
HEARTBEAT_SECONDS = 30.0
# The seconds between attempts to connect double, within these bounds. After a refusal they are longer, since
# cameras lock an account after a few wrong passwords.
RETRY, REFUSED_RETRY = (0.5, 2.0), (30.0, 300.0)
# The seconds between two notes about falling behind, and without a skipped look before it has caught up.
BEHIND_NOTE_SECONDS, CAUGHT_UP_SECONDS = 300.0, 60.0


class Extracted(NamedTuple):
    """A stream's batch, with the model that embedded it."""

    job: Job
    batch: Batch
    model: Model


def plan_stretch(stream: Stream, start: float) -> Job:
    """The job for a stream from the moment `start` on, in seconds since 1970. It is always new work."""
    labels = Labels(stream.camera, _moment(start))
    recording = Recording("stream", stream.source, camera=labels.camera, start=labels.start)
    source = Source("stream", Path(stream.source), stream.source)
    return Job(source, recording, None, labels, work=Work.EXTEND, numbered=True)


def extract_stream(job: Job, frames: Iterable[Frame], model: Model, detector: Detector) -> Iterator[Batch]:
    """A batch whenever a track is due, one now and then without any, and a last one."""
    reached, handed_over = 0.0, -math.inf
    for reached, tracks in live_tracks(frames, model, detector):
        if tracks or reached - handed_over >= HEARTBEAT_SECONDS:
            entries = [track_entry(job.source.file, track) for track in tracks]
            yield Batch(entries, job.method, reached, finished=False)
            handed_over = reached
    yield Batch([], job.method, reached)


class StreamWatcher:
    """One camera, read and analysed until `stop` is set. It connects again whenever the stream is lost.

    Attributes:
        is_refused: Whether the camera has turned the address or the password down, and never gave a picture.
        is_accepted: Whether it has given a picture, or has failed in a way that may pass by itself.
    """

    def __init__(self, stream: Stream, detector: Detector, stop: threading.Event):
        self._stream, self._detector, self._stop = stream, detector, stop
        self.result, self.is_refused = StreamResult(stream.camera, stream.source), False
        self.is_accepted = False
        self._lost_at: float | None = None
        self._last_skip, self._noted_behind = -math.inf, -math.inf
        self._next: Frame | None = None

    def run(self, current_model: Callable[[], Model], hand_over: Callable[[Extracted], None]) -> None:
        began, wait = time.time(), 0.0
        while not self._stop.is_set():
            looks_before = self.result.looks
            with closing(Connection(self._stream.address, self._stop)) as connection:
                try:
                    for job, frames in self._stretches(self._counted(Looks(connection))):
                        model = current_model()
                        for batch in extract_stream(job, frames, model, self._detector):
                            hand_over(Extracted(job, batch, model))
                    error = connection.error
                except StreamError as failure:
                    error = failure
            if self._stop.is_set():
                return
            if not (self.result.looks or self.result.error or isinstance(error, Refused)):
                # An empty recording marks where the gap begins.
                hand_over(Extracted(plan_stretch(self._stream, began), Batch([], ""), current_model()))
            was_watching = self.result.looks > looks_before
            self._note_failure(error, was_watching)
            shortest, longest = REFUSED_RETRY if isinstance(error, Refused) else RETRY
            wait = shortest if was_watching else min(max(2 * wait, shortest), longest)
            self._stop.wait(wait)

    def _stretches(self, frames: Iterator[Frame]) -> Iterator[tuple[Job, Iterator[Frame]]]:
        """Each stretch's job and its frames, whose seconds count from its start. Read them in turn."""
        self._next = next(frames, None)
        reached = -math.inf

        def stretch(start: float) -> Iterator[Frame]:
            nonlocal reached
            while (frame := self._next) is not None:
                reached = frame.seconds
                yield replace(frame, seconds=round(frame.seconds - start, 3))
                self._next = frame = next(frames, None)
                if frame and (frame.seconds - start > LONGEST_STRETCH or not _follows(frame, reached)):
                    return

        while self._next is not None:
            start = reached if _follows(self._next, reached) else self._next.seconds
            yield plan_stretch(self._stream, start), stretch(start)

    def _counted(self, looks: Looks) -> Iterator[Frame]:
        for number, frame in enumerate(looks):
            if not number:
                self._note_connected(frame)
            self.result.looks += 1
            self._note_pace(looks.skipped)
            yield frame

    def _note_connected(self, frame: Frame) -> None:
        result = self.result
        if self._lost_at is None:
            log.info("%s: watching %s, at %d×%d.", result.camera, self._stream.address, *frame.size)
        else:
            gap = frame.seconds - self._lost_at
            lost = show_time(_moment(self._lost_at))
            log.warning("%s: connected again, after a gap of %.0f s from %s.", result.camera, gap, lost)
        result.error, self._lost_at, self.is_refused = None, None, False
        self.is_accepted = True

    def _note_failure(self, error: StreamError, was_watching: bool) -> None:
        """A camera that stays down is reported once for each new cause."""
        result, message = self.result, f"{self._stream.address} cannot be read: {error}."
        if was_watching:
            result.gaps, self._lost_at = result.gaps + 1, time.time()
        is_news, result.error = message != result.error, message
        self.is_refused = isinstance(error, Refused) and not result.looks
        self.is_accepted = not self.is_refused
        if is_news:
            log.warning("%s: %s", result.camera, message + ("" if self.is_refused else " Trying again."))

    def _note_pace(self, skipped: int) -> None:
        result, now = self.result, time.monotonic()
        if skipped:
            result.looks_skipped, self._last_skip = result.looks_skipped + skipped, now
            if now - self._noted_behind >= BEHIND_NOTE_SECONDS:
                self._noted_behind = now
                log.warning(
                    "%s: falling behind, so it is looked at less often than %d times a second (%s looks "
                    "skipped so far). Use a smaller stream, a faster detector or fewer cameras.",
                    *(result.camera, LOOKS_PER_SECOND, f"{result.looks_skipped:,}"),
                )
        elif math.isfinite(self._noted_behind) and now - self._last_skip >= CAUGHT_UP_SECONDS:
            self._noted_behind = -math.inf
            log.info("%s: caught up.", result.camera)


def _follows(frame: Frame, earlier: float) -> bool:
    """Whether a frame comes soon after that second. Otherwise looks were held up, or the clock was set."""
    return 0 < frame.seconds - earlier <= STALL_SECONDS


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).astimezone()
