"""CMC, mean average precision and mINP, from the ranks of each query's true matches."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.evaluation.protocol import Protocol
from resight.evaluation.roc import Roc
from resight.ranking.rerankers import AdjustedRanking, Ranking

AP_METHODS = ("plain", "trapezoid")


def match_ranks(distances: FloatArray, matches: IntArray) -> IntArray:
    """One-based ranks of the positions `matches`, ascending. Ties go to the earlier position.

    Only what is no further than the last match is sorted.

    >>> match_ranks(np.array([0.5, 0.1, 0.5, 0.9]), np.array([1, 2]))
    array([1, 3])
    """
    wanted = distances[matches]
    ahead = np.sort(distances[distances <= wanted.max()])
    ranks = np.searchsorted(ahead, wanted)
    for tied in np.flatnonzero(np.searchsorted(ahead, wanted, "right") - ranks > 1):
        ranks[tied] += np.count_nonzero(distances[: matches[tied]] == wanted[tied])
    return np.sort(ranks) + 1


def average_precision(ranks: IntArray, method: str = "plain") -> float:
    """Mean of the precision at each true match; `trapezoid` averages it with the precision just before.

    >>> [round(average_precision(np.array([1, 3]), method), 4) for method in AP_METHODS]
    [0.8333, 0.7917]
    """
    found = np.arange(1, len(ranks) + 1)
    precision = found / ranks
    if method == "trapezoid":
        precision = (precision + np.where(ranks == 1, 1, (found - 1) / np.maximum(ranks - 1, 1))) / 2
    return float(precision.mean())


def inverse_negative_penalty(ranks: IntArray) -> float:
    """The precision at the hardest match.

    >>> round(inverse_negative_penalty(np.array([1, 3])), 4)
    0.6667
    """
    return len(ranks) / int(ranks[-1])


@dataclass(frozen=True, eq=False)
class QueryScores:
    """The scores of each query that has a match: its item number, its first match's rank, its AP and INP."""

    items: IntArray = field(repr=False)
    first_ranks: IntArray = field(repr=False)
    precisions: FloatArray = field(repr=False)
    inp: FloatArray = field(repr=False)

    def cmc(self, rank: int) -> float:
        """The share of queries with a true match among the first `rank` results."""
        return float((self.first_ranks <= rank).mean())

    def summary(self) -> dict[str, float]:
        """Rank-1, rank-5, rank-10, mAP and mINP over all the queries, as fractions."""
        means = {"mAP": float(self.precisions.mean()), "mINP": float(self.inp.mean())}
        return {f"rank{rank}": self.cmc(rank) for rank in (1, 5, 10)} | means


@dataclass(frozen=True)
class Result:
    """The scores of one model under one metric and re-ranker."""

    metric: str
    rerank: str | None
    queries: QueryScores = field(repr=False)
    roc: Roc | None = field(default=None, repr=False)
    model: str | None = None
    fingerprint: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "fingerprint": self.fingerprint,
            "metric": self.metric,
            "rerank": self.rerank,
            **self.queries.summary(),
            "auc": self.roc and self.roc.auc,
        }


def score_queries(ranking: Ranking, protocol: Protocol, ap: str = "plain") -> QueryScores:
    """Score each of the protocol's queries that has a match. `ap` is one of `AP_METHODS`."""
    ranked = [(r.item, match_ranks(r.distances, r.matches)) for r in protocol.rows(ranking) if len(r.matches)]
    return _scores(ranked, ap)


def score_before_and_after(
    plain: Ranking, ranking: Ranking, protocol: Protocol, ap: str = "plain"
) -> tuple[QueryScores, QueryScores]:
    """The scores under `plain` and under its re-ranking, from one pass over the distances if possible."""
    if not isinstance(ranking, AdjustedRanking):
        return score_queries(plain, protocol, ap), score_queries(ranking, protocol, ap)
    before, after, adjustments = [], [], ranking.adjustments(protocol.queries, protocol.gallery)
    for (item, distances, matches), (factor, offsets) in zip(protocol.rows(plain), adjustments, strict=True):
        if len(matches):
            before.append((item, match_ranks(distances, matches)))
            after.append((item, match_ranks(distances * factor + offsets, matches)))
    return _scores(before, ap), _scores(after, ap)


def _scores(ranked: list[tuple[int, IntArray]], ap: str) -> QueryScores:
    return QueryScores(
        items=np.array([item for item, _ in ranked]),
        first_ranks=np.array([ranks[0] for _, ranks in ranked]),
        precisions=np.array([average_precision(ranks, ap) for _, ranks in ranked]),
        inp=np.array([inverse_negative_penalty(ranks) for _, ranks in ranked]),
    )
