"""Judge a search under a calibration: a match, nobody there, or not sure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.evaluation.calibration import FEWEST_TO_NORMALISE, Calibration, Recurrence, with_fewer_queries
from resight.evaluation.protocol import Protocol
from resight.ranking.distances import Space, unit
from resight.ranking.scales import cohort_scales, normalised, spread_rows

Outcome = Literal["match", "uncertain", "absent"]
# How many of a gallery's pictures give the scales, and how many are looked up to see how often people recur.
COHORT, PROBES = 1024, 192


@dataclass(frozen=True, eq=False)
class Judge:
    """A calibration as it applies to one gallery.

    Attributes:
        pictures: How many the gallery has.
        seldom: From `seldom_share`.
        cohort: From `cohort_for`. Without one, matches are judged by cosine distance.
    """

    calibration: Calibration
    pictures: int
    seldom: float = 1.0
    cohort: FloatArray | None = None

    def threshold(self, share: float = 1.0) -> float:
        """The distance under which a pair matches, for a query picture with this share of the rate.

        It is a cosine distance. Where distances are normalised, it is that of a pair with the median scale.
        """
        normalisation = self.calibration.normalisation
        if normalisation is None or self.cohort is None:
            return self.calibration.plain.at(self.pictures, self.seldom, share)
        return normalisation.threshold.at(self.pictures, self.seldom, share) * normalisation.scales[1]

    def scales(self, points: FloatArray) -> FloatArray:
        """The scales of unit vectors, as multiples of the median one. All are 1 if there is no cohort."""
        if self.calibration.normalisation is None or self.cohort is None:
            return np.ones(len(points), np.float32)
        lowest, median, highest = self.calibration.normalisation.scales
        return np.asarray(cohort_scales(1 - points @ self.cohort.T).clip(lowest, highest) / median)

    def matching(self, asked: FloatArray, stored: FloatArray, share: float = 1.0) -> IntArray:
        """The rows of `stored` that match any row of `asked`. Both hold unit vectors of single pictures."""
        distances, threshold = 1 - asked @ stored.T, self.threshold(share / len(asked))
        widest = self.calibration.normalisation.scales if self.calibration.normalisation else (1, 1, 1)
        # Scales are costly, and most pairs are too far apart to match under any.
        near = np.flatnonzero(distances.min(axis=0) <= threshold * widest[2] / widest[1])
        scores = normalised(distances[:, near], self.scales(asked)[:, None], self.scales(stored[near]))
        return np.asarray(near[scores.min(axis=0) <= threshold])

    def outcome(self, found: bool, nearest: float) -> Outcome:
        """The verdict on a search, given whether anything matched and its smallest cosine distance."""
        if found:
            return "match"
        # A search of no items, as after a mistyped date, is no evidence of absence.
        if not (limits := self.calibration.absence) or nearest == np.inf:
            return "uncertain"
        limit = np.interp(self.seldom, np.linspace(0, 1, len(limits)), limits)
        return "absent" if nearest > limit else "uncertain"


def rate_share(position: int) -> float:
    """How much of the false-match rate the query's picture at this position, counted from 0, may use.

    It does not depend on the pictures that follow, so adding one never loses a match. The later shares add up
    to a half, and use less than that, because pictures of one person mostly resemble the same strangers.

    >>> [round(rate_share(position), 3) for position in range(4)]
    [1.0, 0.25, 0.083, 0.042]
    """
    return 0.5 / (position * (position + 1)) if position else 1.0


def cohort_for(
    calibration: Calibration, count: int, read: Callable[[IntArray], FloatArray]
) -> FloatArray | None:
    """Unit vectors of a sample of a gallery's pictures, or None if they show too few people to normalise by.

    Args:
        count: How many items the gallery has.
        read: Gives one picture's vector for each of some of them.
    """
    if calibration.normalisation is None or count < 2 * FEWEST_TO_NORMALISE:
        return None
    # Neighbouring items are often one person, whom an even sample would never take twice.
    rows = np.random.default_rng(0).choice(count, min(count, COHORT), replace=False)
    cohort = unit(read(np.sort(rows)))
    near = np.count_nonzero(1 - cohort @ cohort.T <= calibration.normalisation.same_person) - len(cohort)
    # Half of the pairs that show one person are that near.
    return cohort if 2 * near / len(cohort) ** 2 <= 1 / FEWEST_TO_NORMALISE else None


def seldom_share(recurrence: Recurrence, nearest: FloatArray) -> float:
    """The share of a gallery that is seen just once, where the rest is seen as often as the labelled people.

    One sighting is easier to miss than many, so a gallery of passers-by needs more evidence for `absent`.

    Args:
        nearest: For some of the gallery's pictures, the cosine distance to the nearest item of another view.
    """
    if recurrence.single_share >= 0.45:
        return 1.0
    as_near = np.mean(nearest <= recurrence.nearest)
    return float(np.clip((0.5 - as_near) / (0.5 - recurrence.single_share), 0, 1))


def nearest_in_other_views(
    probes: FloatArray, probe_views: IntArray, vectors: FloatArray, views: IntArray
) -> FloatArray:
    """Each probe's cosine distance to the nearest of `vectors` in another view, such as another camera."""
    distances = 1 - unit(probes) @ unit(vectors).T
    distances[probe_views[:, None] == views] = np.inf
    return np.asarray(distances.min(axis=1))


@dataclass(frozen=True)
class Rates:
    """The shares of labelled searches with each outcome.

    Attributes:
        found: Of searches for a present person, those in which a true picture matches.
        missed: Of the same, those that end in `absent`.
        false_matches: Of searches for an absent person, those that end in `match`.
        cleared: Of the same, those that end in `absent`.
        searches: How many were for a present person.
    """

    found: float
    missed: float
    false_matches: float
    cleared: float
    searches: int


def measure_rates(
    calibration: Calibration, vectors: FloatArray, protocol: Protocol, limit: int = 2000
) -> Rates:
    """Search for up to `limit` labelled pictures among the others, with their person and without."""
    assert calibration.recurrence
    points, probes = unit(vectors), spread_rows(len(vectors), PROBES)
    nearest = nearest_in_other_views(points[probes], protocol.views[probes], points, protocol.views)
    cohort = cohort_for(calibration, len(points), points.__getitem__)
    judge = Judge(calibration, len(points), seldom_share(calibration.recurrence, nearest), cohort)
    scales, threshold = judge.scales(points), judge.threshold()
    present, absent = [], []
    for item, distances, matches in with_fewer_queries(protocol, limit).rows(Space(vectors)):
        matching = normalised(distances, scales[item], scales) <= threshold
        if len(matches):
            present.append(judge.outcome(bool(matching[matches].any()), float(distances.min())))
        matching[matches], distances[matches] = False, np.inf
        absent.append(judge.outcome(bool(matching.any()), float(distances.min())))
    found, missed = (present.count(outcome) / max(len(present), 1) for outcome in ("match", "absent"))
    false_matches, cleared = (absent.count(outcome) / len(absent) for outcome in ("match", "absent"))
    return Rates(found, missed, false_matches, cleared, len(present))
