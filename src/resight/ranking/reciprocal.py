"""k-reciprocal re-ranking (Zhong et al., 2017) on sparse matrices. Nothing here is N×N."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from resight.arrays import FloatArray, IntArray
from resight.ranking.distances import CHUNK_CELLS, Space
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
        self._weights = (_rows_to_one(similar) @ _rows_to_one(weights)).astype(np.float32)

    def blocks(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        adjustments = self.adjustments(rows, columns)
        for some, block in self._space.blocks(rows, columns):
            for distances, (factor, offsets) in zip(block, adjustments, strict=False):
                distances *= factor
                distances += offsets
            yield some, block

    def adjustments(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[float, FloatArray]]:
        """For each of `rows`, λ over its scale, and (1 − λ) times its Jaccard distances to `columns`."""
        inverted, step = self._weights[columns].T.tocsr(), CHUNK_CELLS // len(columns) + 4
        for start in range(0, len(rows), step):
            items = rows[start : start + step]
            factors = (self._blend / self._scale[items]).tolist()
            for factor, shared in zip(factors, self._shared_weights(items, inverted), strict=True):
                # The Jaccard distance is 1 − shared / (2 − shared), which rounding may take just below 0.
                yield factor, (1 - self._blend) * np.abs(2 - 2 / (2 - shared))

    def _shared_weights(self, items: IntArray, inverted: csr_array) -> FloatArray:
        """Σ_j min(V[i, j], V[g, j]) for each item i and every g, visiting only the entries that both have."""
        own = self._weights[items]
        others = inverted[own.indices]
        smaller = np.minimum(others.data, np.repeat(own.data, np.diff(others.indptr)))
        # Making it dense adds up an item's entries for each g.
        entries = csr_array(
            (smaller, others.indices, others.indptr[own.indptr]), (len(items), others.shape[1])
        )
        return np.asarray(entries.toarray())


def _rows_to_one(matrix: csr_array) -> csr_array:
    totals = np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return csr_array((matrix.data / totals, matrix.indices, matrix.indptr), shape=matrix.shape)


def k_reciprocal(space: Space, k1: int = 20, k2: int = 6, blend: float = 0.3) -> JaccardRanking:
    """Re-rank over all of `space`. Its distance is taken as it is, not squared first."""
    nearest, largest = nearest_to_each(space, max(k1 + 1, k2))
    whole, half = (reciprocal(adjacency(nearest[:, : k + 1])) for k in (k1, round(k1 / 2)))
    return JaccardRanking(space, expanded(whole, half), adjacency(nearest[:, :k2]), largest, blend)
