"""The nearest gallery items for each query, re-ranked among themselves."""

from collections.abc import Iterator

import numpy as np

from resight.arrays import FloatArray, IntArray, TextArray
from resight.formats.model_info import ModelInfo
from resight.ranking.distances import Space
from resight.ranking.neighbours import smallest
from resight.ranking.rerankers import reranked

RERANK_CANDIDATES = 2000


def nearest_items(
    space: Space, gallery: int, top: int, rerank: str | None, model: ModelInfo, cameras: TextArray
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Each query's `top` items and their distances. Queries are re-ranked apart, so none sways another.

    Args:
        space: Its first `gallery` items are the gallery, and the rest are the queries.
    """
    for queries, block in space.blocks(np.arange(gallery, len(space)), np.arange(gallery)):
        shortlists = smallest(block, max(top, RERANK_CANDIDATES) if rerank else top)
        for query, row, items in zip(queries, block, shortlists, strict=True):
            distances = row[items]
            if rerank:
                members = np.append(query, items)
                local = Space(space.vectors[members], space.metric, space.whitening)
                ranking = reranked(local, rerank, model, cameras[members])
                _, (distances,) = next(ranking.blocks(np.array([0]), np.arange(1, len(local))))
            order = np.argsort(distances, kind="stable")[:top]
            yield items[order], distances[order]
