"""Search a store: filter, find the nearest, re-rank them, and mark the matches."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from lancedb.expr import Expr
from PIL import Image

from resight.arrays import FloatArray
from resight.errors import ResightError, first_few
from resight.evaluation.threshold import merge_vectors, pair_distance
from resight.formats.embeddings import Embeddings
from resight.gallery.items import Entry, items_in, open_crop, vectors_in
from resight.gallery.nearest import nearest_by_cosine, nearest_by_scan, store_whitening
from resight.gallery.selection import Moment, Names, all_of, listed, seen_by, storable, with_ids
from resight.gallery.store import Store
from resight.ranking.distances import Space, unit
from resight.ranking.rerankers import check_reranker
from resight.ranking.shortlist import RERANK_CANDIDATES, nearest_items
from resight.workflows.hits import Hit, Hits
from resight.workflows.search_folder import query_camera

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
        vectors = np.vstack([vectors, *(entry.vector for entry in like)])
        query, coherence = merge_vectors(Embeddings(vectors).vectors)
        coherence *= float(np.mean([entry.item.coherence for entry in like] or 1))
        where = all_of(seen_by(camera, after, before), ~with_ids([e.item.id for e in like]) if like else None)
        self._check_filters(listed(camera), timed=bool(after or before))
        count = max(top, RERANK_CANDIDATES) if rerank else top
        among, rows, whitening = self.steadily(partial(self._candidates, query, count, where, metric))
        calibration = self.threshold
        threshold = calibration.at(among) if calibration else None
        if rows is None or not len(rows):
            return Hits(name, (), among, threshold=threshold)
        gallery, cameras = vectors_in(rows), np.array([*rows["camera"].to_pylist(), query_camera(name)])
        space = Space(np.vstack([gallery, query]), metric, whitening)
        order, distances = next(nearest_items(space, len(gallery), top, rerank, self.model.info, cameras))
        items = items_in(rows.take(order))
        coherences = coherence * np.array([item.coherence for item in items])
        apart = pair_distance(1 - unit(gallery[order]) @ unit(query), coherences)
        matches = [None if threshold is None else bool(distance <= threshold) for distance in apart]
        ranked = enumerate(zip(items, distances.tolist(), matches, strict=True), start=1)
        hits = tuple(
            Hit(rank, item.source, distance, item, match) for rank, (item, distance, match) in ranked
        )
        return Hits(name, hits, among, threshold=threshold)

    def crops(self, hits: Hits) -> list[Image.Image]:
        return [open_crop(self.entry(hit.item.id).crops[0]) for hit in hits if hit.item]

    def _candidates(
        self, query: FloatArray, count: int, where: Expr | None, metric: str
    ) -> tuple[int, pa.Table | None, FloatArray | None]:
        if not (among := self.count(where)):
            return 0, None, None
        whitening = store_whitening(self) if metric == "mahalanobis" else None
        if metric == "cosine":
            rows = nearest_by_cosine(self, query, min(count, among), where, among)
        else:
            rows = nearest_by_scan(self, query, count, where, metric, whitening)
        return among, rows.sort_by(STABLE_ORDER), whitening

    def _check_filters(self, cameras: Sequence[str], timed: bool) -> None:
        """A filter that could match nothing is a slip, and must not read as "the person is not there"."""
        for camera in cameras:
            if not self.count(seen_by(camera)):
                known = first_few(sorted(filter(None, self.cameras()))) or " none"
                raise ResightError(
                    f"{self.folder} has no camera '{storable(camera)}'. Its cameras are:{known}"
                )
        if timed and self.count() and not self.count(seen_by(after="0002-01-01T00:00Z")):
            raise ResightError(f"No item in {self.folder} has a time. Add the files again with --start.")
