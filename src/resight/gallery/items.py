"""What a store holds about one picture or one track, and its row in the table."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image

from resight.arrays import FloatArray
from resight.embedding.model import Model
from resight.evaluation.threshold import merge_vectors

LARGEST_CROP = (384, 512)
MOMENT = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Item:
    """
    Attributes:
        source: The absolute path of the picture or video.
        camera: Empty where unknown.
        start: When the picture was taken or the video began, where known.
        box: Where the first, best crop lay in its frame: x, y, width and height in pixels.
        track: A video's track number. `first`, `best` and `last` are seconds into that video.
        content: A hash of the picture's file, or of the video's first frame.
        stamp: Changes when the source does.
        coherence: How well the crops' vectors agree, from 0 to 1.
    """

    id: str
    source: str
    camera: str
    start: datetime | None
    added: datetime
    box: list[int]
    content: str
    stamp: str
    track: int | None = None
    first: float = 0.0
    best: float = 0.0
    last: float = 0.0
    coherence: float = 1.0

    @property
    def time(self) -> datetime | None:
        return self.start and self.start + timedelta(seconds=self.first)

    @property
    def end(self) -> datetime | None:
        return self.start and self.start + timedelta(seconds=self.last)

    @property
    def when(self) -> str:
        """The period on the clock where that is known, or else within the video."""
        if self.time and self.end:
            until = "" if self.track is None else f"–{self.end:%H:%M:%S}"
            return f"{self.time:%Y-%m-%d %H:%M:%S}{until} UTC"
        return "" if self.track is None else f"{self.first:.1f}–{self.last:.1f} s"

    def to_json(self) -> dict[str, Any]:
        seconds = {"first": self.first, "best": self.best, "last": self.last}
        return {
            "item": self.id,
            "path": self.source,
            "camera": self.camera or None,
            "time": self.time and self.time.isoformat(),
            "end": self.end and self.end.isoformat(),
            "box": self.box,
            "track": self.track,
            "seconds": None if self.track is None else seconds,
        }


ITEM_COLUMNS = [field.name for field in fields(Item)]


class Entry(NamedTuple):
    """An item with its vector and its crops, as PNG files, the best first."""

    item: Item
    vector: FloatArray
    crops: Sequence[bytes]


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def encode_crop(image: Image.Image) -> bytes:
    """Without loss, so a reindexed store equals a new one, and without metadata such as a GPS position."""
    image = Image.fromarray(np.asarray(image))
    image.thumbnail(LARGEST_CROP)
    encoded = io.BytesIO()
    image.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def open_crop(crop: bytes) -> Image.Image:
    return Image.open(io.BytesIO(crop), formats=["PNG"])


def embed_entries(model: Model, found: Sequence[tuple[Item, Sequence[bytes]]]) -> list[Entry]:
    vectors = model.embed(open_crop(crop) for _, crops in found for crop in crops)
    ends = np.cumsum([len(crops) for _, crops in found], dtype=int)
    entries = []
    for (item, crops), own in zip(found, np.split(vectors, ends), strict=False):
        vector, coherence = merge_vectors(own)
        entries.append(Entry(replace(item, coherence=coherence), vector, crops))
    return entries


def schema(width: int) -> pa.Schema:
    """An item's fields, then `time` and `end` for filters to use, the vector and the crops."""
    kinds = (
        dict.fromkeys(["id", "source", "camera", "content", "stamp"], pa.string())
        | dict.fromkeys(["start", "added", "time", "end"], MOMENT)
        | dict.fromkeys(["first", "best", "last", "coherence"], pa.float64())
        | {"box": pa.list_(pa.int32()), "track": pa.int64()}
    )
    return pa.schema(kinds | {"vector": pa.list_(pa.float32(), width), "crops": pa.list_(pa.large_binary())})


def to_table(entries: Sequence[Entry]) -> pa.Table:
    rows = [
        vars(item) | {"time": item.time, "end": item.end, "vector": vector, "crops": crops}
        for item, vector, crops in entries
    ]
    return pa.Table.from_pylist(rows, schema(len(entries[0].vector)))


def items_in(rows: pa.Table | pa.RecordBatch) -> list[Item]:
    return [Item(**row) for row in rows.select(ITEM_COLUMNS).to_pylist()]


def vectors_in(rows: pa.Table | pa.RecordBatch) -> FloatArray:
    column = pa.table(rows)["vector"].combine_chunks()
    return np.reshape(column.flatten().to_numpy(), (-1, column.type.list_size))


def entries_in(rows: pa.Table | pa.RecordBatch) -> list[Entry]:
    return list(map(Entry, items_in(rows), vectors_in(rows), rows["crops"].to_pylist()))
