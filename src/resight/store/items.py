"""What a store holds about one person in a picture, or one track in a video."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.data.images import LARGEST_CROP, decode_file
from resight.embedding.model import Model
from resight.formats.addresses import is_stream_source
from resight.formats.picture_files import JPEG_START
from resight.formats.times import local_time, show_offset, show_time

NO_BOXES = np.empty((0, 5))
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@dataclass(frozen=True)
class Item:
    """One person in a picture, or one track.

    Attributes:
        file: The absolute path at which its picture or video was last seen. `source` is the same, as text.
        camera: Empty where unknown.
        start: When the picture was taken or the video began, in UTC, where known.
        added: When it entered the store.
        box: Where the best crop lay in its frame: x, y, width and height in pixels.
        track: A track's number. `first`, `best` and `last` are then seconds into the recording.
        recording: A number that the items of one picture or video share.
        utc_offset: The offset from UTC, in seconds, with which `start` was given.
        overwritten: Whether other content has been added under the name `file` since.
    """

    id: str
    file: str
    camera: str
    start: datetime | None
    added: datetime
    box: list[int]
    track: int | None = None
    first: float = 0.0
    best: float = 0.0
    last: float = 0.0
    recording: int = 0
    utc_offset: int = 0
    overwritten: bool = False

    @property
    def source(self) -> str:
        return storable(self.file)

    @property
    def live(self) -> bool:
        """Whether it came from a camera's stream, and so never had a file. `file` is then the address."""
        return is_stream_source(self.file)

    @property
    def gone(self) -> bool:
        """Whether its file is missing, or is known to hold something else now."""
        return not self.live and (self.overwritten or not os.access(self.file, os.F_OK))

    @property
    def time(self) -> datetime | None:
        return self.start and self.start + timedelta(seconds=self.first)

    @property
    def end(self) -> datetime | None:
        return self.start and self.start + timedelta(seconds=self.last)

    @property
    def local_time(self) -> datetime | None:
        """`time` in the user's zone."""
        return self.time and local_time(self.time.astimezone(timezone(timedelta(seconds=self.utc_offset))))

    @property
    def when(self) -> str:
        """The time in the user's zone, where known, and a track's period within its file."""
        parts = [show_time(local)] if (local := self.local_time) else []
        if self.live:
            parts.append(f"for {show_offset(self.last - self.first)}")
        elif self.track is not None:
            parts.append(f"{show_offset(self.first)}–{show_offset(self.last)}")
        return ", ".join(parts)

    def to_json(self) -> dict[str, Any]:
        seconds = {"first": self.first, "best": self.best, "last": self.last}
        return {
            "item": self.id,
            "path": self.source,
            "gone": self.gone,
            "live": self.live,
            "camera": self.camera or None,
            "time": self.time and self.time.isoformat(),
            "end": self.end and self.end.isoformat(),
            "box": self.box,
            "track": self.track,
            "seconds": None if self.track is None else seconds,
        }


class Entry(NamedTuple):
    """An item with its contents.

    Attributes:
        vectors: One for each crop, shape (N, D).
        crops: PNG or JPEG files, the best first.
        boxes: Where a track was, as rows of seconds and a box's corners, in the order of time.
    """

    item: Item
    vectors: FloatArray
    crops: Sequence[bytes]
    boxes: FloatArray = NO_BOXES

    @property
    def mean(self) -> FloatArray:
        """The vector by which it is ranked."""
        return np.asarray(self.vectors.mean(axis=0))

    @property
    def places(self) -> FloatArray:
        """`boxes`, or for a person in a picture, the one box at second 0."""
        if len(self.boxes):
            return self.boxes
        x, y, width, height = self.item.box
        return np.array([[0.0, x, y, x + width, y + height]])


def storable(text: str) -> str:
    """A name that is not valid Unicode, with its odd bytes spelled out."""
    return text.encode(errors="backslashreplace").decode()


def real_path(path: str | Path) -> str:
    """The name under which a store knows a file: absolute, with every link followed."""
    return os.path.realpath(path)


def to_microseconds(moment: datetime | None) -> int | None:
    return None if moment is None else (moment - EPOCH) // MICROSECOND


def from_microseconds(count: int) -> datetime:
    return EPOCH + count * MICROSECOND


def utc_offset_of(moment: datetime | None) -> int:
    offset = moment and moment.utcoffset()
    return int(offset.total_seconds()) if offset else 0


def encode_crop(image: Image.Image) -> bytes:
    """As PNG, so that a reindexed store equals a new one, and without metadata such as a GPS position."""
    image = Image.fromarray(np.asarray(image))
    image.thumbnail(LARGEST_CROP)
    encoded = io.BytesIO()
    image.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def open_crop(crop: bytes) -> Image.Image:
    """A stored crop as an upright RGB image."""
    return decode_file(io.BytesIO(crop), "A stored crop")


def media_type(crop: bytes) -> str:
    return "image/jpeg" if crop.startswith(JPEG_START) else "image/png"


def embed_entries(model: Model, entries: Sequence[Entry]) -> list[Entry]:
    """The same entries, with the vectors that `model` gives their crops."""
    vectors = model.embed(open_crop(crop) for entry in entries for crop in entry.crops)
    ends = np.cumsum([len(entry.crops) for entry in entries], dtype=int)
    return [entry._replace(vectors=own) for entry, own in zip(entries, np.split(vectors, ends), strict=False)]
