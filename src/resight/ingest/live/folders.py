"""Follow a recorder's folder: find the files that appear or grow, and add them as any `add` would."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from resight.errors import ResightError
from resight.formats.times import show_time
from resight.ingest.adding import Adding, AddResult
from resight.ingest.commit import NobodyFound
from resight.ingest.discovery import Found, discover
from resight.ingest.labelling import Labeller
from resight.ingest.labels import Labels
from resight.ingest.live.cameras import Folders
from resight.ingest.live.retention import is_expired, note_expired
from resight.ingest.live.session import Session
from resight.ingest.relabelling import link_with_neighbours, set_labels
from resight.ingest.sources import AddOptions, Source, Sources
from resight.progress import log
from resight.store.items import real_path, storable
from resight.store.writer import writing
from resight.video.timeline import read_timeline

# The folder is looked through this often, in seconds, but for no more than this share of the time.
SCAN_SECONDS, SCAN_SHARE = 1.5, 0.2
# A file that has not changed for this many seconds is taken to be finished.
SETTLED_SECONDS = 60.0
# A file is being recorded now if it has grown for this many seconds, by as much video, give or take the last.
WATCHED_SECONDS, WRITING_DELAY = 2.0, 3.0
# A pass that takes this many seconds is reported, at most once in the second number of seconds.
SLOW_PASS, SLOW_NOTE_SECONDS = 30.0, 300.0
UNCHANGED = "unchanged"


class _File(NamedTuple):
    """A file as a scan found it. `modified` is in seconds since 1970."""

    size: int
    modified: float
    inode: int


class FolderFollower:
    """Adds what changes in some folders, until the session stops."""

    def __init__(self, folders: Folders, options: AddOptions, session: Session):
        self._folders, self._session = folders, session
        self._options = replace(options, camera=folders.camera, zone=folders.zone)
        self._files: dict[Path, _File] = {}
        self._videos: set[Path] = set()
        # Why files that may be unfinished cannot be read, and the last scan's faults that belong to no file.
        self._unreadable: dict[Path, str] = {}
        self._faults: set[str] = set()
        # For videos with no time, when they were first seen to be written, and their length then.
        self._first_seen: dict[Path, tuple[float, float]] = {}

    def run(self, in_background: Callable[[Callable[[], None]], None]) -> None:
        """Files that are already finished are added `in_background`, so that new ones need not wait."""
        session, noted_slow = self._session, -SLOW_NOTE_SECONDS
        log.info("Following %s.", storable(", ".join(map(str, self._folders.paths))))
        found, changed = self._scan()
        note_expired(len(self._files) - len(changed))
        finished = {path for path in changed if self._has_settled(path)}
        old, changed = _sources(found, finished), changed - finished
        in_background(lambda: session.count(self._add(old, session.skip)))
        scan_took = 0.0
        while not session.stop.is_set():
            began = time.monotonic()
            self._add_changes(found, changed)
            self._report_unreadable(self._has_settled)
            if (took := time.monotonic() - began) > SLOW_PASS and began - noted_slow > SLOW_NOTE_SECONDS:
                noted_slow = began
                log.warning("Falling behind: new footage waits %.0f s to be read. None is left out.", took)
            session.stop.wait(max(SCAN_SECONDS, scan_took / SCAN_SHARE) - took - scan_took)
            began = time.monotonic()
            found, changed = self._scan()
            scan_took = time.monotonic() - began
        self._report_unreadable(lambda _: True)

    def _scan(self) -> tuple[Found, set[Path]]:
        """All the videos, and the files that have changed. Only new files are opened, to tell their kind."""
        earlier, files, changed = self._files, {}, set()

        def known(path: Path) -> str | None:
            status = path.stat()
            files[path] = file = _File(status.st_size, status.st_mtime, status.st_ino)
            if file != earlier.get(path) and not is_expired(file.modified, self._session.keep):
                changed.add(path)
            return "video" if path in self._videos else None if path in changed else UNCHANGED

        try:
            found = discover(self._folders.paths, known=known)
        except ResightError as error:  # A network drive has gone away, or a file is being rotated.
            return Found(skipped=[str(error)]), set()
        self._files, self._videos = files, set(found.videos)
        self._first_seen = {path: seen for path, seen in self._first_seen.items() if path in files}
        self._unreadable = {
            path: message
            for path, message in self._unreadable.items()
            if path in files and path not in changed
        }
        return found, changed

    def _add_changes(self, found: Found, changed: set[Path]) -> None:
        faults = list(found.skipped)
        sources = _sources(found, changed)
        if len(sources):
            result = self._add(sources, faults.append)
            self._session.count(AddResult(result.added, replaced=result.replaced, videos=result.videos))
        # A recorder's MP4 file cannot be read until it is closed, so a fault waits for its file to settle.
        names = {storable(name): path for path in changed for name in (str(path), real_path(path)) if faults}
        others = set()
        for message in map(storable, faults):
            if name := max((name for name in names if name in message), key=len, default=None):
                self._unreadable[names[name]] = message
            else:
                others.add(message)
        for message in sorted(others - self._faults):
            self._session.skip(message)
        self._faults = others
        self._time_by_the_clock(sources.videos, [path for path in changed if path in self._unreadable])

    def _add(self, sources: Sources, on_skip: Callable[[str], None]) -> AddResult:
        session, options = self._session, self._options

        def add() -> AddResult:
            labeller = Labeller(sources, options)
            return Adding(
                session.store, sources, options, labeller, session.finder, on_skip=on_skip, stop=session.stop
            ).run()

        try:
            return session.persistently(add)
        except NobodyFound as error:
            on_skip(str(error))
            return AddResult()

    def _has_settled(self, path: Path) -> bool:
        return time.time() - self._files[path].modified > SETTLED_SECONDS

    def _report_unreadable(self, is_due: Callable[[Path], bool]) -> None:
        for path in list(filter(is_due, self._unreadable)):
            self._session.skip(self._unreadable.pop(path))

    def _time_by_the_clock(self, videos: Sequence[Source], unreadable: Sequence[Path]) -> None:
        """Give a start to each video that states none and is seen to grow at the pace of the clock."""
        for path in unreadable:
            self._first_seen.setdefault(path, (self._files[path].modified, 0.0))
        if not videos:
            return
        with self._session.store.reading() as snapshot:
            stored = snapshot.recordings.at_paths(video.file for video in videos)
        untimed = {each.file: each.id for each in stored if not (each.start or each.overwritten)}
        for video in videos:
            if video.file in untimed and (start := self._start_if_recording(video.path)):
                self._session.persistently(self._set_start, untimed[video.file], start)
                log.info("%s: starting %s (from the clock)", storable(video.path.name), show_time(start))

    def _start_if_recording(self, path: Path) -> datetime | None:
        try:
            modified, length = path.stat().st_mtime, read_timeline(path).duration
        except (OSError, ResightError):
            return None
        modified_then, length_then = self._first_seen.setdefault(path, (modified, length))
        passed = modified - modified_then
        if abs(length - length_then - passed) > WRITING_DELAY:
            self._first_seen[path] = modified, length
        elif min(passed, length - length_then) >= WATCHED_SECONDS:
            del self._first_seen[path]
            start = datetime.fromtimestamp(modified, UTC) - timedelta(seconds=length)
            return start.astimezone(self._folders.zone)
        return None

    def _set_start(self, recording: int, start: datetime) -> None:
        with writing(self._session.store) as writer:
            if (stored := writer.recordings.get(recording)) and stored.file:
                writer.recordings.save(set_labels(writer, stored, Labels(start=start), False, set()))
                link_with_neighbours(writer, recording)


def _sources(found: Found, wanted: set[Path]) -> Sources:
    """The wanted files. The other videos stay in `found`, since labels depend on a file's neighbours."""
    pictures = {real_path(path): path for path in found.pictures if path in wanted}
    return Sources(
        [Source("picture", path, file) for file, path in pictures.items()],
        [],
        [Source("video", path, real_path(path)) for path in found.videos if path in wanted],
        replace(found, skipped=[]),
        set(),
    )
