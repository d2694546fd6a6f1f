"""What a store holds about one picture or one track, and its row in the table."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image

from resight.arrays import FloatArray
from resight.embedding.model import Model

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
        content: A hash of the picture's file, or of some of the video's first frames.
        stamp: Changes when the source does.
        places: For each of a track's crops, its second and its corners.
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
    places: list[list[float]] = field(default_factory=list)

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


ITEM_COLUMNS = [column.name for column in fields(Item)]
VECTOR_COLUMNS = ["vector", "crop_vectors"]


class Entry(NamedTuple):
    """An item with its crops, as PNG files with the best first, and their vectors (N, D)."""

    item: Item
    vectors: FloatArray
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
    return [
        Entry(item, own, crops) for (item, crops), own in zip(found, np.split(vectors, ends), strict=False)
    ]


def schema(width: int) -> pa.Schema:
    """`time` and `end` serve filters. `vector` is the mean of `crop_vectors`, empty for one crop."""
    kinds = (
        dict.fromkeys(["id", "source", "camera", "content", "stamp"], pa.string())
        | dict.fromkeys(["start", "added", "time", "end"], MOMENT)
        | dict.fromkeys(["first", "best", "last"], pa.float64())
        | {"box": pa.list_(pa.int32()), "track": pa.int64(), "places": pa.list_(pa.list_(pa.float64()))}
    )
    vectors = {"vector": pa.list_(pa.float32(), width), "crop_vectors": pa.list_(pa.float32())}
    return pa.schema(kinds | vectors | {"crops": pa.list_(pa.large_binary())})


def to_table(entries: Sequence[Entry]) -> pa.Table:
    rows: list[dict[str, Any]] = [
        vars(item)
        | {"time": item.time, "end": item.end, "crops": crops, "vector": vectors.mean(axis=0)}
        | {"crop_vectors": vectors.ravel() if len(vectors) > 1 else []}
        for item, vectors, crops in entries
    ]
    return pa.Table.from_pylist(rows, schema(entries[0].vectors.shape[1]))


def items_in(rows: pa.Table | pa.RecordBatch) -> list[Item]:
    return [Item(**row) for row in rows.select(ITEM_COLUMNS).to_pylist()]


def vectors_in(rows: pa.Table | pa.RecordBatch) -> FloatArray:
    column = pa.table(rows)["vector"].combine_chunks()
    return np.reshape(column.flatten().to_numpy(), (-1, column.type.list_size))


def crop_vectors_in(rows: pa.Table | pa.RecordBatch) -> list[FloatArray]:
    """For each row, shape (crops, D)."""
    both = zip(vectors_in(rows), rows["crop_vectors"], strict=True)
    return [np.reshape(each.values.to_numpy() if len(each) else mean, (-1, len(mean))) for mean, each in both]


def entries_in(rows: pa.Table | pa.RecordBatch) -> list[Entry]:
    return list(map(Entry, items_in(rows), crop_vectors_in(rows), rows["crops"].to_pylist()))
