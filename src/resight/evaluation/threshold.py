"""A distance under which a result counts as a match, for a chosen rate of false matches per search.

A search goes wrong when the nearest stranger comes under the threshold, so that distance is what is
modelled. Being a minimum, its lower tail follows Weibull's law, P(d) = 1 − exp(−(d / scale)^shape), and
a gallery N times larger multiplies the exponent by N.
"""

import math
from dataclasses import dataclass

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.errors import ResightError
from resight.evaluation.protocol import Protocol
from resight.ranking.distances import Space

TAIL_SHARE, FEWEST_IN_TAIL = 0.3, 12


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


def fit_threshold(nearest_strangers: FloatArray, strangers: int, false_match_rate: float) -> Threshold:
    """Maximum likelihood on the smallest distances, with the others known only to be larger."""
    from scipy.optimize import brentq  # Slow to import, and a search needs only `Threshold`.

    distances = np.sort(nearest_strangers.astype(float))
    tail = distances[: max(round(TAIL_SHARE * len(distances)), FEWEST_IN_TAIL)]
    if tail[0] <= 0 or tail[0] == tail[-1]:
        raise ResightError(
            "pictures of different people are at distance 0, or all at one distance. "
            "Look for a picture that is filed under two people, and add more people."
        )
    logs, censored = np.log(tail / tail[-1]), len(distances) - len(tail)

    def total(shape: float) -> float:
        return float(np.exp(shape * logs).sum() + censored)

    shape = brentq(lambda k: 1 / k + logs.mean() - (np.exp(k * logs) @ logs) / total(k), 1e-3, 1e9)
    scale = tail[-1] * (total(shape) / len(tail)) ** (1 / shape)
    return Threshold(false_match_rate, float(scale), float(shape), strangers)


def nearest_distances(space: Space, protocol: Protocol) -> tuple[FloatArray, FloatArray]:
    """Each query's distance to the nearest stranger; and to the nearest true match, where it has one."""
    strangers, matches = [], []
    for _, distances, found in protocol.rows(space):
        if len(found):
            matches.append(distances[found].min())
        distances[found] = np.inf
        strangers.append(distances.min())
    return np.array(strangers), np.array(matches)


def strangers_per_query(identities: IntArray) -> int:
    return round(len(identities) - float(np.bincount(identities)[identities].mean()))
