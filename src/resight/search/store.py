"""Search a store: filter, find the nearest, re-rank them, and mark the matches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import Space, unit, whitening_for
from resight.ranking.rerankers import check_reranker
from resight.ranking.shortlist import RERANK_CANDIDATES, nearest_items
from resight.search.folder import query_camera
from resight.search.hits import Hit, Hits
from resight.store.items import Entry, open_crop
from resight.store.nearest import nearest
from resight.store.selection import Moment, Names, Selection
from resight.store.store import Store

# How many of the nearest items are judged for a match, however few are shown.
JUDGED = 100


class StoreSearch(Store):
    def search(
        self,
        name: str,
        vectors: FloatArray,
        top: int = 10,
        metric: str = "cosine",
        rerank: str | None = None,
        camera: Names = None,
        after: Moment = None,
        before: Moment = None,
        like: Sequence[Entry] = (),
    ) -> Hits:
        """One search, for the person whose pictures gave `vectors`, shape (N, D).

        Args:
            like: Stored items of that person, which join the query and are left out of the results.
        """
        check_reranker(rerank, self.model.info)
        vectors = Embeddings(np.vstack([vectors, *(entry.vectors for entry in like)])).vectors
        query, calibration = vectors.mean(axis=0), self.threshold
        where = replace(self.filter(camera, after, before), excluded=tuple(entry.item.id for entry in like))
        count = max(top, RERANK_CANDIDATES if rerank else JUDGED if calibration else 0)
        among, rows, whitening = self._candidates(query, count, where, metric)
        threshold = calibration.at(len(vectors) * self.pictures(where)) if calibration else None
        if not rows:
            return Hits(name, (), among, threshold=threshold)
        gallery = np.array([row.mean for row in rows])
        cameras = np.array([*(row.item.camera for row in rows), query_camera(name)])
        space = Space(np.vstack([gallery, query]), metric, whitening)
        order, distances = next(nearest_items(space, len(gallery), top, rerank, self.model.info, cameras))
        matches: list[bool | None] = [None] * len(rows)
        if threshold is not None:
            # Means of several pictures lie closer together, so single ones are judged, as in calibration.
            asked = unit(vectors).T
            matches = [bool(1 - (unit(row.vectors) @ asked).max() <= threshold) for row in rows]
        items = [rows[row].item for row in order]
        ranked = enumerate(zip(items, distances.tolist(), order, strict=True), start=1)
        hits = tuple(
            Hit(rank, item.source, distance, item, matches[row]) for rank, (item, distance, row) in ranked
        )
        return Hits(name, hits, among, threshold=threshold, matches=matches.count(True))

    def best_crops(self, hits: Hits) -> list[Image.Image]:
        return [open_crop(self.entry(hit.item.id).crops[0]) for hit in hits if hit.item]

    def _candidates(
        self, query: FloatArray, count: int, where: Selection, metric: str
    ) -> tuple[int, list[Entry], FloatArray | None]:
        with self.reading():
            if not (among := self.count(where)):
                return 0, [], None
            whitening = whitening_for(metric, self.count(), lambda rows: self.vectors(self.slots()[rows]))
            rows = self.entries_at(nearest(self, query, count, where, metric, whitening))
        rows.sort(key=lambda row: (row.item.file, row.item.first, row.item.track or 0, row.item.id))
        return among, rows, whitening
