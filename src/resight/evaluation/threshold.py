"""A distance under which a result counts as a match, for a chosen rate of false matches per search.

A search goes wrong when the nearest stranger comes under the threshold, so that distance is what is
modelled. Being a minimum, its lower tail follows Weibull's law, P(d) = 1 − exp(−(d / scale)^shape), and
a gallery N times larger multiplies the exponent by N.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.arrays import FloatArray
from resight.errors import ResightError
from resight.evaluation.protocol import Protocol
from resight.ranking.distances import Space

# The tail is as many pairs of people as there are people, and at least this many.
FEWEST_IN_TAIL = 10
# The shape is lowered by this many of its standard errors, so fewer people give a stricter threshold.
STANDARD_ERRORS = 2
# The law is laid through this quantile of the searches' distances.
ANCHOR = 0.3


@dataclass(frozen=True)
class Threshold:
    """`scale` and `shape` describe the distance to the nearest of `strangers` pictures."""

    false_match_rate: float
    scale: float
    shape: float
    strangers: int

    def at(self, pairs: int) -> float:
        """The threshold for a search of that many pairs. It is never looser than where it was fitted."""
        hazard = -math.log1p(-self.false_match_rate) * self.strangers / max(pairs, self.strangers)
        return float(self.scale * hazard ** (1 / self.shape))


class Nearest(NamedTuple):
    """
    Attributes:
        stranger: Each query's distance to the nearest of about `strangers` pictures of other people.
        match: Its distance to the nearest true match, for the queries that have one.
        people: For each pair of people, the distance between their nearest two pictures.
    """

    stranger: FloatArray
    match: FloatArray
    people: FloatArray
    strangers: int


def nearest_distances(space: Space, protocol: Protocol) -> Nearest:
    """For a protocol in which every picture is a query among the others."""
    identities, sizes = protocol.identities, np.bincount(protocol.identities)
    strangers, matches, people = [], [], np.full((len(sizes), len(sizes)), np.inf, np.float32)
    for item, distances, found in protocol.rows(space):
        if len(found):
            matches.append(distances[found].min())
        distances[found] = np.inf
        strangers.append(distances.min())
        np.minimum.at(people[identities[item]], identities, distances)
    others = round(len(identities) - float(sizes[identities].mean()))
    return Nearest(np.array(strangers), np.array(matches), people[np.triu_indices(len(sizes), 1)], others)


def fit_threshold(nearest: Nearest, false_match_rate: float) -> Threshold:
    """The shape comes from pairs of people, and the scale from the searches.

    All searches for one person tend to meet the same stranger. Their distances vary less than those of new
    people would, so a shape fitted to them is too steep and its threshold too loose.
    """
    people = math.isqrt(2 * len(nearest.people)) + 1
    count = min(max(people, FEWEST_IN_TAIL), len(nearest.people))
    # Pairs share their people, so the people are the independent draws, less one for each value fitted.
    shape = tail_shape(nearest.people, count) * math.exp(-STANDARD_ERRORS / math.sqrt(max(people - 2, 1)))
    scale = float(np.quantile(nearest.stranger, ANCHOR)) / (-math.log1p(-ANCHOR)) ** (1 / shape)
    return Threshold(false_match_rate, scale, shape, nearest.strangers)


def tail_shape(distances: FloatArray, count: int) -> float:
    """Maximum likelihood on the `count` smallest, with the others known only to be larger."""
    from scipy.optimize import brentq  # Slow to import, and a search needs only `Threshold`.

    tail = np.sort(distances.astype(float))[:count]
    if tail[0] <= 0 or tail[0] == tail[-1]:
        raise ResightError(
            "pictures of different people are at distance 0, or all at one distance. "
            "Look for a picture that is filed under two people, and add more people."
        )
    logs, censored = np.log(tail / tail[-1]), len(distances) - count

    def slope(shape: float) -> float:
        weights = np.exp(shape * logs)
        return float(1 / shape + logs.mean() - weights @ logs / (weights.sum() + censored))

    return float(brentq(slope, 1e-3, 1e9))
