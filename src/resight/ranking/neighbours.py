"""Nearest neighbours without sorting whole rows."""

import numpy as np
from numpy.typing import NDArray

from resight.arrays import FloatArray, IntArray
from resight.ranking.distances import Space


def smallest(block: FloatArray, count: int) -> IntArray:
    """The columns of each row's `count` smallest values, ascending. Ties go to the earlier column.

    >>> smallest(np.array([[3.0, 1.0, 2.0, 1.0]]), 3)
    array([[1, 3, 2]])
    """
    height, width = block.shape
    count = min(count, width)
    fold = min(width // (8 * count), 64)
    if fold < 2:
        return np.argsort(block, axis=1, kind="stable")[:, :count]
    # The count-th smallest of some groups' minima bounds the answer, and little else lies under it.
    minima = block[:, : width - width % fold].reshape(height, fold, -1).min(axis=1)
    bound = np.partition(minima, count - 1, axis=1)[:, count - 1 : count]
    rows, columns = np.divmod(np.flatnonzero(block <= bound), width)
    order = np.lexsort((block[rows, columns], rows))
    starts = np.searchsorted(rows, np.arange(height))
    found: IntArray = columns[order[starts[:, None] + np.arange(count)]]
    return found


def nearest_to_each(space: Space, count: int) -> tuple[IntArray, NDArray[np.float32]]:
    """Each item's `count` nearest items, itself first, and its largest distance to any item."""
    items = np.arange(len(space))
    nearest = np.empty((len(space), min(count, len(space))), dtype=np.int32)
    largest = np.empty(len(space), dtype=np.float32)
    for rows, block in space.blocks(items, items):
        largest[rows] = block.max(axis=1)
        block[np.arange(len(rows)), rows] = -1
        nearest[rows] = smallest(block, count)
    return nearest, largest
