"""Pack files, which hold each item's crops, the crops' vectors and a track's boxes, one item after another.

An item's record is its vectors (left out for a single crop, whose vector is in the vector file), its boxes,
the size of each crop, and the crops. Numbers are little-endian: float32, and uint32 for the sizes.
"""

from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.arrays import FloatArray
from resight.formats.atomic import open_in_place, shorten
from resight.store.catalog import State
from resight.store.items import Entry

PACK_BYTES = 8 << 20


class Location(NamedTuple):
    """Where an item's record is, and how many crops and boxes it holds."""

    pack: int
    offset: int
    size: int
    crops: int
    boxes: int


class Record(NamedTuple):
    """An item's contents. `vectors` has no rows if there is only one crop."""

    vectors: FloatArray
    crops: list[bytes]
    boxes: FloatArray


def encode_record(entry: Entry) -> bytes:
    vectors = entry.vectors.ravel() if len(entry.vectors) > 1 else np.empty(0)
    numbers = np.concatenate([vectors, entry.boxes.ravel()]).astype("<f4")
    sizes = np.array([len(crop) for crop in entry.crops], "<u4")
    return b"".join([numbers.tobytes(), sizes.tobytes(), *entry.crops])


class Packs:
    """The pack files in one folder."""

    def __init__(self, folder: Path, width: int):
        self._folder, self._width = folder, width

    def path(self, pack: int) -> Path:
        return self._folder / f"crops-{pack}.pack"

    def read_bytes(self, location: Location) -> bytes:
        with self.path(location.pack).open("rb", buffering=0) as file:
            file.seek(location.offset)
            data = file.read(location.size)
        if len(data) != location.size:
            raise OSError(f"{self.path(location.pack)} is cut short")
        return data

    def read(self, location: Location, with_crops: bool) -> Record:
        vector_values = self._width * location.crops if location.crops > 1 else 0
        values = vector_values + 5 * location.boxes
        size = location.size if with_crops else 4 * values
        data = self.read_bytes(location._replace(size=size)) if size else b""
        numbers, crops = np.frombuffer(data, "<f4", values), []
        if with_crops:
            sizes = np.frombuffer(data, "<u4", location.crops, offset=4 * values).tolist()
            edges = np.cumsum([4 * (values + location.crops), *sizes]).tolist()
            crops = [data[start:end] for start, end in pairwise(edges)]
        boxes = numbers[vector_values:].reshape(-1, 5).astype(float).round(3)
        return Record(numbers[:vector_values].reshape(-1, self._width), crops, boxes)

    def append(self, state: State, records: Sequence[bytes]) -> list[tuple[int, int, int]]:
        """Write records past the end that `state` gives, and move it on. Returns pack, offset and size."""
        places = []
        for record in records:
            if state.pack_end >= PACK_BYTES:
                state.pack, state.pack_end = state.pack + 1, 0
            places.append((state.pack, state.pack_end, len(record)))
            state.pack_end += len(record)
        self._write(zip(places, records, strict=True))
        return places

    def erase(self, places: Sequence[tuple[int, int, int]]) -> None:
        """Overwrite records with zeros."""
        self._write((place, bytes(place[2])) for place in places)

    def _write(self, records: Iterator[tuple[tuple[int, int, int], bytes]]) -> None:
        for pack, own in groupby(records, key=lambda record: record[0][0]):
            with open_in_place(self.path(pack)) as file:
                for (_, offset, _), data in own:
                    if file.tell() != offset:
                        file.seek(offset)
                    file.write(data)

    def keep(self, state: State) -> None:
        """Erase whatever lies past the end that `state` gives."""
        later = list(takewhile(Path.exists, map(self.path, count(state.pack + 1))))
        for path in reversed(later):
            path.unlink()
        shorten(self.path(state.pack), state.pack_end)
