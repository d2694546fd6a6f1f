"""Nearest neighbours without sorting whole rows."""

import numpy as np
from numpy.typing import NDArray

from resight.arrays import BoolArray, FloatArray, IntArray
from resight.ranking.distances import Space
from resight.ranking.scales import spread_rows

# The side of a square of distances that stays in the processor's cache.
TILE = 1536
# The search is exact for this many items, which covers Market-1501 and MSMT17.
MOST_EXACT = 100_000
# Past that, a shortlist of this many more comes from a projection, if it has this recall for the trial items.
SPARE, RECALL, TRIAL_ITEMS = 27, 0.995, 512


def smallest(block: FloatArray | IntArray, count: int) -> IntArray:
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
    """Each item's `count` nearest items, itself first, and its largest distance to any item.

    Both are approximate for more than `MOST_EXACT` items, unless no projection keeps their neighbours.
    """
    if len(space) <= MOST_EXACT:
        return _nearest_exactly(space, count)
    trial = spread_rows(len(space), TRIAL_ITEMS)
    wanted, outliers = _extremes(space, trial, count)
    for projection in space.projections():
        shortlists, _ = _extremes(projection, trial, count + SPARE)
        if recall(wanted, shortlists) >= RECALL:
            shortlists, _ = _nearest_exactly(projection, count + SPARE)
            # A few thousand outliers are the furthest from most items, and nearly so from the rest.
            blocks = space.blocks(np.arange(len(space)), np.unique(outliers))
            largest = np.concatenate([block.max(axis=1) for _, block in blocks], dtype=np.float32)
            return _nearest_among(space, shortlists, count), largest
    return _nearest_exactly(space, count)


def recall(wanted: IntArray, found: IntArray) -> float:
    """The share of the items in `wanted` that are in the same row of `found`.

    >>> recall(np.array([[1, 2], [3, 4]]), np.array([[2, 1, 3], [1, 2, 3]]))
    0.75
    """
    return float((wanted[:, :, None] == found[:, None]).any(axis=2).mean())


def _extremes(space: Space, rows: IntArray, count: int) -> tuple[IntArray, IntArray]:
    """For each of `rows`, the `count` nearest items and the `count` furthest."""
    nearest, furthest = [], []
    for _, block in space.blocks(rows, np.arange(len(space))):
        nearest.append(smallest(block, count))
        furthest.append(smallest(np.negative(block, out=block), count))
    return np.vstack(nearest), np.vstack(furthest)


def _nearest_among(space: Space, shortlists: IntArray, count: int) -> IntArray:
    """The `count` nearest of each item's shortlist, which starts with the item itself."""
    items, others = shortlists[:, :1], np.sort(shortlists[:, 1:], axis=1)
    distances = space.pairs(items.repeat(others.shape[1]), others.ravel()).reshape(others.shape)
    order = np.argsort(distances, axis=1, kind="stable")[:, : count - 1]
    return np.hstack([items, np.take_along_axis(others, order, axis=1)])


def _nearest_exactly(space: Space, count: int) -> tuple[IntArray, NDArray[np.float32]]:
    items = left = np.arange(len(space))
    nearest = np.empty((len(space), min(count, len(space))), dtype=np.int32)
    largest = np.empty(len(space), dtype=np.float32)
    has_twin = space.has_twin()
    if len(space) > TILE and has_twin.mean() < 0.5:
        nearest[:], largest[:] = _nearest_by_tiles(space, nearest.shape[1])
        # Only whole rows keep equal vectors in their order.
        left = np.flatnonzero(has_twin[nearest].any(axis=1))
    for rows, block in space.blocks(left, items):
        largest[rows] = block.max(axis=1)
        block[np.arange(len(rows)), rows] = -1
        nearest[rows] = smallest(block, count)
    return nearest, largest


def _nearest_by_tiles(space: Space, count: int) -> tuple[IntArray, NDArray[np.float32]]:
    """The same for half the work, since a tile of distances serves its rows and its columns alike."""
    runs = [slice(start, start + TILE) for start in range(0, len(space), TILE)]
    found, largest = _NearestSoFar(len(space), count), np.empty(len(space), np.float32)
    # The tiles on the diagonal come first, so that few cells of the others get under the items' bounds.
    for run in runs:
        (tile,) = space.tiles(run, [run])
        largest[run] = tile.max(axis=1)
        np.fill_diagonal(tile, -1)
        columns: IntArray = smallest(tile, count).ravel()
        rows: IntArray = np.repeat(np.arange(len(tile)), min(count, len(tile)))
        found.offer(run, rows, run.start + columns, tile[rows, columns])
    for number, down in enumerate(runs, start=1):
        for across, tile in zip(runs[number:], space.tiles(down, runs[number:]), strict=True):
            largest[down] = np.maximum(largest[down], tile.max(axis=1))
            largest[across] = np.maximum(largest[across], tile.max(axis=0))
            rows, columns = _cells(tile <= found.bounds(down)[:, None])
            found.offer(down, rows, across.start + columns, tile[rows, columns])
            rows, columns = _cells(tile <= found.bounds(across))
            found.offer(across, columns, down.start + rows, tile[rows, columns])
    return found.items, largest


def _cells(chosen: BoolArray) -> tuple[IntArray, IntArray]:
    """`np.nonzero` of a matrix, several times quicker."""
    return np.divmod(np.flatnonzero(chosen), chosen.shape[1])


class _NearestSoFar:
    """Each item's nearest neighbours among those that were offered, in order. Ties go to the earlier item.

    A neighbour is held as one integer, with its distance's bits above its number, so that a plain sort
    orders them. The bits of floats from 0 up are in the floats' order, and those of -1 come first.
    """

    NOBODY = int(np.float32(np.inf).view(np.int32)) << 32

    def __init__(self, items: int, count: int):
        self._keys = np.full((items, count), self.NOBODY, np.int64)

    @property
    def items(self) -> IntArray:
        return self._keys & 0xFFFFFFFF

    def bounds(self, run: slice) -> FloatArray:
        """For each of these items, the distance that a further neighbour must not exceed."""
        return (self._keys[run, -1] >> 32).astype(np.int32).view(np.float32)

    def offer(self, run: slice, owners: IntArray, neighbours: IntArray, distances: FloatArray) -> None:
        """Offer each of `neighbours` to its owner, which is counted from the start of `run`."""
        if not len(owners):
            return
        order, count = np.argsort(owners.astype(np.int16), kind="stable"), self._keys.shape[1]
        offered, starts, sizes = np.unique(owners[order], return_index=True, return_counts=True)
        merged = np.full((len(offered), count + sizes.max()), self.NOBODY, np.int64)
        merged[:, :count] = self._keys[run.start + offered]
        rows = np.repeat(np.arange(len(offered)), sizes)
        keys = distances.view(np.int32).astype(np.int64) << 32 | neighbours
        merged[rows, count + np.arange(len(rows)) - starts[rows]] = keys[order]
        merged.sort(axis=1)
        self._keys[run.start + offered] = merged[:, :count]
