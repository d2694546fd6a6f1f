"""What a store keeps of a calibration, and fitting it on labelled vectors.

A calibration is a few numbers, and holds no vector. It describes the labelled people alone, so it stays valid
while a store's items come and go: `verdicts.py` fits it to the store as that is at each search.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.evaluation.protocol import Protocol
from resight.evaluation.threshold import Strangers, Threshold, fit_absence, fit_threshold
from resight.ranking.distances import Space, unit
from resight.ranking.scales import cohort_scales, normalised

# With fewer people, a vector's nearest neighbours are one or two of them, and say nothing about its scale.
FEWEST_TO_NORMALISE = 150
# More pictures than this are all searched among, but only an even sample of them is searched for.
MOST_QUERIES = 10_000
COHORT = 2048
CLOSEST = 64


@dataclass(frozen=True)
class Normalisation:
    """The threshold on normalised distances, and what is needed to use it.

    Attributes:
        scales: The lowest, the median and the highest scale that it was fitted on, outliers aside.
        same_person: The median cosine distance between two pictures of one person.
    """

    threshold: Threshold
    scales: tuple[float, float, float]
    same_person: float


@dataclass(frozen=True)
class Recurrence:
    """How near the labelled people's own pictures were, which tells whether a store sees people as often.

    Attributes:
        nearest: The median cosine distance from a picture to its nearest true match.
        single_share: The share of single true matches that are that near.
        cross_camera: Whether a true match had to come from another camera.
    """

    nearest: float
    single_share: float
    cross_camera: bool


@dataclass(frozen=True)
class Calibration:
    """The thresholds of a store. One made by Resight 0.3 has only the first.

    Attributes:
        plain: For a match, by cosine distance.
        normalisation: For a match among many people, if many were labelled.
        absence: From `fit_absence`, as cosine distances.
    """

    plain: Threshold
    normalisation: Normalisation | None = None
    miss_rate: float | None = None
    absence: tuple[float, ...] = ()
    recurrence: Recurrence | None = None

    @property
    def rates(self) -> dict[str, float]:
        """The rates that it holds. It has no miss rate if it never says that someone is absent."""
        missing = {"miss_rate": self.miss_rate} if self.miss_rate and self.absence else {}
        return {"false_match_rate": self.plain.false_match_rate} | missing

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Calibration:
        """The inverse of `dataclasses.asdict`. It also reads the lone threshold that Resight 0.3 saved."""
        if "plain" not in saved:
            return cls(Threshold(**saved))
        normalisation = (part := saved["normalisation"]) and Normalisation(
            Threshold(**part["threshold"]), tuple(part["scales"]), part["same_person"]
        )
        absence, recurrence = tuple(saved["absence"]), Recurrence(**saved["recurrence"])
        return cls(Threshold(**saved["plain"]), normalisation, saved["miss_rate"], absence, recurrence)


def fit_calibration(
    vectors: FloatArray, protocol: Protocol, false_match_rate: float, miss_rate: float
) -> Calibration:
    """Fit on vectors of shape (N, D), under a protocol in which each is searched for among the others."""
    people = int(protocol.identities.max()) + 1
    scales = _scales(vectors, protocol.identities) if people >= FEWEST_TO_NORMALISE else None
    plain, scaled = _StrangerTable(protocol.identities), _StrangerTable(protocol.identities)
    random, often, once, matched = np.random.default_rng(0), [], [], set()
    for item, distances, matches in with_fewer_queries(protocol).rows(Space(vectors)):
        if len(matches):
            often.append(distances[matches].min())
            once.append(distances[random.choice(matches)])
            matched.add(protocol.identities[item])
        distances[matches] = np.inf
        plain.add(item, distances)
        if scales is not None:
            scaled.add(item, normalised(distances, scales[item], scales))
    threshold, normalisation = fit_threshold(plain.strangers(), false_match_rate), None
    if scales is not None:
        bounds = float(scales.min()), float(np.median(scales)), float(scales.max())
        # Two people who look alike shrink each other's scales, which makes a labelled set's tail too steep.
        fitted = fit_threshold(scaled.strangers(), false_match_rate, steepest=threshold.shape)
        normalisation = Normalisation(fitted, bounds, float(np.median(once)))
    nearest = float(np.median(often))
    single_share = float(np.mean(np.array(once) <= nearest))
    recurrence = Recurrence(nearest, single_share, protocol.name == "cross-camera")
    absence = fit_absence(np.array(often), np.array(once), len(matched), miss_rate)
    return Calibration(threshold, normalisation, miss_rate, absence, recurrence)


def with_fewer_queries(protocol: Protocol, limit: int = MOST_QUERIES) -> Protocol:
    """The same protocol with an even sample of at most `limit` queries."""
    return replace(protocol, queries=protocol.queries[:: math.ceil(len(protocol.queries) / limit)])


def _scales(vectors: FloatArray, identities: IntArray) -> FloatArray:
    """Each vector's scale among other people, as in a store so large that its own person hardly counts."""
    points, cohort = unit(vectors), np.s_[:: math.ceil(len(vectors) / COHORT)]
    parts = []
    for rows in np.array_split(np.arange(len(points)), math.ceil(len(points) / COHORT)):
        distances = 1 - points[rows] @ points[cohort].T
        distances[identities[rows, None] == identities[cohort]] = np.inf
        parts.append(cohort_scales(distances))
    scales = np.concatenate(parts)
    return np.asarray(np.clip(scales, *np.quantile(scales, [0.01, 0.99])), np.float32)


class _StrangerTable:
    """A `Strangers` that is filled one query at a time."""

    def __init__(self, identities: IntArray):
        self._identities, self._by_person = identities, np.argsort(identities, kind="stable")
        self._sizes = np.bincount(identities)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._askers: list[int] = []
        self._nearest: list[FloatArray] = []
        self._closest: list[FloatArray] = []

    def add(self, query: int, distances: FloatArray) -> None:
        """Take a query's distances to all pictures, which are infinite for its own person."""
        count = min(CLOSEST, len(distances))
        self._askers.append(self._identities[query])
        self._nearest.append(np.minimum.reduceat(distances[self._by_person], self._starts))
        self._closest.append(np.partition(distances, count - 1)[:count].copy())

    def strangers(self) -> Strangers:
        pictures = round(len(self._identities) - float(self._sizes[self._askers].mean()))
        return Strangers(np.array(self._nearest), np.array(self._askers), np.array(self._closest), pictures)
