"""Alpha query expansion: every vector, query or gallery, becomes a weighted mean of its neighbours."""

import numpy as np

from resight.ranking.distances import Space, chunks
from resight.ranking.neighbours import nearest_to_each


def query_expansion(space: Space, count: int = 5, alpha: int = 3) -> Space:
    """Neighbours are found and weighted by cosine^α, themselves included. The result keeps the metric."""
    vectors = space.vectors
    angles = space if space.metric == "cosine" else Space(vectors)
    nearest, _ = nearest_to_each(angles, count)
    items = np.repeat(np.arange(len(space)), nearest.shape[1])
    weights = (1 - angles.pairs(items, nearest.ravel())).reshape(nearest.shape) ** alpha / nearest.shape[1]
    expanded = np.empty_like(vectors)
    for rows in chunks(*vectors.shape):
        expanded[rows] = np.einsum("nk,nkd->nd", weights[rows], vectors[nearest[rows]])
    return Space(expanded, space.metric, space.whitening)
