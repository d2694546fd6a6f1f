"""Find queries' nearest items in a store, exactly or through its index."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.ranking.distances import BLOCK_CELLS, Space, chunks, unit
from resight.ranking.neighbours import smallest
from resight.store import index
from resight.store.store import Store

SCANNED_AT_ONCE, MEASURED_AT_ONCE = 8192, 128
# A cosine from a product of matrices is this close to the same cosine worked out by itself.
ROUNDING = 1e-5


def nearest(
    store: Store,
    queries: FloatArray,
    count: int,
    slots: IntArray,
    metric: str = "cosine",
    whitening: FloatArray | None = None,
) -> list[IntArray]:
    """For each of `queries`, shape (Q, D), its `count` nearest among the ascending `slots`, nearest first.

    Call it within `store.reading()`.
    """
    queries = queries.astype(np.float32)
    if not len(slots):
        return [slots] * len(queries)
    if metric != "cosine":
        blocks = (_distances(store, slots, some, metric, whitening) for some in _batches(queries, slots))
        return [slots[columns] for block in blocks for columns in smallest(block, count)]
    found = []
    for query, shortlist in zip(queries, _shortlists(store, queries, count, slots), strict=True):
        found.append(shortlist[smallest(_measure(store, query, shortlist)[None], count)[0]])
    return found


def _shortlists(store: Store, queries: FloatArray, count: int, slots: IntArray) -> Iterator[IntArray]:
    """For each query, the slots that are worth measuring one by one."""
    if count >= len(slots):
        yield from [slots] * len(queries)
    elif len(slots) > index.EXACT_UP_TO and (codes := store.index):
        for query in queries:
            yield codes.shortlist(query, slots, count, partial(_measure, store, query))
    else:
        for some in _batches(queries, slots):
            block = _cosine_distances(store, slots, some)
            for row, last in zip(block, smallest(block, count)[:, -1], strict=True):
                yield slots[row <= row[last] + ROUNDING]


def _batches(queries: FloatArray, slots: IntArray) -> list[FloatArray]:
    """The queries, in groups whose distances to `slots` take little memory."""
    step = max(BLOCK_CELLS // len(slots), 16)
    return np.split(queries, range(step, len(queries), step))


def _measure(store: Store, query: FloatArray, slots: IntArray) -> FloatArray:
    """The cosine distances from one query. Each is worked out by itself, so equal vectors tie."""
    distances, direction = np.empty(len(slots), np.float32), unit(query)
    for first in range(0, len(slots), MEASURED_AT_ONCE):
        some = slice(first, first + MEASURED_AT_ONCE)
        vectors = store.vector_file.read(slots[some])
        distances[some] = 1 - np.vecdot(vectors, direction) / _lengths(vectors)
    return distances


def _cosine_distances(store: Store, slots: IntArray, queries: FloatArray) -> FloatArray:
    """From each query to each of `slots`, in one pass over the vectors."""
    matrix, directions = store.vector_file.matrix(int(slots[-1]) + 1), -unit(queries)
    distances = np.empty((len(queries), len(slots)), np.float32)
    for some in chunks(len(slots), matrix.shape[1]):
        vectors = _rows(matrix, slots[some])
        lengths = _lengths(vectors)
        distances[:, some] = 1 + directions @ vectors.T / lengths
    return distances


def _rows(matrix: FloatArray, slots: IntArray) -> FloatArray:
    """The rows at ascending `slots`, without a copy if they are consecutive."""
    return matrix[slots[0] : slots[-1] + 1] if slots[-1] - slots[0] == len(slots) - 1 else matrix[slots]


def _lengths(vectors: FloatArray) -> FloatArray:
    """The rows' lengths, with 1 for a zero row."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return np.where(lengths > 0, lengths, 1)


def _distances(
    store: Store, slots: IntArray, queries: FloatArray, metric: str, whitening: FloatArray | None
) -> FloatArray:
    """From each query to each of `slots`, under any metric."""
    distances = np.empty((len(queries), len(slots)), np.float32)
    for first in range(0, len(slots), SCANNED_AT_ONCE):
        some = slice(first, first + SCANNED_AT_ONCE)
        space = Space(np.vstack([queries, store.vectors(slots[some])]), metric, whitening)
        for rows, block in space.blocks(np.arange(len(queries)), np.arange(len(queries), len(space))):
            distances[rows, some] = block
    return distances
