"""Add a video, as an item for each track."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from lancedb.expr import col, lit

from resight.data.folders import camera_in_name
from resight.errors import ResightError
from resight.gallery.intake import Intake
from resight.gallery.items import Item, digest, embed_entries, encode_crop
from resight.gallery.selection import source_name
from resight.gallery.writer import Writer
from resight.video.frames import read_frames
from resight.video.sightings import BoxSource
from resight.video.tracks import Track, gather

TRACKS_AT_ONCE = 4
SAMPLE_BYTES = 1 << 20


def add_video(
    writer: Writer, intake: Intake, path: Path, method: str, finder: Callable[[], BoxSource]
) -> None:
    """
    Args:
        method: Names what `finder` finds. Empty for the default, which accepts tracks found in any way.
    """
    source, edition, ledger = source_name(path), _edition(path), writer.ledger
    content = hashlib.sha256(next(read_frames(path)).image().tobytes()).hexdigest()[:16]
    own = col("source") == lit(source)
    held = writer.store.items(own) or _moved(writer, edition)
    before = ledger.videos.get(digest(held[0].source if held else source), ["", ""])
    marks = ledger.removed.get(content, [])
    if before[0] == edition and method in ("", before[1]) and not (intake.restore and marks):
        ledger.videos[digest(source)] = before
        writer.save_ledger()
        writer.rewrite(intake.relabelled(held, [source] * len(held)))
        return
    camera = intake.camera or (held[0].camera if held else camera_in_name(path))
    # Other footage under the old name did not begin at the old time.
    start = intake.start or (held[0].start if held and held[0].content == content else None)
    template = Item("", source, camera, start, datetime.now(UTC), [], content, edition)
    tracks = gather(read_frames(path), finder(), () if intake.restore else marks)
    ledger.videos.pop(digest(source), None)
    writer.save_ledger()
    try:
        _store_tracks(writer, intake, template, tracks)
    except ResightError:
        kept = {item.id for item in held}
        writer.delete([item.id for item in writer.store.items(own) if item.id not in kept])
        ledger.videos[digest(source)] = before
        writer.save_ledger()
        raise
    # Only now, so that a video that turns out unreadable costs nothing that was stored.
    writer.delete([item.id for item in held])
    ledger.videos[digest(source)] = [edition, method]
    if intake.restore:
        ledger.removed.pop(content, None)
    writer.save_ledger()


def _edition(path: Path) -> str:
    """Changes with the file, but not when it is moved. Reading all of a long video would be slow."""
    size, sample = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for position in range(0, size, max(size // 16, SAMPLE_BYTES)):
            file.seek(position)
            sample.update(file.read(SAMPLE_BYTES))
    return digest(size, sample.hexdigest())


def _moved(writer: Writer, edition: str) -> list[Item]:
    """The tracks of this very video, if they were stored under a name that is gone."""
    gone = [
        item for item in writer.store.items(col("stamp") == lit(edition)) if not Path(item.source).exists()
    ]
    return [item for item in gone if item.source == gone[0].source]


def _store_tracks(writer: Writer, intake: Intake, template: Item, tracks: Iterator[Track]) -> None:
    """A few at a time, so that they can be searched at once."""
    stored = barred = 0
    while batch := list(islice(tracks, TRACKS_AT_ONCE)):
        found = [_describe(track, template) for track in batch if not track.barred]
        writer.put(embed_entries(writer.store.model, found))
        stored, barred = stored + len(found), barred + len(batch) - len(found)
    intake.tally.added += stored
    intake.tally.kept_out += barred


def _describe(track: Track, template: Item) -> tuple[Item, list[bytes]]:
    best = track.shots[0]
    left, top, right, bottom = map(int, best.box)
    item = replace(
        template,
        id=digest(template.source, template.added, track.number),
        box=[left, top, right - left, bottom - top],
        track=track.number,
        first=track.first,
        best=best.seconds,
        last=track.last,
    )
    return item, [encode_crop(shot.image) for shot in track.shots]
