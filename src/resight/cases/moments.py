"""The moment of a sighting, taken from its recording: a clip of a track, or the picture around a person."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from resight.data.images import decode
from resight.data.marking import draw_box, fit_within, to_jpeg
from resight.errors import ResightError
from resight.ingest.recognition import recording_path
from resight.store.items import Entry, Item
from resight.store.store import Store
from resight.video.clips import make_clip

# A clip starts this long before its track and ends this long after it.
MARGIN_SECONDS = 1.0
LONGEST_PICTURE_SIDE = 1920


class NoRecording(ResightError):
    """A sighting's recording cannot be shown. The message is one sentence that says why."""


def clip_period(item: Item, longest_seconds: float, around: float | None = None) -> tuple[float, float]:
    """The seconds of its video that a track's clip covers.

    A long track is cut to the part around the second `around`, by default that of its best crop.
    """
    middle = item.best if around is None else around
    start, end = max(item.first - MARGIN_SECONDS, 0), item.last + MARGIN_SECONDS
    start = max(start, min(middle - longest_seconds / 2, end - longest_seconds))
    return start, min(end, start + longest_seconds)


def track_clip(
    store: Store,
    entry: Entry,
    period: tuple[float, float],
    container_format: str = "mp4",
    before_frame: Callable[[], None] = lambda: None,
) -> bytes:
    """A video file of a track with its box drawn in. The last three arguments are those of `make_clip`."""
    if entry.item.track is None:
        raise NoRecording("This sighting is a still picture.")
    path = _recording(store, entry.item)
    try:
        clip = make_clip(path, period, entry.boxes, container_format, before_frame)
    except (ResightError, OSError) as error:
        raise NoRecording("This part of the recording cannot be read.") from error
    # A recorder may have overwritten the file while it was being read.
    _recording(store, entry.item)
    return clip


def marked_picture(store: Store, entry: Entry) -> bytes:
    """A JPEG file of the whole picture in which a person was found, with the box drawn in."""
    if entry.item.track is not None:
        raise NoRecording("This sighting is a track in a video.")
    path = _recording(store, entry.item)
    try:
        picture = decode(path)
    except ResightError as error:
        raise NoRecording("The picture cannot be read.") from error
    if entry.item.box == [0, 0, *picture.size]:
        raise NoRecording("This sighting is a picture of the person alone.")
    size = fit_within(picture.size, LONGEST_PICTURE_SIDE)
    pixels = np.array(picture.resize(size))
    draw_box(pixels, entry.places[0, 1:] * np.tile(np.divide(size, picture.size), 2))
    return to_jpeg(Image.fromarray(pixels))


def _recording(store: Store, item: Item) -> Path:
    if item.live:
        raise NoRecording("This sighting is from a live stream, of which no video is kept.")
    if (path := recording_path(store, item)) is None:
        raise NoRecording("The recording has been moved, deleted or overwritten since it was added.")
    return path
