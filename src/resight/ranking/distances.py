"""The five distances of the MGAC paper, computed a block of rows at a time."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from resight.arrays import BoolArray, FloatArray, IntArray
from resight.errors import check_choice

METRICS = ("cosine", "euclidean", "sqeuclidean", "correlation", "mahalanobis")
COVARIANCE_SAMPLE = 8192
# Chosen on held-out people. With little shrinkage, whitening magnifies directions that hold only noise.
SHRINKAGE = 0.9
BLOCK_CELLS = 1 << 23
CHUNK_CELLS = 1 << 18


def fit_whitening(vectors: FloatArray, shrinkage: float = SHRINKAGE) -> FloatArray:
    """The matrix W for which Mahalanobis distance is the Euclidean distance between rows of `x @ W`.

    The covariance is shrunk towards a multiple of the identity, so it has an inverse however few the vectors.
    """
    width = vectors.shape[1]
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    covariance = centred.T @ centred / max(len(vectors) - 1, 1)
    variance = np.trace(covariance) / width or 1.0
    values, axes = np.linalg.eigh((1 - shrinkage) * covariance + shrinkage * variance * np.eye(width))
    return np.asarray(axes / np.sqrt(values))


def whitening_for(metric: str, count: int, rows: Callable[[IntArray], FloatArray]) -> FloatArray | None:
    """What `Space` needs for `metric`: for Mahalanobis a matrix fitted on an even sample, otherwise None.

    Args:
        count: How many vectors there are to sample from.
        rows: Fetches the vectors with the given row numbers.
    """
    if metric != "mahalanobis":
        return None
    return fit_whitening(rows(np.linspace(0, count - 1, min(count, COVARIANCE_SAMPLE), dtype=int)))


def unit(vectors: FloatArray) -> FloatArray:
    """Rows scaled to length one. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def chunks(count: int, width: int) -> Iterator[slice]:
    """Slices over `count` rows of `width` values, each small enough to stay in the processor's cache."""
    step = max(CHUNK_CELLS // width, 64)
    return (slice(start, start + step) for start in range(0, count, step))


class Space:
    """Vectors under one metric. Items are named by their row number.

    Every metric is `offset(a) + offset(b) - factor * a·b` on transformed vectors, perhaps under a root.
    The offsets ride in two extra columns, so a block of distances is a single matrix product.

    Args:
        vectors: Shape (N, D).
        whitening: From `fit_whitening`, for `mahalanobis`.
    """

    def __init__(self, vectors: FloatArray, metric: str = "cosine", whitening: FloatArray | None = None):
        check_choice("metric", metric, METRICS)
        if metric == "mahalanobis" and whitening is None:
            raise ValueError("mahalanobis needs a whitening matrix from fit_whitening")
        self.vectors, self.metric, self.whitening = vectors, metric, whitening
        self._angular = metric in ("cosine", "correlation")
        # Distances between points far from the origin drown in rounding. A median that is one of the
        # values moves them near it, and keeps whole numbers whole, so exact ties stay exact.
        sample = vectors[:: len(vectors) // 32 + 1]
        centre = vectors[0] if self._angular else np.sort(sample, axis=0)[(len(sample) - 1) // 2]
        self._points = np.ones((len(vectors), vectors.shape[1] + 2), dtype=np.float32)
        for rows in chunks(*vectors.shape):
            points = self._transform(vectors[rows].astype(np.float64), centre)
            self._points[rows, :-2] = points
            self._points[rows, -1] = 0.5 if self._angular else np.einsum("ij,ij->i", points, points)
        first: dict[int, int] = {}
        self._twin = np.array([first.setdefault(hash(p.tobytes()), i) for i, p in enumerate(self._points)])

    def __len__(self) -> int:
        return len(self._points)

    def has_twin(self) -> BoolArray:
        """Whether each item's vector is equal to another's."""
        return np.asarray(np.bincount(self._twin)[self._twin] > 1)

    def projections(self) -> Iterator[Space]:
        """The items on an eighth, a quarter and a half of their principal axes. Neighbours stay near."""
        points = self._points[:, :-2]
        sample = points[:: len(points) // COVARIANCE_SAMPLE + 1]
        axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))[1][:, ::-1].astype(np.float32)
        for share in (8, 4, 2):
            if width := len(axes) // share:
                yield Space(points @ np.ascontiguousarray(axes[:, :width]), "sqeuclidean")

    def _transform(self, vectors: FloatArray, centre: FloatArray) -> FloatArray:
        if self.metric == "correlation":
            return unit(vectors - vectors.mean(axis=1, keepdims=True))
        if self.metric == "cosine":
            return unit(vectors)
        if self.metric == "mahalanobis" and self.whitening is not None:
            return (vectors - centre) @ self.whitening
        return vectors - centre

    def _left(self, rows: IntArray) -> FloatArray:
        left = self._points[rows]
        left[:, :-2] *= -1 if self._angular else -2
        left[:, -2:] = left[:, :-3:-1]
        return left

    def _finish(self, products: FloatArray) -> FloatArray:
        # Rounding can take a distance just below zero. This is six times quicker than `np.maximum`.
        np.abs(products, out=products)
        return np.sqrt(products, out=products) if self.metric in ("euclidean", "mahalanobis") else products

    def blocks(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield some of `rows`, in order, and their distances to `columns`: a new float32 array each time.

        Equal vectors are at distance zero, and equally far from any other, whatever the rounding.
        """
        consecutive = (np.diff(columns) == 1).all()
        right = self._points[columns[0] : columns[-1] + 1] if consecutive else self._points[columns]
        twins, first, group = np.unique(self._twin[columns], return_index=True, return_inverse=True)
        copies = np.flatnonzero(first[group] != np.arange(len(columns)))
        column_of = np.full(len(self), -1)
        column_of[twins] = first
        step = min(max(BLOCK_CELLS // len(columns), 384), 1024)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            block = self._finish(self._left(some) @ right.T)
            equal = column_of[self._twin[some]]
            block[np.flatnonzero(equal >= 0), equal[equal >= 0]] = 0
            block[:, copies] = block[:, first[group[copies]]]
            yield some, block

    def tiles(self, rows: slice, runs: Iterable[slice]) -> Iterator[FloatArray]:
        """The distances from a run of items to each of `runs`. Rounding may part equal vectors here."""
        left = self._left(np.arange(*rows.indices(len(self))))
        return (self._finish(left @ self._points[run].T) for run in runs)

    def pairs(self, first: IntArray, second: IntArray) -> FloatArray:
        """The distance between `first[i]` and `second[i]`, for each i."""
        products = np.empty(len(first), dtype=np.float32)
        for some in chunks(len(first), self._points.shape[1]):
            products[some] = np.vecdot(self._left(first[some]), self._points[second[some]])
        products[self._twin[first] == self._twin[second]] = 0
        return self._finish(products)
