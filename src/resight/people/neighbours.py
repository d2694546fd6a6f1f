"""Groups of items as points, each with its nearest other groups and its neighbourhood scale."""

from dataclasses import dataclass

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.progress import progress_bar
from resight.ranking.neighbours import smallest
from resight.ranking.scales import normalised

# The neighbours that give a scale, by rank. The nearest few are left out, since they may be the same person.
ITEM_RANKS, GROUP_RANKS = range(6, 60), range(1, 10)
# How many neighbours are kept as candidates for joining.
KEPT = 20
BLOCK_CELLS = 1 << 24
# A search among fewer points than this ends too soon to need a progress bar.
SLOW_FROM = 20_000


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """The nearest neighbours of N points.

    Attributes:
        nearest: Each point's neighbours, nearest first, shape (N, K).
        distances: The cosine distances to them, shape (N, K).
        scales: Shape (N,).
    """

    nearest: IntArray
    distances: FloatArray
    scales: FloatArray

    @classmethod
    def of(
        cls, points: FloatArray, ranks: range, stranger_distance: float, floors: FloatArray
    ) -> Neighbourhoods:
        """Search exactly.

        Args:
            points: Means of unit vectors, shape (N, D). One minus the product of two is then the mean cosine
                distance between their members.
            ranks: Which neighbours give the scale, counted from zero.
            stranger_distance: Typical for two different people. It stands in for the neighbours that a small
                store lacks.
            floors: The smallest that each scale may be, shape (N,).
        """
        nearest, distances = _nearest(points, min(ranks.stop, len(points) - 1))
        missing = ranks.stop - nearest.shape[1]
        padded = np.pad(distances, [(0, 0), (0, missing)], constant_values=stranger_distance)
        scales = np.maximum(padded[:, ranks.start :].mean(axis=1), floors)
        return cls(nearest[:, :KEPT].copy(), distances[:, :KEPT].copy(), scales)

    def pairs_within(self, limit: float) -> tuple[IntArray, IntArray, FloatArray]:
        """The neighbouring pairs whose normalised distance is at most `limit`, nearest first, each once."""
        distances = normalised(self.distances, self.scales[:, None], self.scales[self.nearest])
        rows, places = np.nonzero(distances <= limit)
        first, second = np.sort([rows, self.nearest[rows, places]], axis=0)
        _, once = np.unique(first * len(self.scales) + second, return_index=True)
        found = distances[rows, places]
        once = once[np.argsort(found[once], kind="stable")]
        return first[once], second[once], found[once]


def _nearest(points: FloatArray, count: int) -> tuple[IntArray, FloatArray]:
    nearest = np.empty((len(points), count), np.int64)
    distances = np.empty((len(points), count), np.float32)
    if not count:
        return nearest, distances
    # An extra column adds 1, so a block of distances is one product. Its slight slope breaks the ties
    # between copies of a picture, which would otherwise all have to be sorted.
    right = np.column_stack([points, np.linspace(1, 1.0001, len(points), dtype=np.float32)])
    step = max(BLOCK_CELLS // len(points), 256)
    with progress_bar("Comparing", len(points), shown=len(points) >= SLOW_FROM) as show:
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            block = np.pad(-points[rows], [(0, 0), (0, 1)], constant_values=1) @ right.T
            np.fill_diagonal(block[:, rows], np.inf)
            nearest[rows] = smallest(block, count)
            distances[rows] = np.take_along_axis(block, nearest[rows], axis=1)
            show(start, "")
    return nearest, np.maximum(distances, 0)
