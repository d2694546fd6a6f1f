"""k-reciprocal re-ranking (Zhong et al., 2017) on sparse matrices. Nothing here is N×N."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from resight.arrays import FloatArray, IntArray
from resight.ranking.distances import Space
from resight.ranking.neighbours import nearest_to_each


def adjacency(nearest: IntArray) -> csr_array:
    """A square matrix with a one from each item to each of its listed neighbours. -1 stands for none."""
    listed = nearest >= 0
    starts = np.cumsum([0, *listed.sum(axis=1)], dtype=np.int32)
    ones = np.ones(starts[-1], np.float32)
    return csr_array((ones, nearest[listed].astype(np.int32), starts), shape=(len(nearest), len(nearest)))


def reciprocal(neighbours: csr_array) -> csr_array:
    """R(i): those of i's neighbours that have i among theirs."""
    return neighbours.multiply(neighbours.T).tocsr()


def expanded(whole: csr_array, half: csr_array) -> csr_array:
    """R*(i): R(i), joined by the half-size set of each member that lies more than two thirds inside it."""
    overlap = (whole @ half.T).multiply(whole).tocsr()
    overlap.data = (3 * overlap.data > 2 * np.diff(half.indptr)[overlap.indices]).astype(np.float32)
    overlap.eliminate_zeros()
    return (whole + overlap @ half).tocsr()


class JaccardRanking:
    """Distances that blend the Jaccard distance between neighbour sets with the original one.

    Args:
        sets: Row i's pattern is the set that describes item i.
        similar: Row i's pattern is the items whose descriptions are averaged into i's.
        largest: Each item's largest distance, which scales its row to 0–1.
        blend: λ, the share of the original distance.
    """

    def __init__(self, space: Space, sets: csr_array, similar: csr_array, largest: FloatArray, blend: float):
        self._space, self._blend = space, blend
        self._scale = np.where(largest > 0, largest, 1)
        rows, columns = sets.tocoo().coords
        closeness = np.exp(-space.pairs(rows, columns) / self._scale[rows])
        weights = csr_array((closeness, sets.indices, sets.indptr), shape=sets.shape)
        self._weights = _rows_to_one(similar) @ _rows_to_one(weights)

    def blocks(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        inverted = self._weights[columns].T.tocsr()
        for some, block in self._space.blocks(rows, columns):
            block *= (self._blend / self._scale[some])[:, None]
            block += 1 - self._blend
            for row, item in zip(block, some, strict=True):
                shared = self._shared_weight(item, inverted)
                touched = np.flatnonzero(shared > 0)
                row[touched] -= (1 - self._blend) * shared[touched] / (2 - shared[touched])
            yield some, np.maximum(block, 0, out=block)

    def _shared_weight(self, item: int, inverted: csr_array) -> FloatArray:
        """Σ_j min(V[item, j], V[g, j]) for every g, visiting only the entries that both have."""
        own = slice(*self._weights.indptr[item : item + 2])
        members = self._weights.indices[own]
        starts = inverted.indptr[members]
        lengths = inverted.indptr[members + 1] - starts
        entries = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        smaller = np.minimum(inverted.data[entries], np.repeat(self._weights.data[own], lengths))
        return np.bincount(inverted.indices[entries], smaller, inverted.shape[1]).astype(float, copy=False)


def _rows_to_one(matrix: csr_array) -> csr_array:
    totals = np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return csr_array((matrix.data / totals, matrix.indices, matrix.indptr), shape=matrix.shape)


def k_reciprocal(space: Space, k1: int = 20, k2: int = 6, blend: float = 0.3) -> JaccardRanking:
    """Re-rank over all of `space`. Its distance is taken as it is, not squared first."""
    nearest, largest = nearest_to_each(space, max(k1 + 1, k2))
    whole, half = (reciprocal(adjacency(nearest[:, : k + 1])) for k in (k1, round(k1 / 2)))
    return JaccardRanking(space, expanded(whole, half), adjacency(nearest[:, :k2]), largest, blend)
