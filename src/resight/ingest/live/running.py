"""Run a live `add`: a thread extracts from each camera, and the calling thread commits and erases."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from resight.embedding.model import Model
from resight.errors import ResightError
from resight.ingest.adding import AddResult
from resight.ingest.commit import Outcome, commit
from resight.ingest.live.cameras import Folders, Stream
from resight.ingest.live.folders import FolderFollower
from resight.ingest.live.retention import erase_expired
from resight.ingest.live.session import LiveResult, Session
from resight.ingest.live.streams import Extracted, StreamWatcher
from resight.ingest.sources import AddOptions
from resight.progress import log
from resight.store.items import embed_entries
from resight.store.writer import writing
from resight.video.tracking import linking_model

# A camera waits when this many batches do, as during a reindex. What it misses meanwhile is a gap.
MOST_BATCHES = 256
# Batches are gathered for this many seconds, since a commit costs about the same for one as for several.
COMMIT_SECONDS = 0.25
# Old items are erased at intervals of this share of their age, within these seconds.
ERASING_SHARE, SOONEST_ERASING, LATEST_ERASING = 0.1, 1.0, 60.0


class LiveAdding:
    """One `add` that goes on until it is stopped. The store's lock is held only during each commit."""

    def __init__(self, session: Session, cameras: Sequence[Stream | Folders], options: AddOptions):
        self._session = session
        self._watchers = [
            StreamWatcher(each, session.finder.detector, session.stop)
            for each in cameras
            if isinstance(each, Stream)
        ]
        self._followers = [
            FolderFollower(each, options, session) for each in cameras if isinstance(each, Folders)
        ]
        self._extracted: queue.Queue[Extracted] = queue.Queue(MOST_BATCHES)
        self._threads: list[threading.Thread] = []
        self._failures: list[Exception] = []
        self._erase_at = 0.0
        self._stale_cameras: set[str] = set()

    def run(self, is_stopped: Callable[[], bool]) -> LiveResult:
        """Once `is_stopped` is true, or a thread fails, the open tracks are stored and the work ends."""
        session = self._session
        session.result.streams = [watcher.result for watcher in self._watchers]
        try:
            self._start(partial(self._stop_when, is_stopped))
            self._start_cameras()
            while any(thread.is_alive() for thread in self._threads) or not self._extracted.empty():
                if not session.stop.is_set():
                    self._erase_if_due()
                time.sleep(COMMIT_SECONDS)
                if ready := self._take_ready():
                    session.persistently(self._commit, ready)
        finally:
            session.stop.set()
            # After a failure to commit, a camera may be waiting for room in the queue.
            while self._take_ready():
                time.sleep(COMMIT_SECONDS)
        if self._failures:
            raise self._failures[0]
        unread = [each for each in session.result.streams if not each.looks]
        session.count(AddResult(skipped=[each.error or f"{each.source} gave no picture." for each in unread]))
        return session.result

    def _start_cameras(self) -> None:
        def current_model() -> Model:
            return self._session.store.model

        if self._watchers:
            # Loaded before any camera is connected, so that the first frames do not wait for them.
            current_model()
            detector = self._session.finder.detector
            linking_model(detector.device, detector.threads)
            for watcher in self._watchers:
                self._start(partial(watcher.run, current_model, self._extracted.put))
        for follower in self._followers:
            self._start(partial(follower.run, self._start))

    def _start(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:  # It is raised again once the other cameras' tracks are stored.
                self._failures.append(error)
                self._session.stop.set()

        thread = threading.Thread(target=guarded, name="live", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _stop_when(self, is_stopped: Callable[[], bool]) -> None:
        """One camera's wrong password does not stop the others, but with no others it is an error."""
        stop = self._session.stop
        while not stop.wait(0.1):
            if is_stopped():
                log.info("Stopping: the open tracks are being stored.")
                stop.set()
            elif not self._followers and all(watcher.is_refused for watcher in self._watchers):
                raise ResightError("\n".join(watcher.result.error or "" for watcher in self._watchers))

    def _take_ready(self) -> list[Extracted]:
        """The waiting batches, as one for each job, with the latest form of each track."""
        ready: dict[int, Extracted] = {}
        with suppress(queue.Empty):
            for _ in range(MOST_BATCHES):
                job, batch, model = self._extracted.get_nowait()
                earlier = ready[id(job)].batch.entries if id(job) in ready else ()
                tracks = {entry.item.track: entry for entry in (*earlier, *batch.entries)}
                ready[id(job)] = Extracted(job, replace(batch, entries=list(tracks.values())), model)
        return list(ready.values())

    def _commit(self, ready: Sequence[Extracted]) -> None:
        # Erasing comes first, since it may be what makes room on a full disk.
        self._erase_if_due()
        store, work = self._session.store, []
        for job, batch, model in ready:
            if model is not store.model:
                batch = replace(batch, entries=embed_entries(store.model, batch.entries))
            work.append((job, batch, Outcome()))
        with writing(store) as writer:
            commit(writer, work)
        self._session.count(AddResult(added=sum(len(outcome.added) for *_, outcome in work)))

    def _is_under_way(self) -> bool:
        """False while every camera may yet refuse, since a command that fails so must erase nothing."""
        return bool(self._followers) or any(watcher.is_accepted for watcher in self._watchers)

    def _erase_if_due(self) -> None:
        session, keep = self._session, self._session.keep
        if keep is None or time.monotonic() < self._erase_at or not self._is_under_way():
            return
        erased = session.persistently(lambda: erase_expired(session.store, keep, self._stale_cameras))
        if erased and not session.result.erased:
            log.info("Erased %s items that are older than --keep. More go as they age.", f"{erased:,}")
        session.count(AddResult(erased=erased))
        interval = ERASING_SHARE * keep.total_seconds()
        self._erase_at = time.monotonic() + min(max(interval, SOONEST_ERASING), LATEST_ERASING)
