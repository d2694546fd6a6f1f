"""Apply a store's calibration to a search: which items match, and whether the person is absent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.evaluation.calibration import Recurrence
from resight.evaluation.verdicts import PROBES, Judge, nearest_in_other_views, rate_share, seldom_share
from resight.ranking.distances import unit
from resight.ranking.scales import spread_rows
from resight.search.bias import SlotCameras
from resight.search.nearest import SCANNED_AT_ONCE
from resight.store import index
from resight.store.memo import Sample
from resight.store.store import Store

# How many of the items nearest to each query picture are judged, however few are shown.
JUDGED = 100
# Only this many of a query's pictures, and of its stored items, are judged. Further ones help to rank.
MOST_JUDGED_PICTURES = 16


class Evidence(NamedTuple):
    """The ids of the items that match a query, and the smallest cosine distance to any item."""

    matches: set[str]
    nearest: float


class QueryPart(NamedTuple):
    """A picture or a stored item of a query.

    Attributes:
        vectors: One for each of its crops.
        share: How much of the false-match rate it may use.
    """

    vectors: FloatArray
    share: float


def judged_parts(pictures: FloatArray, items: Sequence[FloatArray]) -> list[QueryPart]:
    """The parts of a query that are judged. Its pictures and its items each start with the full rate."""
    return [
        QueryPart(vectors, rate_share(position))
        for parts in (list(pictures[:, None]), items)
        for position, vectors in enumerate(parts[:MOST_JUDGED_PICTURES])
    ]


def gather_evidence(
    store: Store, judge: Judge, parts: Sequence[QueryPart], neighbours: Sequence[IntArray]
) -> Evidence:
    """Judge each part of a query by itself, so that no part can undo what another has found.

    Means of several pictures lie closer together than pictures do, so single ones are compared, as they were
    in the calibration.

    Args:
        neighbours: For each part, the slots of the items nearest to it.
    """
    matches: set[str] = set()
    smallest = np.inf
    for (vectors, share), slots in zip(parts, neighbours, strict=True):
        if entries := store.entries_at(slots):
            asked, stored = unit(vectors), unit(np.vstack([entry.vectors for entry in entries]))
            owners = [entry.item.id for entry in entries for _ in entry.vectors]
            matches.update(owners[row] for row in judge.matching(asked, stored, share))
            smallest = min(smallest, 1 - float((asked @ stored.T).max()))
    return Evidence(matches, smallest)


def best_crop_vectors(store: Store, slots: IntArray) -> FloatArray:
    """The vector of one picture of each of these items."""
    return np.array([entry.vectors[0] for entry in store.entries_at(slots)])


def seldom_share_of(store: Store, recurrence: Recurrence, slots: IntArray, sample: Sample) -> float:
    """`seldom_share` for some of a store's items. Where they are too many to probe, it assumes the worst."""
    if not 0 < len(slots) <= index.EXACT_UP_TO:
        return 1.0
    cameras = SlotCameras.of(store)
    views = cameras.numbers if recurrence.cross_camera else np.arange(len(cameras.numbers))
    probed = sample.add(slots[spread_rows(len(slots), PROBES)])
    probes = best_crop_vectors(store, probed)
    distances = [
        nearest_in_other_views(probes, views[probed], store.vectors(some), views[some])
        for some in np.split(slots, range(SCANNED_AT_ONCE, len(slots), SCANNED_AT_ONCE))
    ]
    return seldom_share(recurrence, np.min(distances, axis=0))
