"""Search a store: filter, find the nearest, re-rank them, and give the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from resight.arrays import FloatArray, IntArray
from resight.evaluation.calibration import Calibration
from resight.evaluation.verdicts import Judge, cohort_for
from resight.formats.embeddings import Embeddings
from resight.ranking.distances import Space, whitening_for
from resight.ranking.rerankers import check_reranker
from resight.ranking.shortlist import RERANK_CANDIDATES, nearest_items
from resight.search import folder
from resight.search.bias import CameraBiases
from resight.search.hits import Hit, Hits
from resight.search.judging import (
    JUDGED,
    Evidence,
    best_crop_vectors,
    gather_evidence,
    judged_parts,
    seldom_share_of,
)
from resight.search.nearest import nearest
from resight.store.items import Entry, open_crop
from resight.store.memo import Sample
from resight.store.selection import EVERYTHING, Moment, Names, Selection
from resight.store.store import Store

# So many searches share one pass over the vectors. Writers wait meanwhile, so fewer do if each is slow.
SEARCHED_AT_ONCE, RERANKED_AT_ONCE = 128, 16

# The name of a search, and the vectors of its person's pictures, shape (N, D).
Sought = tuple[str, FloatArray]


@dataclass(frozen=True)
class SearchSettings:
    """The choices that apply to each of some searches of a store.

    Attributes:
        like: Stored items of the person. They join the query, and are left out of the results.
        unlike: The ids of items that are someone else, which are left out too.
        query_camera: The camera that took the pictures.
    """

    top: int = 10
    metric: str = "cosine"
    rerank: str | None = None
    camera: Names = None
    after: Moment = None
    before: Moment = None
    like: Sequence[Entry] = ()
    unlike: Sequence[str] = ()
    query_camera: str | None = None


class StoreSearch(Store):
    """A store that can be searched. What it learns about its items is kept in its memo."""

    def search(self, name: str, vectors: FloatArray, **settings: Any) -> Hits:
        """One search, for the person whose pictures gave `vectors`. The settings are `SearchSettings`.

        Appending a picture, or an item to `like`, never loses a match.
        """
        return self.search_each([(name, vectors)], SearchSettings(**settings))[0]

    def search_each(self, people: Sequence[Sought], settings: SearchSettings) -> list[Hits]:
        """A search for each person, with the results that it would have by itself."""
        check_reranker(settings.rerank, self.model.info)
        for _, vectors in people:
            Embeddings(np.vstack([vectors, *(entry.vectors for entry in settings.like)]))  # Refuses NaN.
        searches, step = [], RERANKED_AT_ONCE if settings.rerank else SEARCHED_AT_ONCE
        for first in range(0, len(people), step):
            with self.reading():
                searches += _Batch(self, settings).search(people[first : first + step])
        return searches

    def judge(self, calibration: Calibration, where: Selection = EVERYTHING) -> Judge:
        """A calibration as it applies to these items, as they are now."""

        def cohort(sample: Sample) -> FloatArray | None:
            return cohort_for(
                calibration,
                self.count(),
                lambda rows: best_crop_vectors(self, sample.add(self.slots()[rows])),
            )

        def seldom(sample: Sample) -> float:
            recurrence = calibration.recurrence
            return seldom_share_of(self, recurrence, self.slots(where), sample) if recurrence else 1.0

        with self.reading():
            return Judge(
                calibration,
                self.pictures(where),
                self.memo.estimate(("seldom", calibration, where), self.count(where), seldom),
                self.memo.estimate(("cohort", calibration), self.count(), cohort),
            )

    def whitening(self, metric: str) -> FloatArray | None:
        """What `Space` needs for `metric`, fitted on the store's items."""

        def fit(sample: Sample) -> FloatArray | None:
            return whitening_for(
                metric, self.count(), lambda rows: self.vectors(sample.add(self.slots()[rows]))
            )

        with self.reading():
            return self.memo.estimate(("whitening", metric), self.count(), fit)

    def best_crops(self, hits: Hits) -> list[Image.Image]:
        return [open_crop(self.entry(hit.item.id).crops[0]) for hit in hits if hit.item]


class _Batch:
    """Searches with the same settings, of one state of a store."""

    def __init__(self, store: StoreSearch, settings: SearchSettings):
        self._store, self._settings = store, settings
        self._selected = store.filter(settings.camera, settings.after, settings.before)
        left_out = (*(entry.item.id for entry in settings.like), *settings.unlike)
        self._slots = store.slots(replace(self._selected, excluded=left_out))
        self._whitening = store.whitening(settings.metric) if len(self._slots) else None

    def search(self, people: Sequence[Sought]) -> list[Hits]:
        store, settings, calibration = self._store, self._settings, self._store.calibration
        biases = self._biases(people)
        queries = np.array([self._query(pictures, biases) for _, pictures in people], np.float32)
        like = [entry.vectors for entry in settings.like]
        parts = [judged_parts(pictures, like) if calibration else [] for _, pictures in people]
        means = np.array([part.vectors.mean(axis=0) for own in parts for part in own], np.float32)
        count = max(settings.top, RERANK_CANDIDATES if settings.rerank else 0)
        judged = nearest(store, means, max(settings.top, JUDGED), self._slots) if calibration else []
        if biases:
            shortlists = biases.nearest(queries, count, self._slots)
        elif settings.metric == "cosine" and not settings.rerank and np.array_equal(queries, means):
            shortlists = [slots[:count] for slots in judged]
        else:
            shortlists = nearest(store, queries, count, self._slots, settings.metric, self._whitening)
        searches = [
            self._hits(person, query, shortlist, biases)
            for person, query, shortlist in zip(people, queries, shortlists, strict=True)
        ]
        if not calibration:
            return searches
        judge, neighbours = store.judge(calibration, self._selected), iter(judged)
        return [
            _with_verdict(hits, judge, gather_evidence(store, judge, own, list(islice(neighbours, len(own)))))
            for hits, own in zip(searches, parts, strict=True)
        ]

    def _cameras(self, pictures: FloatArray) -> list[str]:
        """The camera of each of a query's pictures, and then of each of its items."""
        like = [entry.item.camera for entry in self._settings.like]
        return [self._settings.query_camera or ""] * len(pictures) + like

    def _biases(self, people: Sequence[Sought]) -> CameraBiases | None:
        """The store's biases, if a camera of the queries has one. Otherwise the plain search is better."""
        cameras = {camera for _, pictures in people for camera in self._cameras(pictures) if camera}
        # The other metrics, and the walk's scorer, are defined on the model's own vectors.
        if not cameras or self._settings.metric != "cosine" or self._settings.rerank == "walk":
            return None
        biases = CameraBiases(self._store) if len(self._slots) else None
        return biases if biases and any(map(biases.covers, cameras)) else None

    def _query(self, pictures: FloatArray, biases: CameraBiases | None) -> FloatArray:
        """The mean of a query's crops."""
        like = self._settings.like
        parts = np.vstack([pictures, *(entry.mean for entry in like)])
        crops = np.array([1] * len(pictures) + [len(entry.vectors) for entry in like], np.float32)
        unbiased = biases.remove(parts, self._cameras(pictures)) if biases else parts
        return np.asarray(crops @ unbiased / crops.sum())

    def _hits(
        self, person: Sought, query: FloatArray, shortlist: IntArray, biases: CameraBiases | None
    ) -> Hits:
        """One search's results, chosen from the slots of its shortlist."""
        (name, pictures), store, settings = person, self._store, self._settings
        # Without a picture, the first item is the question and not an answer.
        sightings = tuple(entry.item.id for entry in settings.like[0 if len(pictures) else 1 :])
        confirmed = tuple(store.items(replace(self._selected, ids=sightings))) if sightings else ()
        if not len(shortlist):
            return Hits(name, (), 0, confirmed=confirmed)
        stored = sorted(
            zip(store.items_at(shortlist), store.vectors(shortlist), strict=True),
            key=lambda pair: (pair[0].file, pair[0].first, pair[0].track or 0, pair[0].id),
        )
        items, gallery = [item for item, _ in stored], np.array([vector for _, vector in stored])
        seen_by = [item.camera for item in items]
        if biases:
            gallery = biases.remove(gallery, seen_by)
        space = Space(np.vstack([gallery, query]), settings.metric, self._whitening)
        cameras = np.array([*seen_by, self._cameras(pictures)[0] or folder.query_camera(name)])
        order, distances = next(
            nearest_items(space, len(gallery), settings.top, settings.rerank, store.model.info, cameras)
        )
        results = tuple(
            Hit(rank, items[row].source, distance, items[row])
            for rank, (row, distance) in enumerate(zip(order, distances.tolist(), strict=True), start=1)
        )
        return Hits(name, results, len(self._slots), confirmed=confirmed)


def _with_verdict(hits: Hits, judge: Judge, evidence: Evidence) -> Hits:
    matches = len(evidence.matches) + len(hits.confirmed)
    return replace(
        hits,
        results=tuple(replace(hit, match=bool(hit.item and hit.item.id in evidence.matches)) for hit in hits),
        threshold=judge.threshold(),
        matches=matches,
        outcome=judge.outcome(matches > 0, evidence.nearest),
    )
