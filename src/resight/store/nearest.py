"""Find a query's nearest items in a store, exactly or through its index."""

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.ranking.distances import Space, chunks, unit
from resight.ranking.neighbours import smallest
from resight.store import index
from resight.store.selection import EVERYTHING, Selection
from resight.store.store import Store

# The index chooses this many items to be measured in full, or three for each one asked for if that is more.
FEWEST_MEASURED = 200
SCANNED_AT_ONCE = 8192


def nearest(
    store: Store,
    query: FloatArray,
    count: int,
    where: Selection = EVERYTHING,
    metric: str = "cosine",
    whitening: FloatArray | None = None,
) -> IntArray:
    """The slots of the `count` items nearest to the vector `query`. Call it within `store.reading()`."""
    slots = store.slots(where)
    if len(slots) <= count:
        return slots
    query = query.astype(np.float32)
    if metric != "cosine":
        distances = _distances(store, slots, query, metric, whitening)
    elif len(slots) > index.EXACT_UP_TO and store.index:
        slots = store.index.shortlist(query, slots, max(3 * count, FEWEST_MEASURED))
        distances = _cosine_distances(store.vectors(slots), query)
    else:
        matrix = store.vector_file.matrix(int(slots[-1]) + 1)
        blocks = (_rows(matrix, slots[some]) for some in chunks(len(slots), len(query)))
        distances = np.concatenate([_cosine_distances(block, query) for block in blocks])
    return slots[smallest(distances[None], count).ravel()]


def _rows(matrix: FloatArray, slots: IntArray) -> FloatArray:
    """The rows at ascending `slots`, without a copy if they are consecutive."""
    return matrix[slots[0] : slots[-1] + 1] if slots[-1] - slots[0] == len(slots) - 1 else matrix[slots]


def _cosine_distances(vectors: FloatArray, query: FloatArray) -> FloatArray:
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return np.asarray(1 - np.vecdot(vectors, unit(query)) / np.where(lengths > 0, lengths, 1))


def _distances(
    store: Store, slots: IntArray, query: FloatArray, metric: str, whitening: FloatArray | None
) -> FloatArray:
    """From the query to each of `slots`, under any metric."""
    distances = []
    for first in range(0, len(slots), SCANNED_AT_ONCE):
        vectors = store.vectors(slots[first : first + SCANNED_AT_ONCE])
        space = Space(np.vstack([query, vectors]), metric, whitening)
        _, block = next(space.blocks(np.array([0]), np.arange(1, len(space))))
        distances.append(block[0])
    return np.concatenate(distances)
