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


def balanced_visits(visits: IntArray, datasets: IntArray) -> IntArray:
    """Visit small datasets' identities more often, so that each set's share goes with the root of its size.

    Args:
        visits: How often an epoch would visit each identity.
        datasets: Each identity's dataset, numbered from 0.

    >>> balanced_visits(np.array([9, 7, 1]), np.array([0, 0, 1])).tolist()
    [9, 7, 4]
    """
    sizes = np.bincount(datasets, visits)
    wanted = visits * np.sqrt(sizes.max() / sizes)[datasets]
    # Rounding the running total keeps each dataset's sum, where rounding each value would not.
    return np.diff(np.cumsum(wanted).round(), prepend=0).astype(int)


class IdentitySampler:
    """A sampler of batches in which an epoch visits every image, or every identity once.

    An identity with fewer than K images repeats some, and with fewer than P identities the batch shrinks.
    An epoch's last, short batch is dropped.

    Args:
        labels: Each image's identity, numbered from 0 without gaps.
        datasets: Each image's dataset, numbered from 0, where there are several to balance.
    """

    def __init__(
        self,
        labels: IntArray,
        cameras: TextArray,
        settings: BatchSettings,
        seed: int,
        datasets: IntArray | None = None,
    ):
        self.labels, self._cameras, self._settings, self._seed = labels, cameras, settings, seed
        sizes = np.bincount(labels)
        self._members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
        visits = -(-sizes // settings.images) if settings.epoch == "images" else np.ones_like(sizes)
        self._visits: IntArray = visits
        if datasets is not None and settings.balance:
            self._visits = balanced_visits(self._visits, datasets[[own[0] for own in self._members]])
        self.identities = len(sizes)
        self.identities_per_batch = min(settings.identities, len(sizes))
        self.steps_per_epoch = int(self._visits.sum()) // self.identities_per_batch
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
        used = order[: self.steps_per_epoch * self.identities_per_batch]
        return np.concatenate(sets)[used].reshape(self.steps_per_epoch, -1)
