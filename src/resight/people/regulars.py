"""Find the regulars: people seen so often that an item's nearest neighbours are all the same person.

Their scales would measure the spread of one person instead of the distance to strangers, and they would never
be joined. They show in an even sample of the store, as large clusters that stand well apart from the rest.
"""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from resight.arrays import FloatArray
from resight.ranking.scales import spread_rows

SAMPLE = 2000
# A regular has at least this many items in the store, and in the sample.
FEWEST_STORED, FEWEST_SAMPLED = 20, 8
# The distance within a regular's cluster is at most this share of that to the next large cluster.
TIGHTNESS = 0.62
# An item belongs to a cluster up to this multiple of the distance within it.
REACH = 1.25


def regular_scales(points: FloatArray, stranger_distance: float) -> FloatArray:
    """For each item of a regular, the distance to other people; for any other item, zero. Shape (N,)."""
    scales = np.zeros(len(points), np.float32)
    if len(points) < FEWEST_STORED:
        return scales
    sample = points[spread_rows(len(points), SAMPLE)]
    distances = np.maximum(1 - sample @ sample.T, 0)
    fewest = max(FEWEST_STORED * len(sample) / len(points), FEWEST_SAMPLED)
    for members, apart in _large_clusters(distances, fewest, stranger_distance):
        within = np.median(distances[np.ix_(members, members)])
        if within <= TIGHTNESS * apart:
            belongs = 1 - points @ sample[members].mean(axis=0) <= REACH * within
            scales[belongs & (scales == 0)] = min(apart, stranger_distance)
    return scales


def _large_clusters(
    distances: FloatArray, fewest: float, stranger_distance: float
) -> list[tuple[list[int], float]]:
    """The clusters of average linkage, tightest first, at the moment when each meets another large one."""
    clusters = [[row] for row in range(len(distances))]
    found = []
    for first, second, distance, _ in linkage(squareform(distances, checks=False), "average"):
        sides = clusters[int(first)], clusters[int(second)]
        if min(map(len, sides)) >= fewest:
            found += [(side, float(distance)) for side in sides]
        clusters.append(sides[0] + sides[1])
    return found or [(clusters[-1], stranger_distance)]
