"""Follow a recorder's folder: find the files that appear or grow, and add them as any `add` would."""

import queue
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from resight.data.sequences import FRAMES_FOLDER, sequence_frames
from resight.errors import ResightError
from resight.formats.times import show_time
from resight.ingest.adding import Adding, AddResult
from resight.ingest.commit import NobodyFound
from resight.ingest.discovery import Found, discover
from resight.ingest.labelling import Labeller
from resight.ingest.labels import Labels
from resight.ingest.live.cameras import Folders
from resight.ingest.live.faults import Faults, named_in
from resight.ingest.live.retention import is_expired, note_arrived_expired, note_expired
from resight.ingest.live.session import Session
from resight.ingest.recognition.files import hash_stat
from resight.ingest.relabelling import link_with_neighbours, set_labels
from resight.ingest.sources import AddOptions, Source, Sources
from resight.progress import log
from resight.store.items import real_path, storable
from resight.store.writer import writing
from resight.video import growing
from resight.video.timeline import read_timeline

# The folder is looked through this often, in seconds, but for no more than this share of the time.
SCAN_SECONDS, SCAN_SHARE = 1.5, 0.2
# A file that has not changed for this many seconds is taken to be finished.
SETTLED_SECONDS = 60.0
# A sequence folder is added once it has not changed for this many seconds.
SEQUENCE_SECONDS = 10.0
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
    is_sequence: bool = False


class FolderFollower:
    """Adds what changes in some folders, until the session stops."""

    def __init__(self, folders: Folders, options: AddOptions, session: Session):
        self._folders, self._session = folders, session
        self._options = replace(options, camera=folders.camera, zone=folders.zone)
        self._files: dict[Path, _File] = {}
        self._videos: set[Path] = set()
        self._faults = Faults(session)
        # The faults of the last scan that belong to no file.
        self._folder_faults: set[str] = set()
        # On the monotonic clock: when each growing video last changed, by its real path, and likewise each
        # sequence folder that waits to be added.
        self._growing: dict[Path, tuple[Path, float]] = {}
        self._sequences: dict[Path, float] = {}
        # Files to add beside the new ones: retries, sequences, and videos that have stopped growing.
        self._later: queue.SimpleQueue[tuple[Found, set[Path]]] = queue.SimpleQueue()
        self._has_scanned = self._has_noted_expired = False
        # For videos with no time, when they were first seen to be written, and their length then.
        self._first_seen: dict[Path, tuple[float, float]] = {}

    def run(self, in_background: Callable[[Callable[[], None]], None]) -> None:
        """Files that are already finished are added `in_background`, so that new ones need not wait."""
        log.info("Following %s.", storable(", ".join(map(str, self._folders.paths))))
        found, changed = self._scan(set())
        note_expired(len(self._files) - len(changed))
        finished = set(filter(self._has_settled, changed))
        self._report_folder_faults(found, changed)
        in_background(lambda: self._session.count(self._add(found, finished, are_finished=True)))
        in_background(self._add_later_ones)
        try:
            self._follow(found, changed - finished)
        finally:
            for file in self._growing:
                growing.unfollow(file)
        self._faults.report(lambda _: True)

    def _follow(self, found: Found, changed: set[Path]) -> None:
        session, noted_slow, scan_took = self._session, -SLOW_NOTE_SECONDS, 0.0
        while not session.stop.is_set():
            began = time.monotonic()
            self._add_changes(found, changed)
            # A recorder's MP4 file cannot be read until it is closed, so a fault waits for it to settle.
            self._faults.report(self._has_settled)
            if (took := time.monotonic() - began) > SLOW_PASS and began - noted_slow > SLOW_NOTE_SECONDS:
                noted_slow = began
                log.warning("Falling behind: new footage waits %.0f s to be read. None is left out.", took)
            session.stop.wait(max(SCAN_SECONDS, scan_took / SCAN_SHARE) - took - scan_took)
            began, retried = time.monotonic(), self._faults.take_due()
            found, changed = self._scan(retried)
            scan_took = time.monotonic() - began
            self._report_folder_faults(found, changed | retried)
            quiet = self._gone_quiet(changed) if found.videos else set()
            if later := (self._files.keys() & (retried | quiet)) - changed:
                self._later.put((found, later))

    def _scan(self, retried: set[Path]) -> tuple[Found, set[Path]]:
        """All the videos, and the files that have changed. Only those and the `retried` ones are opened."""
        earlier, files, changed, expired = self._files, {}, set[Path](), list[Path]()

        def note(path: Path, file: _File) -> None:
            files[path] = file
            if file != earlier.get(path):
                (expired.append if is_expired(file.modified, self._session.keep) else changed.add)(path)

        def known(path: Path) -> str | None:
            note(path, _file_at(path))
            if path in self._videos:
                return "video"
            return None if path in changed or path in retried else UNCHANGED

        try:
            found = discover(self._folders.paths, known=known)
            for sequence in [path for path in found.videos if path not in files]:
                with suppress(OSError):
                    note(sequence, _sequence_at(sequence))
        except ResightError as error:  # A network drive has gone away, or a file is being rotated.
            self._faults.retry_later(retried)
            retried.clear()
            return Found(skipped=[str(error)]), set()
        if expired and self._has_scanned and not self._has_noted_expired:
            self._has_noted_expired = True
            note_arrived_expired(expired[0], files[expired[0]].modified)
        self._files, self._videos, self._has_scanned = files, set(found.videos), True
        self._first_seen = {path: seen for path, seen in self._first_seen.items() if path in files}
        self._faults.keep_only(lambda path: path in files and path not in changed)
        return found, changed

    def _report_folder_faults(self, found: Found, opened: set[Path]) -> None:
        names = {storable(str(path)): path for path in opened} if found.skipped else {}
        faults = {message for message in map(storable, found.skipped) if not named_in(message, names)}
        for message in sorted(faults - self._folder_faults):
            self._session.skip(message)
        self._folder_faults = faults

    def _gone_quiet(self, changed: set[Path]) -> set[Path]:
        """The sequences that seem complete, and the videos that are now to be read whole, to be sure."""
        now = time.monotonic()
        quiet = {path for path, since in self._sequences.items() if now - since > SEQUENCE_SECONDS}
        self._sequences = {path: since for path, since in self._sequences.items() if path not in quiet}
        for file, (path, since) in list(self._growing.items()):
            if now - since > SETTLED_SECONDS and path not in changed:
                if growing.was_continued(file):
                    quiet.add(path)
                growing.unfollow(file)
                del self._growing[file]
        return quiet

    def _add_changes(self, found: Found, changed: set[Path]) -> None:
        # A sequence's pictures may be copied in any order, so it waits until no more come.
        sequences = {path for path in changed if self._files[path].is_sequence}
        self._sequences |= dict.fromkeys(sequences, time.monotonic())
        videos = _sources(found, changed - sequences).videos
        for video in videos:
            growing.follow(Path(video.file))
            self._growing[Path(video.file)] = video.path, time.monotonic()
        self._count_new(self._add(found, changed - sequences, are_finished=False))
        self._time_by_the_clock(videos, [path for path in changed if path in self._faults])

    def _add_later_ones(self) -> None:
        while not self._session.stop.is_set():
            with suppress(queue.Empty):
                self._count_new(self._add(*self._later.get(timeout=0.1), are_finished=False))
        self._faults.report(lambda _: True)

    def _count_new(self, result: AddResult) -> None:
        """A file is added again and again, so its other counts would be meaningless."""
        self._session.count(AddResult(result.added, replaced=result.replaced, videos=result.videos))

    def _add(self, found: Found, paths: set[Path], are_finished: bool) -> AddResult:
        """Add some of the files that were found. Faults are listed at once if the files `are_finished`."""
        session, options, sources = self._session, self._options, _sources(found, paths)
        names = {storable(str(path)): path for path in paths}
        names |= {storable(source.file): source.path for source in (*sources.pictures, *sources.videos)}
        failed, result = set(), AddResult()

        def on_skip(message: str) -> None:
            if (path := named_in(message, names)) is None:
                session.skip(message)
                return
            failed.add(path)
            self._faults.note(path, message, is_final=are_finished)

        def add() -> AddResult:
            labeller = Labeller(sources, options)
            return Adding(
                session.store, sources, options, labeller, session.finder, on_skip=on_skip, stop=session.stop
            ).run()

        for message in map(storable, found.skipped if paths else ()):
            if named_in(message, names):
                on_skip(message)
        try:
            result = session.persistently(add) if len(sources) else result
        except NobodyFound as error:
            on_skip(storable(str(error)))
        if not session.stop.is_set():
            self._faults.resolve(paths - failed)
            self._faults.retry_later([path for path in failed if not self._is_stored(path)])
        return result

    def _is_stored(self, path: Path) -> bool:
        """Whether a file was read to its end, and so its fault was only a remark, as on an empty scene."""
        file = real_path(path)
        with self._session.store.reading() as snapshot:
            stored = snapshot.recordings.at_paths([file])
        with suppress(OSError):
            return any(each.finished and each.stat_hash == hash_stat(file) for each in stored)
        return False

    def _has_settled(self, path: Path) -> bool:
        return path in self._files and time.time() - self._files[path].modified > SETTLED_SECONDS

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
            if video.file in untimed and (start := self._start_if_recording(video)):
                self._session.persistently(self._set_start, untimed[video.file], start)
                log.info("%s: starting %s (from the clock)", storable(video.path.name), show_time(start))

    def _start_if_recording(self, video: Source) -> datetime | None:
        path = video.path
        try:
            modified, length = path.stat().st_mtime, read_timeline(Path(video.file)).duration
        except OSError, ResightError:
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


def _file_at(path: Path) -> _File:
    status = path.stat()
    return _File(status.st_size, status.st_mtime, status.st_ino)


def _sequence_at(folder: Path) -> _File:
    """A sequence changes when a file enters or leaves it, or its last picture does."""
    frames = list(sequence_frames(folder).values())
    parts = [_file_at(path) for path in (folder, folder / FRAMES_FOLDER, *frames[-1:])]
    return _File(len(frames), max(part.modified for part in parts), parts[0].inode, is_sequence=True)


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
