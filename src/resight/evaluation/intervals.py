"""How far a mean score could move with another draw of people."""

import numpy as np

from resight.arrays import FloatArray, IntArray, TextArray

RESAMPLES = 2000


def identity_interval(values: FloatArray, identities: IntArray | TextArray) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean of per-query `values`.

    Whole identities are resampled, since queries of one person succeed and fail together. Given the
    differences between two systems' values, it is the paired interval of their gap.
    """
    _, group, sizes = np.unique(identities, return_inverse=True, return_counts=True)
    totals = np.bincount(group, values)
    draws = np.random.default_rng(0).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    low, high = np.quantile(totals[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)
