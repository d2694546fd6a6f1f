"""Add a video, as an item for each track."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from lancedb.expr import col, lit

from resight.data.folders import camera_in_name
from resight.errors import ResightError
from resight.ingest.adding import AddOptions
from resight.store.items import Item, digest, embed_entries, encode_crop
from resight.store.selection import source_name
from resight.store.writer import Writer
from resight.video.detections import BoxSource
from resight.video.frames import read_frames
from resight.video.identity import file_edition, footage_digest
from resight.video.tracks import Track, gather

TRACKS_AT_ONCE = 4


def follow_moves(writer: Writer, paths: Sequence[Path]) -> None:
    """Give videos the tracks stored under their old names, before a new file there replaces them."""
    for path in paths:
        source, edition = source_name(path), file_edition(path)
        same = writer.store.items(col("stamp") == lit(edition))
        sources = dict.fromkeys(item.source for item in same)
        if source not in sources and (
            old := next((s for s in sources if file_edition(Path(s)) != edition), None)
        ):
            if (method := writer.ledger.videos.get(digest(old, edition))) is not None:
                writer.ledger.videos[digest(source, edition)] = method
                writer.save_ledger()
            writer.rewrite([replace(item, source=source) for item in same if item.source == old])
            writer.ledger.videos.pop(digest(old, edition), None)
            writer.save_ledger()


def add_video(
    writer: Writer, intake: AddOptions, path: Path, method: str, finder: Callable[[], BoxSource]
) -> None:
    """
    Args:
        method: Names what `finder` finds. Empty for the default, which accepts tracks found in any way.
    """
    source, edition, ledger = source_name(path), file_edition(path), writer.ledger
    own, key = col("source") == lit(source), digest(source, edition)
    held = writer.store.items(own)
    done = key in ledger.videos and method in ("", ledger.videos[key])
    content = "" if done and not intake.restore else footage_digest(path)
    if done and content not in ledger.removed:
        writer.delete([item.id for item in held if item.stamp != edition])
        current = [item for item in held if item.stamp == edition]
        writer.rewrite(intake.relabelled(current, [source] * len(current)))
        return
    camera = intake.camera or (held[0].camera if held else camera_in_name(path))
    # Other footage under the old name did not begin at the old time.
    start = intake.start or (held[0].start if held and held[0].content == content else None)
    template = Item("", source, camera, start, datetime.now(UTC), [], content, edition)
    tracks = gather(read_frames(path), finder(), () if intake.restore else ledger.removed.get(content, ()))
    finished = dict(ledger.videos)
    for stamp in {edition, *(item.stamp for item in held)}:
        ledger.videos.pop(digest(source, stamp), None)
    writer.save_ledger()
    try:
        _store_tracks(writer, intake, template, tracks)
    except ResightError:
        writer.delete([item.id for item in writer.store.items(own) if item.added == template.added])
        ledger.videos = finished
        writer.save_ledger()
        raise
    # Only now, so that a video that turns out unreadable costs nothing that was stored.
    writer.delete([item.id for item in held])
    intake.tally.replaced += len(held)
    ledger.videos[key] = method
    if intake.restore:
        ledger.removed.pop(content, None)
        ledger.removed_until.pop(content, None)
    writer.save_ledger()


def _store_tracks(writer: Writer, intake: AddOptions, template: Item, tracks: Iterator[Track]) -> None:
    """A few at a time, so that they can be searched at once."""
    stored = tombstoned = 0
    until = -1 if intake.restore else writer.ledger.removed_until.get(template.content, -1)
    while batch := list(islice(tracks, TRACKS_AT_ONCE)):
        found = [
            _describe(track, template) for track in batch if not track.tombstoned and track.first > until
        ]
        writer.put(embed_entries(writer.store.model, found))
        stored, tombstoned = stored + len(found), tombstoned + len(batch) - len(found)
    intake.tally.added += stored
    intake.tally.kept_out += tombstoned


def _describe(track: Track, template: Item) -> tuple[Item, list[bytes]]:
    best = track.crops[0]
    left, top, right, bottom = map(int, best.box)
    item = replace(
        template,
        id=digest(template.source, template.added, track.number),
        box=[left, top, right - left, bottom - top],
        track=track.number,
        first=track.first,
        best=best.seconds,
        last=track.last,
        places=[[shot.seconds, *shot.box] for shot in track.crops],
    )
    return item, [encode_crop(shot.image) for shot in track.crops]
