"""The ROC curve over every query–gallery pair that counts, with true matches as the positives."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from resight.arrays import FloatArray
from resight.errors import ResightError
from resight.evaluation.protocol import Protocol, QueryRow
from resight.ranking.distances import BLOCK_CELLS
from resight.ranking.rerankers import Ranking


@dataclass(frozen=True, eq=False)
class Roc:
    """The rates at each distinct distance of a true match, ascending, and the exact area under the curve."""

    false_positive_rates: FloatArray
    true_positive_rates: FloatArray
    auc: float


def roc_curve(ranking: Ranking, protocol: Protocol) -> Roc:
    """Two passes, so that the pairs are never held: one finds the thresholds, one counts what they admit."""
    positives = np.concatenate([row.distances[row.matches] for row in protocol.rows(ranking)])
    thresholds, repeats = np.unique(positives, return_counts=True)
    below, up_to, total = np.zeros(len(thresholds)), np.zeros(len(thresholds)), 0
    rows = protocol.rows(ranking)
    while batch := list(islice(rows, BLOCK_CELLS // len(protocol.gallery) + 1)):
        negatives = np.sort(np.concatenate([_negatives(row) for row in batch]))
        below += np.searchsorted(negatives, thresholds)
        up_to += np.searchsorted(negatives, thresholds, "right")
        total += len(negatives)
    if not total:
        raise ResightError("A ROC curve needs pairs of different people. Add pictures of a second identity.")
    auc = 1 - np.average((below + up_to) / 2, weights=repeats) / total
    return Roc(up_to / total, np.cumsum(repeats) / len(positives), float(auc))


def _negatives(row: QueryRow) -> FloatArray:
    wrong = np.isfinite(row.distances)
    wrong[row.matches] = False
    return row.distances[wrong]
