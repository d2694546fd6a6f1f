"""From a step's number to its batch of pixels and labels."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from resight.arrays import IntArray, Pixels
from resight.data.images import Picture, load_pixels
from resight.errors import ResightError
from resight.recipes.schema import Recipe
from resight.training.data.sampling import IdentitySampler
from resight.training.data.splicing import splice_batch
from resight.training.distributed import SINGLE_PROCESS, Distributed

CACHE_BYTES = 4 << 30


class Batch(NamedTuple):
    """This process's share of the pictures, uint8 (B, H, W, 3), and the labels of the whole batch."""

    pixels: Tensor
    labels: Tensor


class PixelCache:
    """Pictures at the network's size, each decoded once, as far as 4 GiB hold them.

    Args:
        picture: Gives the picture with a given number.
    """

    def __init__(self, picture: Callable[[int], Picture], size: tuple[int, int]):
        self._picture, self._size = picture, size
        self._room = CACHE_BYTES // (size[0] * size[1] * 3)
        self._kept: dict[int, Pixels] = {}

    def take(self, numbers: IntArray) -> Pixels:
        missing = sorted(set(numbers.tolist()) - self._kept.keys())
        with ThreadPoolExecutor(4) as pool:
            decoded = pool.map(lambda number: load_pixels(self._picture(number), self._size), missing)
            fresh = dict(zip(missing, decoded, strict=True))
        if len(self._kept) < self._room:
            self._kept |= fresh
        return np.stack([fresh[n] if n in fresh else self._kept[n] for n in numbers.tolist()])


class BatchLoader:
    """The batches of a run. Each depends on the seed and the step alone, so a run resumes exactly."""

    def __init__(
        self,
        recipe: Recipe,
        sampler: IdentitySampler,
        pixels: PixelCache,
        distributed: Distributed = SINGLE_PROCESS,
    ):
        if sampler.identities_per_batch % distributed.world_size:
            raise ResightError(
                f"A batch of {sampler.identities_per_batch} identities cannot be shared among "
                f"{distributed.world_size} processes. Set batch.identities to a multiple of that."
            )
        self._recipe, self._sampler, self._pixels, self._distributed = recipe, sampler, pixels, distributed
        self.steps_per_epoch = sampler.steps_per_epoch

    def load(self, step: int) -> Batch:
        numbers = self._sampler.batch(step)
        own_share = np.split(numbers, self._distributed.world_size)[self._distributed.rank]
        pixels, labels = self._pixels.take(own_share), self._sampler.labels[numbers]
        if self._recipe.augment.splice:
            pixels, labels = splice_batch(pixels, labels, self._sampler.identities, self._recipe, step)
        return Batch(torch.from_numpy(pixels), torch.from_numpy(labels))

    def prefetched(self, first_step: int) -> Generator[Batch]:
        """Every batch from `first_step` on, each loaded during the step before it."""
        with ThreadPoolExecutor(1) as loader:
            following = loader.submit(self.load, first_step)
            for step in count(first_step + 1):
                ready, following = following.result(), loader.submit(self.load, step)
                yield ready
