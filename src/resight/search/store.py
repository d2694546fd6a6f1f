"""Search a store: filter, find the nearest, re-rank them, and mark the matches."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from lancedb.expr import Expr
from PIL import Image

from resight.arrays import FloatArray
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import Space, unit, whitening_for
from resight.ranking.rerankers import check_reranker
from resight.ranking.shortlist import RERANK_CANDIDATES, nearest_items
from resight.search.folder import query_camera
from resight.search.hits import Hit, Hits
from resight.store.items import Entry, crop_vectors_in, items_in, open_crop, vectors_in
from resight.store.nearest import nearest_by_cosine, nearest_by_scan, vectors_at
from resight.store.selection import Moment, Names, all_of, with_ids
from resight.store.store import Store

# How many of the nearest items are judged for a match, however few are shown.
JUDGED = 100
STABLE_ORDER = [(column, "ascending") for column in ("source", "first", "track")]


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
        others = ~with_ids([entry.item.id for entry in like]) if like else None
        where = all_of(self.filter(camera, after, before), others)
        count = max(top, RERANK_CANDIDATES if rerank else JUDGED if calibration else 0)
        among, rows, whitening = self.retry_read(partial(self._candidates, query, count, where, metric))
        threshold = calibration.at(len(vectors) * self.pictures(where)) if calibration else None
        if rows is None or not len(rows):
            return Hits(name, (), among, threshold=threshold)
        gallery, cameras = vectors_in(rows), np.array([*rows["camera"].to_pylist(), query_camera(name)])
        space = Space(np.vstack([gallery, query]), metric, whitening)
        order, distances = next(nearest_items(space, len(gallery), top, rerank, self.model.info, cameras))
        matches: list[bool | None] = [None] * len(rows)
        if threshold is not None:
            # Means of several pictures lie closer together, so single ones are judged, as in calibration.
            asked = unit(vectors).T
            matches = [bool(1 - (unit(own) @ asked).max() <= threshold) for own in crop_vectors_in(rows)]
        ranked = enumerate(zip(items_in(rows.take(order)), distances.tolist(), order, strict=True), start=1)
        hits = tuple(
            Hit(rank, item.source, distance, item, matches[row]) for rank, (item, distance, row) in ranked
        )
        return Hits(name, hits, among, threshold=threshold, matches=matches.count(True))

    def crops(self, hits: Hits) -> list[Image.Image]:
        return [open_crop(self.entry(hit.item.id).crops[0]) for hit in hits if hit.item]

    def _candidates(
        self, query: FloatArray, count: int, where: Expr | None, metric: str
    ) -> tuple[int, pa.Table | None, FloatArray | None]:
        if not (among := self.count(where)):
            return 0, None, None
        whitening = whitening_for(metric, self.count(), partial(vectors_at, self))
        if metric == "cosine":
            rows = nearest_by_cosine(self, query, min(count, among), where, among)
        else:
            rows = nearest_by_scan(self, query, count, where, metric, whitening)
        return among, rows.sort_by(STABLE_ORDER), whitening
