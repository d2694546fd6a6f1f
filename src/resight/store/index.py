"""The index of a large store: for each vector, a code of bits that is quick to scan.

A bit says on which side of a random plane the vector lies (SimHash; Charikar, 2002). Two vectors at an angle
θ differ in each bit with probability θ / π, so a code with too many different bits rules its item out. The
planes are the same for every store. Nothing is learned from the items, so the index is never rebuilt, and an
erased item leaves nothing in it. Codes lie in the same slots as their vectors.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.arrays import FloatArray, IntArray
from resight.formats.atomic import atomic_path
from resight.progress import progress_bar
from resight.ranking.distances import chunks, unit
from resight.ranking.neighbours import smallest
from resight.store.catalog import State
from resight.store.vectors import RowFile

EXACT_UP_TO = 50_000
# The index is deleted when the store shrinks to this share of the size that needs one.
KEPT_DOWN_TO = 0.8
# A code is kept in three parts. The first is scanned for every item, and each later one for fewer items.
PART_BITS = (128, 384, 1536)
BITS = sum(PART_BITS)
# An item is ruled out once its count of different bits is this many standard deviations too high.
DEVIATIONS = 2.5
# After each part, at most about this many of the likeliest items go on, which bounds a query's time.
MOST_KEPT = (250_000, 30_000, 1500)
# A guess at the nearest items looks at this many codes, and ten more for each item asked for.
GUESSED_AMONG = 300
CODED_AT_ONCE, COMPARED_WORDS, MOST_UNMAPPED = 8192, 1 << 16, 200

# Gives the cosine distances from the query to the items in some slots.
Measure = Callable[[IntArray], FloatArray]


@lru_cache(maxsize=2)
def _rotation(width: int) -> tuple[FloatArray, NDArray[np.complex64]]:
    """The random signs and phases that define the planes. They come from a hash, so they never change."""
    length = BITS * math.ceil(width / BITS)
    levels = np.frombuffer(hashlib.shake_128(b"resight index").digest(length // 2 + 1 + width), np.uint8)
    signs = np.where(levels[:width] < 128, 1, -1).astype(np.float32)
    return signs, np.exp(2j * np.pi * levels[width:] / 256).astype(np.complex64)


def _code_parts(vectors: FloatArray) -> list[IntArray]:
    """The parts of the codes of vectors, as 64-bit words along the last axis.

    The planes are the rows of a circulant matrix (Yu et al., 2014), so two Fourier transforms apply them all.
    """
    signs, phases = _rotation(vectors.shape[-1])
    padded = np.zeros((*vectors.shape[:-1], 2 * (len(phases) - 1)), np.float32)
    padded[..., : len(signs)] = vectors * signs
    # Without `norm`, NumPy works in double precision, at a third of the speed.
    spectra = np.fft.rfft(padded, norm="ortho")
    words = np.packbits(np.fft.irfft(spectra * phases, norm="ortho")[..., :BITS] > 0, axis=-1).view("<u8")
    return np.split(words, np.cumsum(PART_BITS[:-1]) // 64, axis=-1)


def _different_bits(codes: IntArray, code: IntArray, slots: IntArray | None = None) -> IntArray:
    """The Hamming distance from `code` to each row of `codes`, or to the rows `slots`."""
    distances = np.empty(len(codes if slots is None else slots), np.min_scalar_type(64 * len(code)))
    step = COMPARED_WORDS // len(code)
    # NumPy is slow along short rows. So the code is repeated instead of broadcast, and the counts of
    # neighbouring words are added in the top byte of one product.
    repeated = np.tile(code, (min(step, len(distances)), 1))
    for start in range(0, len(distances), step):
        some = slice(start, start + step)
        rows = codes[some] if slots is None else codes.take(slots[some], axis=0)
        counts = np.bitwise_count(rows ^ repeated[: len(rows)]).view(np.uint16)
        counts *= 0x0101
        counts >>= 8
        distances[some] = counts[:, 0] if counts.shape[1] == 1 else np.einsum("ij->i", counts)
    return distances


class Candidates(NamedTuple):
    """Items that are not yet ruled out, and in how many of the bits compared so far each one differs."""

    slots: IntArray
    different: IntArray

    def within(self, part: int, distance: float, count: int) -> Candidates:
        """Those that may be within this cosine distance of the query, going by the parts up to `part`."""
        bits, chance = sum(PART_BITS[: part + 1]), math.acos(np.clip(1 - distance, -1, 1)) / math.pi
        limit = math.ceil(bits * chance + DEVIATIONS * math.sqrt(bits * chance * (1 - chance)))
        rows = np.flatnonzero(self.different <= limit)
        if len(rows) > (most := MOST_KEPT[part] + count):
            limit = int(np.searchsorted(np.bincount(self.different[rows]).cumsum(), most))
            rows = np.flatnonzero(self.different <= limit)
        return Candidates(self.slots[rows], self.different[rows])


class Guess(NamedTuple):
    """As many near items as were asked for, and the cosine distance of the furthest."""

    slots: IntArray
    distance: float


def _paths(folder: Path) -> list[Path]:
    return [folder / f"index-{bits}.bits" for bits in PART_BITS]


class Index:
    """The index in a folder, with a file for each part of the codes."""

    def __init__(self, folder: Path):
        self.files = [
            RowFile(path, bits // 64, "<u8") for path, bits in zip(_paths(folder), PART_BITS, strict=True)
        ]

    def write(self, slot: int, vectors: FloatArray) -> None:
        """Store the codes of the vectors that lie in consecutive slots from `slot` on."""
        batches = [_code_parts(vectors[some]) for some in chunks(len(vectors), BITS)]
        for file, parts in zip(self.files, zip(*batches, strict=True), strict=True):
            file.write(slot, np.vstack(parts))

    def shortlist(self, query: FloatArray, slots: IntArray, count: int, measure: Measure) -> IntArray:
        """Those of the ascending `slots` that may be among the `count` nearest, still ascending.

        A guess at the nearest items sets a distance that the true ones cannot exceed, and the items whose
        codes allow that distance are kept. So a query that is near to nothing takes longer.
        """
        end, mapped = int(slots[-1]) + 1, min(file.mapped_rows for file in self.files)
        # Mapping the files anew after each addition would cost more than measuring the newest items in full.
        end = mapped if 0 < end - mapped <= MOST_UNMAPPED < len(slots) else end
        slots, newest = np.split(slots, [np.searchsorted(slots, end)])
        parts = [(file.matrix(end), code) for file, code in zip(self.files, _code_parts(query), strict=True)]
        different = _different_bits(*parts[0])
        candidates = Candidates(slots, different if len(slots) == end else different[slots])
        guess = _guess(candidates, parts[1:], count, measure)
        candidates = candidates.within(0, guess.distance, count)
        for part in range(1, len(parts)):
            different = candidates.different + _different_bits(*parts[part], candidates.slots)
            candidates = Candidates(candidates.slots, different).within(part, guess.distance, count)
            if len(candidates.slots) > 10 * count:
                # More bits give a better guess, and so a tighter limit.
                again = _guess(candidates, parts[part + 1 :], count, measure)
                guess = again if again.distance < guess.distance else guess
                candidates = candidates.within(part, guess.distance, count)
        return np.append(np.union1d(candidates.slots, guess.slots), newest)


def _guess(
    candidates: Candidates, later_parts: Sequence[tuple[IntArray, IntArray]], count: int, measure: Measure
) -> Guess:
    """Complete the most promising codes with `later_parts`, and measure the best of those in full."""
    rows = smallest(candidates.different[None], GUESSED_AMONG + 10 * count)[0]
    slots = candidates.slots[rows]
    different = candidates.different[rows] + sum(_different_bits(*part, slots) for part in later_parts)
    best = slots[np.argsort(different)[: count + 10]]
    distances = measure(best)
    order = np.argsort(distances)[:count]
    return Guess(best[order], float(distances[order[-1]]))


class AxesIndex:
    """The index that release 0.4.0 built. It is searched as it is, until the store's next change replaces it.

    It holds each vector's direction along the store's principal axes, in two halves. Its `.npy` file holds
    the mean and then the axes.
    """

    COMPLETED, MEASURED = 3000, 200

    def __init__(self, folder: Path, number: int):
        projection = np.load(folder / f"index-{number}.npy")
        self._mean, self._axes = projection[0], projection[1:]
        widths = {"head": (len(self._axes) + 1) // 2, "tail": len(self._axes) // 2}
        self._files = [RowFile(folder / f"index-{number}.{half}", width) for half, width in widths.items()]

    def shortlist(self, query: FloatArray, slots: IntArray, count: int, measure: Measure) -> IntArray:
        """Those of the ascending `slots` whose directions are most like the query's, still ascending."""
        heads, tails = (file.matrix(int(slots[-1]) + 1) for file in self._files)
        head, tail = np.array_split((self._mean - unit(query)) @ self._axes.T, 2)
        unlikeness = (heads @ head)[slots]
        kept = smallest(unlikeness[None], max(self.COMPLETED, 6 * count))[0]
        slots, unlikeness = slots[kept], unlikeness[kept] + tails[slots[kept]] @ tail
        best: IntArray = np.sort(slots[smallest(unlikeness[None], max(self.MEASURED, 3 * count))[0]])
        return best


def open_index(folder: Path) -> Index | None:
    """The index that a writer must keep in step with the vectors, if there is one."""
    return None if index_identity(folder) is None else Index(folder)


def index_identity(folder: Path) -> int | None:
    """A number that tells the folder's index from an earlier one, or None if it has no whole index."""
    try:
        return hash(tuple(path.stat().st_ino for path in _paths(folder)))
    except FileNotFoundError:
        return None


def build_index_if_due(folder: Path, state: State, vectors: RowFile) -> None:
    """Build an index if the store has grown past exact search and has none."""
    if state.slots <= EXACT_UP_TO or index_identity(folder) is not None:
        return
    index = Index(folder)
    # The index counts as whole once all its files exist, so one of them gets its name last.
    with atomic_path(index.files[0].path) as scratch, progress_bar("Indexing", state.slots) as show:
        index.files[0].path = scratch
        for first in range(0, state.slots, CODED_AT_ONCE):
            index.write(first, vectors.run(first, min(CODED_AT_ONCE, state.slots - first)))
            show(first + CODED_AT_ONCE, "")


def sweep_index(folder: Path, state: State) -> None:
    """Erase the codes past the last slot, and the files of any index that is not whole or not needed."""
    is_kept = state.slots > KEPT_DOWN_TO * EXACT_UP_TO and index_identity(folder) is not None
    for file in Index(folder).files if is_kept else ():
        file.keep(state.slots)
    for path in folder.glob("index-*"):
        if not (is_kept and path in _paths(folder)) and path.stem != f"index-{state.index}":
            path.unlink()
