"""From the arms' vectors to tables with intervals, and a verdict on each claim."""

from collections.abc import Callable
from typing import Any

from resight.arrays import TextArray
from resight.evaluation.intervals import identity_interval
from resight.evaluation.scores import QueryScores
from resight.studies.plan import Plan, Row


def verdict(low: float, high: float) -> str:
    """From the interval of a gain.

    >>> verdict(0.1, 0.5), verdict(-0.1, 0.5), verdict(-0.5, -0.1)
    ('held', 'not settled', 'did not hold')
    """
    return "held" if low > 0 else "did not hold" if high < 0 else "not settled"


def findings(
    plan: Plan, score: Callable[[Row], tuple[QueryScores, TextArray]], with_paper: bool
) -> dict[str, Any]:
    """
    Args:
        score: Gives a row's scores, and the identity of each query in them.
        with_paper: Whether the dataset is Market-1501, which the papers' figures are for.
    """
    scores = {row: score(row) for rows in plan.tables.values() for row in rows}

    def line(row: Row) -> dict[str, Any]:
        queries, people = scores[row]
        paper = [value / 100 if value and with_paper else None for value in row.paper]
        return {
            "label": row.label,
            **queries.summary(),
            "rank1_interval": identity_interval((queries.first_ranks == 1).astype(float), people),
            "mAP_interval": identity_interval(queries.precisions, people),
            "paper_rank1": paper[0],
            "paper_mAP": paper[1],
            "cmc": [queries.cmc(rank) for rank in range(1, 21)],
        }

    claims = []
    for claim in plan.claims:
        (better, people), (than, _) = scores[claim.better], scores[claim.than]
        gains = better.precisions - than.precisions
        interval = identity_interval(gains, people)
        claims.append(
            {
                "claim": claim.text,
                "gain": float(gains.mean()),
                "interval": interval,
                "verdict": verdict(*interval),
            }
        )
    return {
        "tables": {title: [line(row) for row in rows] for title, rows in plan.tables.items()},
        "claims": claims,
    }
