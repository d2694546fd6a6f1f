"""Step two of ingest: turn a source into entries. These are pure functions, which know no store."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.data.images import LARGEST_CROP, decode_file
from resight.embedding.model import Model
from resight.errors import ResightError, blamed_on
from resight.formats.picture_files import JPEG_START, stripped_jpeg
from resight.ingest.plan import Job, Skip
from resight.ingest.recognition.files import hash_picture, read_picture_file
from resight.ingest.recognition.tracks import spread
from resight.ingest.scenes import PeopleFinder
from resight.ingest.sources import Source
from resight.store.items import Entry, Item, embed_entries, encode_crop
from resight.store.recordings import CROP
from resight.video.tracks import Checkpoint, Track

if TYPE_CHECKING:
    from resight.video.detections import BoxSource
    from resight.video.detector import Detector

# How long a video is analysed before its tracks are handed over, to be searched and to survive a kill.
SECONDS_PER_BATCH = 10.0
BOXES_PER_SECOND = 5
NO_VECTORS = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Batch:
    """Some of the people in one source. Their items have no id, recording or labels yet.

    Attributes:
        method: How they were found.
        analysed: The second up to which everyone is in this batch or an earlier one. A track that is still
            in view comes again, longer, in a later batch.
        finished: Whether this is the source's last batch.
    """

    entries: Sequence[Entry]
    method: str
    analysed: float = 0.0
    finished: bool = True


def extract_pictures(
    jobs: Sequence[Job], model: Model, finder: PeopleFinder, skip: Skip
) -> list[tuple[Job, Batch]]:
    """The one batch of each picture or series that can be read. They are embedded together."""
    read = []
    for job in jobs:
        try:
            read.append(
                (job, _read_series(job, skip) if job.source.kind == "series" else _read_picture(job, finder))
            )
        except (ResightError, OSError) as error:
            skip(error)
    embedded = iter(embed_entries(model, [entry for _, batch in read for entry in batch.entries]))
    return [(job, replace(batch, entries=[next(embedded) for _ in batch.entries])) for job, batch in read]


def _read_picture(job: Job, finder: PeopleFinder) -> Batch:
    assert job.fingerprint
    file = job.source.file
    data, image = _read_as_planned(job.source, job.fingerprint.content_hash)
    if job.method == CROP or not finder.is_scene(image):
        return Batch([Entry(_item(file, [0, 0, *image.size]), NO_VECTORS, [_whole_crop(data, image)])], CROP)
    with blamed_on(job.source.path):
        people = finder.people(image)
    return Batch(
        [Entry(_item(file, each.box), NO_VECTORS, [encode_crop(each.crop)]) for each in people], job.method
    )


def _read_series(job: Job, skip: Skip) -> Batch:
    """One track, from readable pictures spread over the series. The largest is its best crop."""
    assert job.fingerprint
    rows, members, chosen = job.source.rows, job.fingerprint.members, []
    preferred = spread(len(rows))
    for number in (*preferred, *(n for n in range(len(rows)) if n not in preferred)):
        try:
            chosen.append((rows[number], *_read_as_planned(rows[number], members[number][0])))
        except (ResightError, OSError) as error:
            skip(error)
        if len(chosen) == len(preferred):
            break
    if not chosen:
        raise ResightError(f"No picture of track {job.source.track} can be read. Replace them.")
    chosen.sort(key=lambda each: -each[2].width * each[2].height)
    (best, _, image), seconds = chosen[0], job.source.seconds_until

    item = _item(best.file, [0, 0, *image.size])
    item = replace(
        item, track=job.source.track, first=seconds(rows[0]), best=seconds(best), last=max(map(seconds, rows))
    )
    return Batch([Entry(item, NO_VECTORS, [_whole_crop(data, image) for _, data, image in chosen])], CROP)


def _read_as_planned(source: Source, content_hash: int) -> tuple[bytes, Image.Image]:
    data = read_picture_file(source.file)
    if hash_picture(data) != content_hash:
        raise ResightError(f"{source.path} changed while it was being read. Add it again.")
    return data, decode_file(BytesIO(data), str(source.path))


def _whole_crop(file: bytes, image: Image.Image) -> bytes:
    """A JPEG file is kept as it is, without its metadata, unless scaling it down makes it smaller."""
    if not file.startswith(JPEG_START):
        return encode_crop(image)
    if image.width <= LARGEST_CROP[0] and image.height <= LARGEST_CROP[1]:
        return stripped_jpeg(file)
    return min(stripped_jpeg(file), encode_crop(image), key=len)


def _item(file: str, box: list[int]) -> Item:
    return Item("", file, "", None, datetime.now(UTC), box)


def extract_video(
    job: Job, model: Model, people: Detector | BoxSource, is_wanted_now: Callable[[], bool] = lambda: False
) -> Generator[Batch]:
    """A batch every few seconds of work, or sooner if one `is_wanted_now`, and a last one."""
    from resight.video.tracking import read_tracks  # It needs PyAV.

    file, handed_over = job.source.file, time.monotonic()

    def is_due() -> bool:
        return is_wanted_now() or time.monotonic() - handed_over >= SECONDS_PER_BATCH

    entries: list[Entry] = []
    reached = job.after or 0.0
    for event in read_tracks(Path(file), model, people, after=job.after, checkpoint_due=is_due):
        if isinstance(event, Checkpoint):
            reached = event.seconds
            if is_due():
                entries += [track_entry(file, each) for each in event.in_view if each.last > job.stored_until]
                yield Batch(entries, job.method, reached, finished=False)
                entries, handed_over = [], time.monotonic()
        elif event.last > job.stored_until:
            entries.append(track_entry(file, event))
    yield Batch(entries, job.method, reached)


def track_entry(file: str, track: Track) -> Entry:
    """A track with its crops encoded. Its item has no id, recording or labels yet."""
    item = _item(file, track.box)
    item = replace(item, track=track.number, first=track.first, best=track.crops[0].seconds, last=track.last)
    return Entry(item, track.vectors, [encode_crop(crop.image) for crop in track.crops], _thinned(track.path))


def _thinned(boxes: FloatArray) -> FloatArray:
    """The first box of every fifth of a second, and the last of all."""
    _, kept = np.unique(np.floor(boxes[:, 0] * BOXES_PER_SECOND + 1e-6), return_index=True)
    return boxes[np.union1d(kept, [len(boxes) - 1])]
