"""A calibration's two thresholds: under one a result is a match, and past the other the person is absent.

A search matches falsely when the nearest stranger comes under the first. Small distances between strangers
follow Weibull's law, P(d) = 1 − exp(−(d / scale)^shape), and a gallery N times larger multiplies the exponent
by N. A search misses when the nearest true picture lies past the second, a quantile of such distances.

Both are set with a margin for the number of labelled people, since all of one person's searches tend to go
right or wrong together.
"""

import math
from dataclasses import dataclass

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.errors import ResightError

# The margins are for this confidence, which is that many standard errors.
CONFIDENCE, STANDARD_ERRORS = 0.9, 1.28
# A few people can all happen to look unlike each other, so their shape gets this wider margin.
STANDARD_ERRORS_OF_FEW = 3
# Counts of the most alike pairs of people. A rate is read off the labelled searches if it lets the fewest
# pass. Otherwise the law is extended from the distance of the anchor's pair. Its shape takes more pairs.
FEWEST_PAIRS, ANCHOR_PAIRS, SHAPE_PAIRS = 2, 8, 20
# A picture's vectors from two devices lie within this cosine distance, which an int8 model needs.
SAME_PICTURE = 0.01
# A weak model puts strangers that near too. A copy is also within this share of their median distance.
COPY_SHARE = 0.05


@dataclass(frozen=True)
class Threshold:
    """The distance under which a result is a match, as a function of the size of the search.

    Attributes:
        scale, shape: Of the distance to the nearest of `strangers` pictures.
        redundancy: How many of a stranger's pictures come near when one does, among the labelled people.
    """

    false_match_rate: float
    scale: float
    shape: float
    strangers: int
    redundancy: float = 1.0

    def at(self, pictures: int, seldom: float = 0.0, share: float = 1.0) -> float:
        """The threshold for one query picture. It is never looser than where it was fitted.

        Args:
            pictures: How many are searched.
            seldom: The share of them that are their person's only one. They are more different strangers than
                as many labelled pictures were.
            share: How much of the false-match rate this query picture may use.
        """
        strangers = pictures * (1 + seldom * (self.redundancy - 1))
        hazard = -math.log1p(-self.false_match_rate) * share * self.strangers / max(strangers, self.strangers)
        return float(self.scale * hazard ** (1 / self.shape))


@dataclass(frozen=True, eq=False)
class Strangers:
    """The distances from Q labelled queries to each of P labelled people.

    Attributes:
        nearest: To the person's nearest picture, and infinite for the query's own person. Shape (Q, P).
        askers: Each query's person, shape (Q,).
        closest: Each query's smallest distances to single pictures of other people, shape (Q, K).
        pictures: About how many pictures of other people each query was compared with.
    """

    nearest: FloatArray
    askers: IntArray
    closest: FloatArray
    pictures: int


def fit_threshold(strangers: Strangers, false_match_rate: float, steepest: float = math.inf) -> Threshold:
    """Lay Weibull's law through the distance at which the rate is known to hold, or else one near it.

    Args:
        steepest: An upper limit on the shape.
    """
    people = strangers.nearest.shape[1]
    pairs = np.full((people, people), np.inf, np.float32)
    np.minimum.at(pairs, strangers.askers, strangers.nearest)
    ordered = np.sort(np.minimum(pairs, pairs.T)[np.triu_indices(people, 1)])
    usable = ordered[: len(ordered) // 2 + 1]
    copies = max(min(SAME_PICTURE, COPY_SHARE * float(usable[-1])), 1e-6)
    if usable[0] <= copies or usable[0] == usable[min(SHAPE_PAIRS, len(usable) - 1)]:
        raise ResightError(
            "pictures of different people are as near as copies, or all at one distance. "
            "Look for a picture that is filed under two people, and add more people."
        )
    anchor = _anchor(strangers, usable, false_match_rate)
    limit, hazard = float(usable[anchor]), _hazard(strangers, usable[anchor])
    shape = min(_tail_shape(usable[: max(anchor, SHAPE_PAIRS) + 1], people), steepest)
    redundancy = np.count_nonzero(strangers.closest <= limit) / np.count_nonzero(strangers.nearest <= limit)
    scale = limit / hazard ** (1 / shape)
    return Threshold(false_match_rate, scale, shape, strangers.pictures, max(float(redundancy), 1.0))


def _anchor(strangers: Strangers, pair_distances: FloatArray, false_match_rate: float) -> int:
    """The position of the largest of the ascending `pair_distances` at which the rate is known to hold."""
    anchor, position = min(ANCHOR_PAIRS, len(pair_distances) - 1), FEWEST_PAIRS
    while position < len(pair_distances):
        if _hazard(strangers, pair_distances[position]) > -math.log1p(-false_match_rate):
            break
        anchor, position = position, position + 1 + position // 20
    return anchor


def _hazard(strangers: Strangers, limit: float) -> float:
    """An upper bound on the mean number of strangers that a search finds within `limit`.

    The independent events are pairs of people who look alike, and each spoils some number of searches.
    """
    queries, others = np.nonzero(strangers.nearest <= limit)
    pairs = np.sort([strangers.askers[queries], others], axis=0)
    spoiled = np.unique(pairs, axis=1, return_counts=True)[1]
    relative_error = np.linalg.norm(spoiled) / spoiled.sum()
    return float(spoiled.sum() / len(strangers.askers) * math.exp(STANDARD_ERRORS * relative_error))


def _tail_shape(smallest: FloatArray, people: int) -> float:
    """A lower bound on the shape, by Hill's estimator on the `smallest` distances, in ascending order."""
    estimate = 1 / float(np.log(smallest[-1] / smallest[:-1]).mean())
    margin = max(
        STANDARD_ERRORS / math.sqrt(len(smallest) - 1), STANDARD_ERRORS_OF_FEW / math.sqrt(people - 2)
    )
    return estimate * math.exp(-margin)


def fit_absence(often: FloatArray, once: FloatArray, people: int, miss_rate: float) -> tuple[float, ...]:
    """The distances past which a person is absent, for stores in which from 0% to 100% are seen seldom.

    The result is empty if there are too few people to show that the miss rate holds.

    Args:
        often: Each query's distance to the nearest of its true matches.
        once: Its distance to a single one of them.
        people: How many different people the queries show.
    """
    from scipy.special import bdtr  # Slow to import, and a search needs only `Threshold`.

    # As many people may be missed as would seldom be, if the true rate were `miss_rate`.
    allowed = np.count_nonzero(bdtr(np.arange(people), people, miss_rate) <= 1 - CONFIDENCE) - 1
    if allowed < 0:
        return ()
    limits = []
    for seldom in np.linspace(0, 1, 11):
        weights = np.repeat([1 - seldom, seldom], len(often))
        both = np.concatenate([often, once])
        limits.append(float(np.quantile(both, 1 - allowed / people, weights=weights, method="inverted_cdf")))
    return tuple(limits)
