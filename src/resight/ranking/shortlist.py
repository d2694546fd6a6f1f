"""The nearest gallery items for each query, re-ranked among themselves where that helps."""

from collections.abc import Iterator

import numpy as np

from resight.arrays import FloatArray, IntArray, TextArray
from resight.formats.model_info import ModelInfo
from resight.progress import log
from resight.ranking.distances import Space, unit
from resight.ranking.neighbours import smallest
from resight.ranking.rerankers import check_cameras, reranked

RERANK_CANDIDATES = 500
# An item's third neighbour stands for its own person, and its 20th to 40th for people who look alike.
OWN_NEIGHBOUR, LOOKALIKES = 3, slice(20, 40)
# How many of a shortlist's first items are tested for that.
SAMPLED = 200
# For shortlists of these lengths, the ratio of those two distances that galleries of strangers stay above.
SHORTLIST_LENGTHS, STRANGERS_RATIO = (30, 100), (0.5, 0.66)


def nearest_items(
    space: Space, gallery: int, top: int, rerank: str | None, model: ModelInfo, cameras: TextArray
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Each query's `top` items and their distances. Queries are re-ranked apart, so none sways another.

    Args:
        space: Its first `gallery` items are the gallery, and the rest are the queries.
    """
    check_cameras(rerank, cameras)
    told = False
    for queries, block in space.blocks(np.arange(gallery, len(space)), np.arange(gallery)):
        shortlists = smallest(block, max(top, RERANK_CANDIDATES) if rerank else top)
        for query, row, items in zip(queries, block, shortlists, strict=True):
            distances = row[items]
            # The walk is trained for one query at a time. The others rely on a person's further pictures.
            if rerank == "walk" or (rerank and has_several_pictures_each(space.vectors[items])):
                distances = _reranked_distances(space, np.append(query, items), rerank, model, cameras)
            elif rerank and not told:
                log.info("Re-ranking is left out where the gallery has few pictures of each person.")
                told = True
            order = np.argsort(distances, kind="stable")[:top]
            yield items[order], distances[order]


def has_several_pictures_each(shortlist: FloatArray) -> bool:
    """Whether the people at the head of a shortlist seem to have four pictures or more in it.

    With fewer, an item's neighbours are strangers, and re-ranking by neighbours makes a search worse.

    Args:
        shortlist: Vectors of shape (N, D), nearest to the query first.
    """
    if len(shortlist) <= LOOKALIKES.start:
        return False
    directions = unit(shortlist)
    distances = np.sort(1 - directions[:SAMPLED] @ directions.T, axis=1)
    limit = np.interp(len(shortlist), SHORTLIST_LENGTHS, STRANGERS_RATIO)
    return bool((distances[:, OWN_NEIGHBOUR] < limit * distances[:, LOOKALIKES].mean(axis=1)).mean() > 0.5)


def _reranked_distances(
    space: Space, members: IntArray, rerank: str, model: ModelInfo, cameras: TextArray
) -> FloatArray:
    """The distances from the first of `members` to the others, which are in order of plain distance."""
    local = Space(space.vectors[members], space.metric, space.whitening)
    ranking = reranked(local, rerank, model, cameras[members])
    _, block = next(ranking.blocks(np.array([0]), np.arange(1, len(local))))
    distances: FloatArray = block[0]
    if rerank != "walk":
        # Neighbours find a person's harder pictures, but pick the first result worse than distance does.
        distances[0] = distances.min()
    return distances
