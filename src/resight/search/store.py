"""Search a store: filter, find the nearest, re-rank them, and give the verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.evaluation.calibration import Calibration
from resight.evaluation.verdicts import Judge, cohort_for
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import Space, whitening_for
from resight.ranking.rerankers import check_reranker
from resight.ranking.shortlist import RERANK_CANDIDATES, nearest_items
from resight.search import folder
from resight.search.bias import CameraBiases, SlotCameras
from resight.search.hits import Hit, Hits
from resight.search.judging import best_crop_vectors, gather_evidence, seldom_share_of
from resight.store.items import Entry, Item, open_crop
from resight.store.nearest import nearest
from resight.store.selection import EVERYTHING, Moment, Names, Selection
from resight.store.store import Store


class StoreSearch(Store):
    """A store that can be searched. What it learns about its items is kept until they change."""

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
        unlike: Sequence[str] = (),
        query_camera: str | None = None,
    ) -> Hits:
        """One search, for the person whose pictures gave `vectors`, shape (N, D).

        Appending a picture, or an item to `like`, never loses a match.

        Args:
            like: Stored items of that person. They join the query, and are left out of the results.
            unlike: The ids of items that are someone else, which are left out too.
            query_camera: The camera that took the pictures.
        """
        check_reranker(rerank, self.model.info)
        Embeddings(np.vstack([vectors, *(entry.vectors for entry in like)]))  # Refuses NaN and infinity.
        with self.reading():
            selected = self.filter(camera, after, before)
            where = replace(selected, excluded=(*(entry.item.id for entry in like), *unlike))
            ranked = self._rank(name, vectors, query_camera or "", like, top, metric, rerank, where)
            results = tuple(
                Hit(rank, item.source, distance, item)
                for rank, (item, distance) in enumerate(ranked, start=1)
            )
            # Without a picture, the first item is the question and not an answer.
            sightings = tuple(entry.item.id for entry in like[0 if len(vectors) else 1 :])
            confirmed = tuple(self.items(replace(selected, ids=sightings))) if sightings else ()
            hits = Hits(name, results, self.count(where), confirmed=confirmed)
            if not (calibration := self.calibration):
                return hits
            judge = self.judge(calibration, selected)
            parts = [list(vectors[:, None]), [entry.vectors for entry in like]]
            evidence = gather_evidence(self, judge, parts, top, where)
        matches = len(evidence.matches) + len(confirmed)
        return replace(
            hits,
            results=tuple(
                replace(hit, match=bool(hit.item and hit.item.id in evidence.matches)) for hit in hits
            ),
            threshold=judge.threshold(),
            matches=matches,
            outcome=judge.outcome(matches > 0, evidence.nearest),
        )

    def judge(self, calibration: Calibration, where: Selection = EVERYTHING) -> Judge:
        """A calibration as it applies to these items, as they are now."""

        def cohort() -> FloatArray | None:
            return cohort_for(
                calibration, self.count(), lambda rows: best_crop_vectors(self, self.slots()[rows])
            )

        def fitted() -> Judge:
            recurrence = calibration.recurrence
            seldom = seldom_share_of(self, recurrence, self._slot_cameras(), where) if recurrence else 1.0
            return Judge(
                calibration, self.pictures(where), seldom, self._remember(("cohort", calibration), cohort)
            )

        with self.reading():
            return self._remember(("judge", calibration, where), fitted)

    def best_crops(self, hits: Hits) -> list[Image.Image]:
        return [open_crop(self.entry(hit.item.id).crops[0]) for hit in hits if hit.item]

    def _slot_cameras(self) -> SlotCameras:
        return self._remember("slot cameras", lambda: SlotCameras.of(self))

    def _biases_for(self, cameras: Sequence[str]) -> CameraBiases | None:
        """The store's biases, if one of a query's cameras has one. Otherwise the plain search is better."""
        if not any(cameras):
            return None
        biases = self._remember("camera biases", lambda: CameraBiases(self, self._slot_cameras()))
        return biases if any(map(biases.covers, cameras)) else None

    def _rank(
        self,
        name: str,
        pictures: FloatArray,
        query_camera: str,
        like: Sequence[Entry],
        top: int,
        metric: str,
        rerank: str | None,
        where: Selection,
    ) -> list[tuple[Item, float]]:
        """The `top` items nearest to the mean of the query's crops, with their distances."""
        if not self.count(where):
            return []
        parts = np.vstack([pictures, *(entry.mean for entry in like)])
        cameras = [query_camera] * len(pictures) + [entry.item.camera for entry in like]
        crops = np.array([1] * len(pictures) + [len(entry.vectors) for entry in like], np.float32)
        # The other metrics, and the walk's scorer, are defined on the model's own vectors.
        biases = self._biases_for(cameras) if metric == "cosine" and rerank != "walk" else None
        query = np.average(biases.remove(parts, cameras) if biases else parts, axis=0, weights=crops)
        count = max(top, RERANK_CANDIDATES if rerank else 0)
        whitening = whitening_for(metric, self.count(), lambda rows: self.vectors(self.slots()[rows]))
        if biases:
            entries = self.entries_at(biases.nearest(query, count, where))
        else:
            entries = self.entries_at(nearest(self, query, count, where, metric, whitening))
        entries.sort(
            key=lambda entry: (entry.item.file, entry.item.first, entry.item.track or 0, entry.item.id)
        )
        seen_by = [entry.item.camera for entry in entries]
        gallery = np.array([entry.mean for entry in entries])
        if biases:
            gallery = biases.remove(gallery, seen_by)
        space = Space(np.vstack([gallery, query]), metric, whitening)
        all_cameras = np.array([*seen_by, cameras[0] or folder.query_camera(name)])
        order, distances = next(nearest_items(space, len(gallery), top, rerank, self.model.info, all_cameras))
        return [
            (entries[row].item, distance) for row, distance in zip(order, distances.tolist(), strict=True)
        ]
