"""Probe-to-gallery optimisation at test time: a random walk over a shortlist, scored by the model."""

from collections.abc import Iterator, Sequence

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.formats.model_info import PairScorer, Part
from resight.ranking.distances import Space
from resight.ranking.neighbours import smallest


def random_walk(initial: FloatArray, affinity_logits: FloatArray, weight: float) -> FloatArray:
    """y* = (1 − λ)(I − λW)⁻¹ y⁰, where W is the softmax of each item's logits with the others.

    Args:
        initial: y⁰, the probe's score with each gallery item, shape (G,).
        affinity_logits: Gallery-to-gallery "same" logits, shape (G, G).
        weight: λ.
    """
    if len(initial) == 1:
        return initial
    identity = np.eye(len(initial))
    logits = np.where(identity, -np.inf, affinity_logits)
    affinity = np.exp(logits - logits.max(axis=1, keepdims=True))
    affinity /= affinity.sum(axis=1, keepdims=True)
    return (1 - weight) * np.linalg.solve(identity - weight * affinity, initial)


class WalkRanking:
    """Each query's nearest items, reordered by the walk, at distances in 0–1. The rest follow, past 1.

    It is given vectors only, so no label can reach the ranking.
    """

    def __init__(self, space: Space, scorer: PairScorer, parts: Sequence[Part]):
        self._space, self._scorer, self._parts = space, scorer, parts[: len(scorer.weights)]
        self._weights = [np.array(weights, dtype=np.float32) for weights in scorer.weights]

    def fused_logits(self, probe: FloatArray, gallery: FloatArray) -> FloatArray:
        """The log-odds that each gallery vector, shape (G, D), shows the probe's person."""
        scorer = self._scorer
        fused = np.full(len(gallery), scorer.fusion_bias)
        groups = zip(self._parts, self._weights, scorer.biases, scorer.fusion, strict=True)
        for part, (different, same), biases, share in groups:
            offsets = gallery[:, part.start : part.stop] - probe[part.start : part.stop]
            squares = np.square(offsets)
            initial = squares @ (same - different) + (biases[1] - biases[0])
            # w·(a − b)² = w·a² + w·b² − 2(wa)·b. Terms that are constant along a row cancel in the softmax.
            affinity_logits = squares @ same - 2 * (offsets * same) @ offsets.T
            fused += share * random_walk(initial, affinity_logits, scorer.walk_weight)
        return fused

    def blocks(self, rows: IntArray, columns: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        vectors = self._space.vectors
        for some, block in self._space.blocks(rows, columns):
            distances = block.astype(np.float64) + 1
            for row, item, shortlist in zip(
                distances, some, smallest(block, self._scorer.shortlist), strict=True
            ):
                logits = self.fused_logits(vectors[item], vectors[columns[shortlist]])
                # In the order of the probability of "different", which itself would round to ties.
                row[shortlist] = 0.5 - 0.5 * logits / (1 + np.abs(logits))
            yield some, distances
