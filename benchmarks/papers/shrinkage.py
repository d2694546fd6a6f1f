"""How far to shrink Mahalanobis's covariance, judged on people that neither it nor the model has seen."""

from dataclasses import replace
from typing import Any

import numpy as np

import resight
from benchmarks.inputs import Inputs
from resight.data.splits import hash_split
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import fit_whitening

SHRINKAGES = (0.1, 0.5, 0.8, 0.9, 0.95, 0.99)


def mahalanobis_shrinkage(inputs: Inputs) -> dict[str, Any]:
    """The bundled model's plain and re-ranked mAP, as a mean over the unseen sets' training people."""
    each = [_scores(site.rows(site.splits == "train")) for site in inputs.unseen_sets(None).values()]
    return {name: np.mean([scores[name] for scores in each], axis=0).tolist() for name in each[0]}


def _scores(embeddings: Embeddings) -> dict[str, list[float]]:
    """The covariance is fitted on half of the people, and the other half are scored."""
    held_out = np.isin(embeddings.identities, [*hash_split(embeddings.identities, "validation")][::2])
    scored = replace(embeddings.rows(held_out), splits=None)
    scores = {"cosine": _mean_precisions(scored, "cosine")}
    for shrinkage in SHRINKAGES:
        whitened = scored.vectors @ fit_whitening(embeddings.vectors[~held_out], shrinkage)
        scores[str(shrinkage)] = _mean_precisions(replace(scored, vectors=whitened), "euclidean")
    return scores


def _mean_precisions(embeddings: Embeddings, metric: str) -> list[float]:
    results = resight.evaluate(embeddings, metric=metric, rerank="k-reciprocal").results
    return [result.queries.summary()["mAP"] for result in results]
