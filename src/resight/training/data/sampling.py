"""Batches of P identities × K images. Each depends on the seed and step alone, so runs resume exactly."""

import numpy as np

from resight.arrays import IntArray, TextArray
from resight.recipes.schema import BatchSettings


def spread(groups: IntArray | TextArray, random: np.random.Generator) -> IntArray:
    """A random order of items that spaces each group's members evenly through it."""
    shuffled = random.permutation(len(groups))
    _, codes, sizes = np.unique(groups[shuffled], return_inverse=True, return_counts=True)
    turn = np.argsort(np.argsort(codes, kind="stable")) - (np.cumsum(sizes) - sizes)[codes]
    return shuffled[np.argsort((turn + random.random(len(sizes))[codes]) / sizes[codes])]


class IdentitySampler:
    """An epoch visits every image, or every identity once. A last, short batch is dropped.

    An identity with fewer than K images repeats some, and with fewer than P identities the batch shrinks.

    Args:
        labels: Each image's identity, numbered from 0 without gaps.
    """

    def __init__(self, labels: IntArray, cameras: TextArray, settings: BatchSettings, seed: int):
        self._cameras, self._settings, self._seed = cameras, settings, seed
        sizes = np.bincount(labels)
        self._members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
        self._visits = -(-sizes // settings.images) if settings.epoch == "images" else np.ones_like(sizes)
        self._identities = min(settings.identities, len(sizes))
        self.steps_per_epoch = int(self._visits.sum()) // self._identities
        self._epochs: dict[int, IntArray] = {}

    def batch(self, step: int) -> IntArray:
        """Image numbers, with the K of each identity side by side."""
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch not in self._epochs:
            self._epochs = {epoch: self._draw(np.random.default_rng([self._seed, epoch]))}
        batch: IntArray = self._epochs[epoch][position]
        return batch

    def _draw(self, random: np.random.Generator) -> IntArray:
        sets = []
        for members, visits in zip(self._members, self._visits, strict=True):
            mix = self._settings.across_cameras
            order = spread(self._cameras[members], random) if mix else random.permutation(len(members))
            sets.append(np.resize(members[order], (visits, self._settings.images)))
        order = spread(np.repeat(np.arange(len(sets)), self._visits), random)
        return np.concatenate(sets)[order[: self.steps_per_epoch * self._identities]].reshape(
            self.steps_per_epoch, -1
        )
