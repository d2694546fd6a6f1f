"""A file of rows of numbers, each at the place that its number, or slot, gives."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.arrays import IntArray
from resight.formats.atomic import open_in_place, shorten

VECTORS = "vectors.f32"
# Up to this many scattered rows are read one by one. Mapping them would make their neighbours resident too.
READ_SINGLY = 2000


class RowFile:
    """A matrix on disk with no header, which is changed in place."""

    def __init__(self, path: Path, width: int, dtype: str = "<f4"):
        self.path, self.width, self._dtype = path, width, np.dtype(dtype)
        self._row_bytes = self._dtype.itemsize * width
        self._mapped: NDArray[Any] = np.empty((0, width), dtype)

    @property
    def mapped_rows(self) -> int:
        """How many rows `matrix` can give without mapping the file anew."""
        return len(self._mapped)

    def matrix(self, count: int) -> NDArray[Any]:
        """The first `count` rows, mapped into memory. They are valid only while the catalog is being read."""
        mapped = self._mapped
        if len(mapped) < count:
            mapped = np.asarray(np.memmap(self.path, self._dtype, "r", shape=(count, self.width)))
            self._mapped = mapped
        return mapped[:count]

    def read(self, slots: IntArray) -> NDArray[Any]:
        """A copy of these rows."""
        if len(slots) > READ_SINGLY:
            return self.matrix(int(slots.max()) + 1)[slots]
        rows = np.empty((len(slots), self.width), self._dtype)
        if len(slots):
            with self.path.open("rb", buffering=0) as file:
                for row, slot in zip(rows, slots.tolist(), strict=True):
                    file.seek(slot * self._row_bytes)
                    if file.readinto(row.data) != self._row_bytes:
                        raise OSError(f"{self.path} is cut short")
        return rows

    def run(self, slot: int, count: int) -> NDArray[Any]:
        """A copy of `count` consecutive rows from `slot` on."""
        values = np.fromfile(self.path, self._dtype, count * self.width, offset=slot * self._row_bytes)
        return values.reshape(count, self.width)

    def write(self, slot: int, rows: NDArray[Any]) -> None:
        """Put consecutive rows from `slot` on."""
        with open_in_place(self.path) as file:
            file.seek(slot * self._row_bytes)
            file.write(rows.astype(self._dtype).tobytes())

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
