"""Any number of vectors that lie as a model's real ones do."""

from collections.abc import Iterator

import numpy as np

from resight import Embeddings
from resight.arrays import FloatArray, IntArray

PICTURES_EACH = 20


def people(real: Embeddings, count: int, batch: int) -> Iterator[tuple[FloatArray, IntArray]]:
    """Vectors and their identities, `batch` at a time, in a random order.

    A person's centre is drawn from a Gaussian with the mean and covariance of the real people's centres.
    A picture adds to it a mix of two real pictures' offsets from their own centres.
    """
    random = np.random.default_rng(0)
    names, labels = np.unique(real.identities, return_inverse=True)
    centres = np.stack([real.vectors[labels == label].mean(axis=0) for label in range(len(names))])
    offsets = (real.vectors - centres[labels])[real.identities != "0000"]
    mean = centres.mean(axis=0)
    mixtures = random.standard_normal((count // PICTURES_EACH, len(centres)), np.float32)
    drawn = mean + mixtures @ (centres - mean) / len(centres) ** 0.5
    for start in range(0, count, batch):
        identities = random.integers(len(drawn), size=min(batch, count - start))
        first, second = random.integers(len(offsets), size=(2, len(identities)))
        yield drawn[identities] + (offsets[first] + offsets[second]) * 0.5**0.5, identities
