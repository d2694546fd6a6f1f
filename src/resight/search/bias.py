"""Search a store with each camera's bias removed from its vectors.

The biases are worked out from a sample of the current items and are never saved, so they follow the store as
it grows, and an erased item leaves no trace in them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resight.arrays import FloatArray, IntArray, TextArray
from resight.data.spellings import camera_key
from resight.ranking import camera_norm
from resight.ranking.distances import chunks, unit
from resight.ranking.neighbours import smallest
from resight.ranking.scales import spread_rows
from resight.search.nearest import nearest
from resight.store import index
from resight.store.memo import Sample
from resight.store.selection import Selection
from resight.store.store import Store
from resight.store.vectors import READ_SINGLY

# About this many vectors are sampled in all, but no fewer from a camera than its mean needs.
SAMPLE, FEWEST_PER_CAMERA = 8192, 200
# In a store with an index, the plain search proposes this many more items than are wanted.
SPARE_CANDIDATES = 1000


@dataclass(frozen=True, eq=False)
class SlotCameras:
    """Which camera each of a store's items is from.

    Attributes:
        names: The cameras, with one name for all spellings of each.
        numbers: For each slot, its camera's position in `names`.
        counts: How many items each camera has.
    """

    names: TextArray
    numbers: IntArray
    counts: IntArray

    @classmethod
    def of(cls, store: Store) -> SlotCameras:
        return store.memo.exact("slot cameras", lambda: cls._read(store))

    @classmethod
    def _read(cls, store: Store) -> SlotCameras:
        spellings = store.camera_names()
        names, positions = np.unique([camera_key(name) for name in spellings], return_inverse=True)
        numbers = np.full(int(store.slots().max(initial=-1)) + 1, -1, np.int32)
        counts = np.zeros(len(names), int)
        for name, position in zip(spellings, positions, strict=True):
            slots = store.slots(Selection(cameras=(name,)))
            numbers[slots] = position
            counts[position] += len(slots)
        return cls(names, numbers, counts)


class CameraBiases:
    """The biases of a store's cameras, at one version of it."""

    def __init__(self, store: Store):
        cameras = SlotCameras.of(store)
        self._store, self._cameras = store, cameras
        # A camera that is new, or has doubled its items, needs a new estimate however large the store is.
        sizes = tuple(zip(cameras.names.tolist(), map(int.bit_length, cameras.counts.tolist()), strict=True))
        self._biases = store.memo.estimate(("camera biases", sizes), store.count(), self._estimate)

    def _estimate(self, sample: Sample) -> dict[str, FloatArray]:
        names, numbers = self._cameras.names, self._cameras.numbers
        if len(names) < 2:
            return {}
        each = max(SAMPLE // len(names), FEWEST_PER_CAMERA)
        members = (np.flatnonzero(numbers == number) for number in range(len(names)))
        slots = sample.add(np.concatenate([own[spread_rows(len(own), each)] for own in members]))
        return camera_norm.camera_biases(self._store.vectors(slots), names[numbers[slots]])

    def covers(self, camera: str) -> bool:
        """Whether this camera has a bias of its own."""
        return bool(camera) and camera_key(camera) in self._biases

    def remove(self, vectors: FloatArray, cameras: Sequence[str]) -> FloatArray:
        """Unit vectors without the biases of their cameras."""
        return camera_norm.remove_biases(
            vectors, np.array([camera_key(name) for name in cameras]), self._biases
        )

    def nearest(self, queries: FloatArray, count: int, slots: IntArray) -> list[IntArray]:
        """For each query, which has lost its bias, the nearest of `slots` once they lose theirs."""
        if len(slots) <= index.EXACT_UP_TO:
            return self._nearest_among(queries, count, slots)
        site = self._biases[camera_norm.UNKNOWN_CAMERA]
        as_stored = site + unit(queries) * np.sqrt(1 - site @ site)
        proposed = nearest(self._store, as_stored, count + SPARE_CANDIDATES, slots)
        return [
            self._nearest_among(query[None], count, np.sort(own))[0]
            for query, own in zip(queries, proposed, strict=True)
        ]

    def _nearest_among(self, queries: FloatArray, count: int, slots: IntArray) -> list[IntArray]:
        unlikeness = np.empty((len(queries), len(slots)), np.float32)
        file, cameras = self._store.vector_file, self._cameras.numbers[slots]
        # A few scattered rows are quicker to read than to map.
        rows = file.read if len(slots) <= READ_SINGLY else file.matrix(len(self._cameras.numbers)).__getitem__
        for number, name in enumerate(self._cameras.names.tolist()):
            columns = np.flatnonzero(cameras == number)
            for some in chunks(len(columns), queries.shape[1]):
                vectors = rows(slots[columns[some]])
                unlikeness[:, columns[some]] = -_likeness(queries, vectors, self._biases[name])
        return list(slots[smallest(unlikeness, count)])


def _likeness(queries: FloatArray, vectors: FloatArray, bias: FloatArray) -> FloatArray:
    """`queries @ unit(unit(vectors) - bias).T`, from three products, which is several times quicker."""
    lengths = np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-20)
    squared_lengths = 1 - 2 * (vectors @ bias) / lengths + bias @ bias
    products = (queries @ vectors.T) / lengths - (queries @ bias)[:, None]
    return np.asarray(products / np.sqrt(np.maximum(squared_lengths, 1e-12)))
