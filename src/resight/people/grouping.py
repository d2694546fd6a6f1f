"""Group vectors into people, with no threshold for the user to choose."""

from dataclasses import dataclass

import numpy as np

from resight.arrays import FloatArray, IntArray, TextArray
from resight.people.linkage import Linkage
from resight.people.neighbours import ITEM_RANKS, Neighbourhoods
from resight.people.regulars import regular_scales
from resight.people.rules import Rules
from resight.ranking.distances import unit
from resight.ranking.scales import normalised, spread_rows

# The normalised distance up to which groups are joined, in stores of these sizes and beyond. A small store's
# neighbours are far off, which makes its normalised distances small.
STORE_SIZES, LIMITS = (8, 100), (0.4, 0.63)
# Where each person looks much the same everywhere, the limit falls to this multiple of the usual distance
# between two sightings, but no lower than `TIGHTEST`.
LEEWAY, TIGHTEST = 2.5, 0.33
# As a share of the distance between strangers. Copies of a picture would otherwise have a scale of zero.
SMALLEST_SCALE = 0.3
# Another pass follows if the last one left at most this share of the groups.
PROGRESS, MOST_PASSES = 0.9, 8
# From this many items on, vectors are projected on their main axes, which makes comparing them quicker.
PROJECT_FROM, AXES, AXES_SAMPLE = 20_000, 256, 8192
SAMPLE = 512


@dataclass(frozen=True, eq=False)
class Grouping:
    """The result of grouping, with what is needed to say how sure each part of it is.

    Attributes:
        limit: The normalised distance up to which groups were joined.
        close_pairs: Items, shape (P, 2), whose groups were neighbours in the last pass, nearest first.
    """

    points: FloatArray
    linkage: Linkage
    limit: float
    close_pairs: IntArray

    @property
    def groups(self) -> list[list[int]]:
        """The rows of each person."""
        return list(self.linkage.partition.members.values())


class Grouper:
    """The costly part of grouping a set of items, which serves for any rules.

    Args:
        points: Unit vectors, shape (N, D) with N > 0, best without their cameras' biases.
        cameras: Shape (N,).
        model_distance: How far apart the model usually puts two people. It matters in a store of very few
            people, whose own distances cannot tell.
    """

    def __init__(self, points: FloatArray, cameras: TextArray, model_distance: float):
        self._points = _projected(points) if len(points) >= PROJECT_FROM else points
        names, numbers = np.unique(cameras, return_inverse=True)
        self._cameras = np.where((cameras != "") & (np.count_nonzero(names != "") > 1), numbers, -1)
        sample = spread_rows(len(points), SAMPLE)
        spread = np.quantile(1 - self._points[sample] @ self._points[sample].T, 0.75)
        self._stranger_distance = max(float(spread), model_distance, 1e-3)
        regulars = regular_scales(self._points, self._stranger_distance)
        floors = np.maximum(regulars, SMALLEST_SCALE * self._stranger_distance)
        self._neighbourhoods = Neighbourhoods.of(self._points, ITEM_RANKS, self._stranger_distance, floors)
        by_size = np.interp(np.log(len(points)), np.log(STORE_SIZES), LIMITS)
        self._limit = float(min(by_size, max(LEEWAY * self._usual_distance(sample), TIGHTEST)))

    def _usual_distance(self, sample: IntArray) -> float:
        """The upper quartile of the distance to an item's nearest, in another camera if there is one."""
        scales = self._neighbourhoods.scales
        views = np.where(self._cameras >= 0, self._cameras, -1 - np.arange(len(scales)))
        distances = normalised(1 - self._points[sample] @ self._points.T, scales[sample, None], scales)
        distances[views[sample, None] == views] = np.inf
        return float(np.quantile(distances.min(axis=1), 0.75, method="lower"))

    def group(self, rules: Rules) -> Grouping:
        """Join items, and then the resulting groups, in passes.

        Many sightings of one person crowd each other's neighbourhoods and make the scales too small. Each
        later pass counts a group as one neighbour, so the result depends little on how often people are seen.
        """
        linkage = Linkage(self._points, self._neighbourhoods.scales, self._cameras, rules)
        items, neighbourhoods = list(range(len(self._points))), self._neighbourhoods
        linkage.join_within(self._limit, items, neighbourhoods)
        for _ in range(MOST_PASSES - 1):
            if len(linkage.partition.members) > PROGRESS * len(items):
                break
            items, neighbourhoods = linkage.rescale(self._stranger_distance)
            linkage.join_within(self._limit, items, neighbourhoods)
        first, second, _ = neighbourhoods.pairs_within(np.inf)
        return Grouping(self._points, linkage, self._limit, np.take(items, np.column_stack([first, second])))


def _projected(points: FloatArray) -> FloatArray:
    if points.shape[1] <= AXES:
        return points
    sample = points[spread_rows(len(points), AXES_SAMPLE)]
    _, axes = np.linalg.eigh(sample.T @ sample)
    return unit(points @ axes[:, -AXES:])
