"""A file of float32 rows, each at the place that its number, or slot, gives."""

from pathlib import Path

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.formats.atomic import open_in_place, shorten

VECTORS = "vectors.f32"
# Up to this many scattered rows are read one by one. Mapping them would make their neighbours resident too.
READ_SINGLY = 2000


class RowFile:
    """A matrix on disk with no header, which is changed in place."""

    def __init__(self, path: Path, width: int):
        self.path, self.width = path, width
        self._row_bytes = 4 * width
        self._mapped: FloatArray = np.empty((0, width), "<f4")

    def matrix(self, count: int) -> FloatArray:
        """The first `count` rows, mapped into memory. They are valid only while the catalog is being read."""
        mapped = self._mapped
        if len(mapped) < count:
            self._mapped = mapped = np.asarray(np.memmap(self.path, "<f4", "r", shape=(count, self.width)))
        return mapped[:count]

    def read(self, slots: IntArray) -> FloatArray:
        """A copy of these rows."""
        if len(slots) > READ_SINGLY:
            return self.matrix(int(slots.max()) + 1)[slots]
        rows = np.empty((len(slots), self.width), "<f4")
        if len(slots):
            with self.path.open("rb", buffering=0) as file:
                for row, slot in zip(rows, slots.tolist(), strict=True):
                    file.seek(slot * self._row_bytes)
                    if file.readinto(row.data) != self._row_bytes:
                        raise OSError(f"{self.path} is cut short")
        return rows

    def run(self, slot: int, count: int) -> FloatArray:
        """A copy of `count` consecutive rows from `slot` on."""
        values = np.fromfile(self.path, "<f4", count * self.width, offset=slot * self._row_bytes)
        return values.reshape(count, self.width)

    def write(self, slot: int, rows: FloatArray) -> None:
        """Put consecutive rows from `slot` on."""
        with open_in_place(self.path) as file:
            file.seek(slot * self._row_bytes)
            file.write(rows.astype("<f4").tobytes())

    def copy(self, sources: IntArray, targets: IntArray) -> None:
        """Overwrite the rows `targets` with the rows `sources`."""
        rows = self.read(sources)
        with open_in_place(self.path) as file:
            for row, slot in zip(rows, targets.tolist(), strict=True):
                file.seek(slot * self._row_bytes)
                file.write(row.tobytes())

    def keep(self, count: int) -> None:
        """Erase all but the first `count` rows."""
        shorten(self.path, count * self._row_bytes)
