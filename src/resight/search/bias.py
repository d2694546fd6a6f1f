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
from resight.store import index
from resight.store.nearest import nearest
from resight.store.selection import Selection
from resight.store.store import Store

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
    """

    names: TextArray
    numbers: IntArray

    @classmethod
    def of(cls, store: Store) -> "SlotCameras":
        spellings = list(store.cameras())
        names, positions = np.unique([camera_key(name) for name in spellings], return_inverse=True)
        numbers = np.full(int(store.slots().max(initial=-1)) + 1, -1, np.int32)
        for name, position in zip(spellings, positions, strict=True):
            numbers[store.slots(Selection(cameras=(name,)))] = position
        return cls(names, numbers)


class CameraBiases:
    """The biases of a store's cameras, at one version of it."""

    def __init__(self, store: Store, cameras: SlotCameras):
        self._store, self._cameras, self._biases = store, cameras, {}
        if len(cameras.names) > 1:
            each = max(SAMPLE // len(cameras.names), FEWEST_PER_CAMERA)
            members = (np.flatnonzero(cameras.numbers == number) for number in range(len(cameras.names)))
            sample = np.concatenate([slots[spread_rows(len(slots), each)] for slots in members])
            names = cameras.names[cameras.numbers[sample]]
            self._biases = camera_norm.camera_biases(store.vectors(sample), names)

    def covers(self, camera: str) -> bool:
        """Whether this camera has a bias of its own."""
        return bool(camera) and camera_key(camera) in self._biases

    def remove(self, vectors: FloatArray, cameras: Sequence[str]) -> FloatArray:
        """Unit vectors without the biases of their cameras."""
        return camera_norm.remove_biases(
            vectors, np.array([camera_key(name) for name in cameras]), self._biases
        )

    def nearest(self, query: FloatArray, count: int, where: Selection) -> IntArray:
        """The slots of the items nearest to `query`, which has lost its bias, once they lose theirs."""
        slots, site = self._store.slots(where), self._biases[camera_norm.UNKNOWN_CAMERA]
        if len(slots) > index.EXACT_UP_TO:
            as_stored = site + unit(query) * np.sqrt(1 - site @ site)
            slots = np.sort(nearest(self._store, as_stored, count + SPARE_CANDIDATES, where))
        likeness = np.empty(len(slots), np.float32)
        matrix = self._store.vector_file.matrix(len(self._cameras.numbers))
        for number, name in enumerate(self._cameras.names.tolist()):
            rows = np.flatnonzero(self._cameras.numbers[slots] == number)
            for some in chunks(len(rows), len(query)):
                likeness[rows[some]] = _likeness(matrix[slots[rows[some]]], self._biases[name], query)
        return np.asarray(slots[smallest(-likeness[None], count)[0]])


def _likeness(vectors: FloatArray, bias: FloatArray, query: FloatArray) -> FloatArray:
    """`unit(unit(vectors) - bias) @ query`, from three products, which is several times quicker."""
    lengths = np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-20)
    squared_lengths = 1 - 2 * (vectors @ bias) / lengths + bias @ bias
    return np.asarray(
        ((vectors @ query) / lengths - bias @ query) / np.sqrt(np.maximum(squared_lengths, 1e-12))
    )
