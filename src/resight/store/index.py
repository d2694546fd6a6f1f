"""The index of a large store: a short sketch of each vector, which is quick to scan.

A sketch is the vector's direction along the store's principal axes. A search scans the first half of every
sketch, completes the best few thousand, and measures the best few hundred of those in full. Sketches lie in
the same slots as their vectors, so adding or erasing an item touches only its own rows.
"""

import math
from pathlib import Path
from secrets import randbits

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.formats.atomic import atomic_path
from resight.progress import log
from resight.ranking.distances import unit
from resight.ranking.neighbours import smallest
from resight.store.catalog import State
from resight.store.vectors import RowFile

EXACT_UP_TO = 50_000
SAMPLE = 8192
# Enough axes are kept to hold this share of the variance, within these bounds.
VARIANCE_KEPT, FEWEST_AXES, MOST_AXES = 0.55, 64, 256
# At least this many items go on from the scan of the sketches' first halves to their second halves.
FEWEST_TAILS = 3000
BUILT_AT_ONCE = 16_384


class Index:
    """The files of one index, which are named `index-N`.

    The `.npy` file holds the mean and then the axes. The first half of each sketch, along the stronger axes,
    is in the `.head` file, and the second half in the `.tail` file.
    """

    def __init__(self, folder: Path, number: int):
        projection = np.load(folder / f"index-{number}.npy")
        self._mean, self._axes = projection[0], projection[1:]
        widths = {"head": (len(self._axes) + 1) // 2, "tail": len(self._axes) // 2}
        self.files = [RowFile(folder / f"index-{number}.{half}", width) for half, width in widths.items()]

    def _sketch(self, vectors: FloatArray) -> list[FloatArray]:
        """The heads and the tails of the sketches of vectors (N, D). A whole sketch has unit length."""
        sketches = unit((unit(vectors.astype(np.float32)) - self._mean) @ self._axes.T)
        return np.array_split(sketches, 2, axis=1)

    def write(self, slot: int, vectors: FloatArray) -> None:
        """Store the sketches of the vectors that lie in consecutive slots from `slot` on."""
        for file, half in zip(self.files, self._sketch(vectors), strict=True):
            file.write(slot, half)

    def shortlist(self, query: FloatArray, slots: IntArray, count: int) -> IntArray:
        """The `count` of the ascending `slots` whose sketches are most like the query's, still ascending."""
        heads, tails = (file.matrix(int(slots[-1]) + 1) for file in self.files)
        (head,), (tail,) = self._sketch(query[None])
        unlikeness = heads @ -head
        if len(slots) < len(heads):
            unlikeness = unlikeness[slots]
        kept = smallest(unlikeness[None], max(FEWEST_TAILS, 2 * count)).ravel()
        slots, unlikeness = slots[kept], unlikeness[kept] - tails[slots[kept]] @ tail
        return np.sort(slots[smallest(unlikeness[None], count).ravel()])


def build_index(folder: Path, state: State, vectors: RowFile) -> None:
    """Learn axes from an even sample of the vectors, sketch them all, and note the new index in `state`."""
    log.info("Building an index of %s items.", f"{state.slots:,}")
    spread = np.linspace(0, state.slots - 1, min(state.slots, SAMPLE), dtype=int)
    sample = unit(np.vstack([vectors.read(some) for some in np.array_split(spread, 8)]))
    mean = sample.mean(axis=0)
    sample -= mean
    variances, axes = np.linalg.eigh(sample.T @ sample)
    needed = np.searchsorted(np.cumsum(variances[::-1]), VARIANCE_KEPT * variances.sum()) + 1
    kept = np.clip(16 * math.ceil(needed / 16), FEWEST_AXES, MOST_AXES)
    state.index, state.index_trained_on, state.index_changes = randbits(31) + 1, state.slots, 0
    with atomic_path(folder / f"index-{state.index}.npy") as scratch, scratch.open("wb") as file:
        np.save(file, np.vstack([mean, axes.T[::-1][:kept]]))
    index = Index(folder, state.index)
    for first in range(0, state.slots, BUILT_AT_ONCE):
        some = vectors.run(first, min(BUILT_AT_ONCE, state.slots - first))
        index.write(first, some)


def index_is_due(state: State) -> bool:
    """Whether a store has grown past exact search, or has changed too much since its axes were learned."""
    return state.slots > EXACT_UP_TO and (not state.index or state.index_changes > state.index_trained_on)
