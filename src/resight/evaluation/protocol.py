"""Which pictures are queries, which are the gallery, and which pairs count."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.arrays import FloatArray, IntArray, TextArray
from resight.data.samples import DISTRACTOR
from resight.errors import ResightError
from resight.ranking.rerankers import Ranking


class QueryRow(NamedTuple):
    """A query's distances to the gallery, infinite where the pair does not count, and its true matches."""

    item: int
    distances: FloatArray
    matches: IntArray


@dataclass(frozen=True, eq=False)
class Protocol:
    """The rules of one evaluation: its queries, its gallery, and the pairs between them that count.

    Attributes:
        name: `cross-camera`, or `any-camera` where there are not two cameras to tell apart.
        queries, gallery: Item numbers. An item may be in both.
        identities: A code for each item.
        views: A code for each item. A pair with the same identity and the same view does not count.
    """

    name: str
    queries: IntArray
    gallery: IntArray
    identities: IntArray
    views: IntArray

    @classmethod
    def of(
        cls,
        identities: TextArray,
        cameras: TextArray | None = None,
        splits: TextArray | None = None,
        pictures: TextArray | None = None,
    ) -> Protocol:
        """The protocol for items with these labels.

        If no item is in the split `query`, each `test` item is searched for among the others, unless it is
        a distractor. Without splits, every item counts as `test`.

        Args:
            cameras: Empty text is an unknown camera.
            pictures: Equal for copies of one picture, and for the frames of one track.
        """
        count = len(identities)
        splits = np.full(count, "test") if splits is None else splits
        queries = np.flatnonzero(splits == "query")
        if not len(queries):
            queries = np.flatnonzero((splits == "test") & (identities != DISTRACTOR))
        gallery = np.flatnonzero((splits == "gallery") | (splits == "test"))
        if not len(queries) or not len(gallery):
            raise ResightError(
                f"there are {len(queries)} query and {len(gallery)} gallery pictures. "
                "Give the splits 'query' and 'gallery', or 'test', or no split at all."
            )
        views = np.arange(count) if pictures is None else _codes(pictures)
        name = "any-camera"
        if cameras is not None and len(np.unique(cameras[cameras != ""])) > 1:
            name, views = "cross-camera", np.where(cameras == "", views, count + _codes(cameras))
        protocol = cls(name, queries, gallery, _codes(identities), views)
        if not any(len(matches) for matches, _ in protocol.candidates()):
            where = "from another camera" if name == "cross-camera" else "other than itself and its track"
            raise ResightError(
                f"no query has a match: none of the {len(queries):,} has a gallery picture of its identity "
                f"{where}. Check the identities and cameras, or add pictures."
            )
        return protocol

    def candidates(self) -> Iterator[tuple[IntArray, IntArray]]:
        """For each query, the gallery positions of its true matches, and of those that do not count."""
        order = np.argsort(self.identities[self.gallery], kind="stable")
        ordered, wanted = self.identities[self.gallery[order]], self.identities[self.queries]
        bounds = zip(np.searchsorted(ordered, wanted), np.searchsorted(ordered, wanted, "right"), strict=True)
        for query, (start, stop) in zip(self.queries, bounds, strict=True):
            same = order[start:stop]
            counts = self.views[self.gallery[same]] != self.views[query]
            yield same[counts], same[~counts]

    def rows(self, ranking: Ranking) -> Iterator[QueryRow]:
        """Each query's distances under `ranking`, in the order of `queries`."""
        candidates = self.candidates()
        for items, block in ranking.blocks(self.queries, self.gallery):
            for item, distances, (matches, ignored) in zip(items, block, candidates, strict=False):
                distances[ignored] = np.inf
                yield QueryRow(int(item), distances, matches)


def _codes(labels: TextArray) -> IntArray:
    return np.unique(labels, return_inverse=True)[1]
