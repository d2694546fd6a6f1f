"""From the arms' scores to tables with intervals, and a verdict on each claim."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from resight.arrays import FloatArray, TextArray
from resight.evaluation.intervals import identity_interval
from resight.evaluation.scores import QueryScores
from resight.studies.plan import Claim, Plan, Row


class RowScores(NamedTuple):
    """A row's scores under each seed, and the identity of each query in them."""

    seeds: Sequence[QueryScores]
    people: TextArray

    @property
    def precisions(self) -> FloatArray:
        """Each query's average precision, shape (seeds, queries)."""
        return np.array([scores.precisions for scores in self.seeds])


def verdict(low: float, high: float, seed_gains: Sequence[float]) -> str:
    """A claim is settled when the interval of its gain, and every seed's own gain, lie on one side of zero.

    >>> verdict(0.1, 0.5, [0.2, 0.4]), verdict(-0.1, 0.5, [0.2]), verdict(-0.5, -0.1, [-0.3])
    ('held', 'not settled', 'did not hold')
    >>> verdict(0.1, 0.5, [-0.1, 0.7])
    'not settled'
    """
    return (
        "held"
        if min(low, *seed_gains) > 0
        else "did not hold"
        if max(high, *seed_gains) < 0
        else "not settled"
    )


def findings(plan: Plan, scores: Mapping[Row, RowScores], with_paper: bool) -> dict[str, Any]:
    """The `tables` and `claims` of a study's results. Each figure is a mean over the seeds.

    Args:
        with_paper: Whether the dataset is Market-1501, which the papers' figures are for.
    """
    return {
        "tables": {
            title: [_line(row, scores[row], with_paper) for row in rows]
            for title, rows in plan.tables.items()
        },
        "claims": [_judged(claim, scores[claim.better], scores[claim.than]) for claim in plan.claims],
    }


def gate_statistics(label: str, weights: FloatArray, parts: Sequence[str]) -> dict[str, Any]:
    """Each part's mean weight and its standard deviation between queries, from (seeds, queries, parts)."""
    return {
        "queries": label,
        "mean": dict(zip(parts, weights.mean(axis=(0, 1)).tolist(), strict=True)),
        "spread": dict(zip(parts, weights.std(axis=1).mean(axis=0).tolist(), strict=True)),
        "range": [float(weights.min()), float(weights.max())],
    }


def _line(row: Row, scores: RowScores, with_paper: bool) -> dict[str, Any]:
    summaries = [queries.summary() for queries in scores.seeds]
    first_right = np.mean([queries.first_ranks == 1 for queries in scores.seeds], axis=0)
    paper = [value / 100 if value and with_paper else None for value in row.paper]
    return {
        "label": row.label,
        **{key: fmean(summary[key] for summary in summaries) for key in summaries[0]},
        "rank1_interval": identity_interval(first_right, scores.people),
        "mAP_interval": identity_interval(scores.precisions.mean(axis=0), scores.people),
        "mAP_by_seed": [summary["mAP"] for summary in summaries],
        "paper_rank1": paper[0],
        "paper_mAP": paper[1],
        "cmc": [fmean(queries.cmc(rank) for queries in scores.seeds) for rank in range(1, 21)],
    }


def _judged(claim: Claim, better: RowScores, than: RowScores) -> dict[str, Any]:
    gains = better.precisions - than.precisions
    interval, by_seed = identity_interval(gains.mean(axis=0), better.people), gains.mean(axis=1).tolist()
    return {
        "claim": claim.text,
        "gain": float(gains.mean()),
        "interval": interval,
        "gain_by_seed": by_seed,
        "verdict": verdict(*interval, by_seed),
    }
