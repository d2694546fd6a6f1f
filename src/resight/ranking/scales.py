"""Normalised distances, which mean much the same at every site and for every person.

The cosine distance that separates two people is smaller for plain clothes, which have many near neighbours.
A vector's scale is its mean distance to its nearest strangers, and a pair's distance is divided by the mean
of its two scales. This is score normalisation, as in speaker verification, or local scaling.
"""

import numpy as np

from resight.arrays import FloatArray, IntArray

# A cohort's members between these shares of it, counted from the nearest, give a vector's scale.
BAND = (0.005, 0.02)


def normalised[Distances: (float, FloatArray)](
    distances: Distances, scales: Distances, other_scales: Distances
) -> Distances:
    """Cosine distances as shares of the two sides' mean scale.

    >>> normalised(0.25, 0.4, 0.6)
    0.5
    """
    return 2 * distances / (scales + other_scales)


def cohort_scales(distances: FloatArray) -> FloatArray:
    """Each vector's scale, from its row of cosine distances to a cohort of other pictures.

    The neighbours are counted in shares of the cohort, so a scale does not depend on the cohort's size.
    """
    start, stop = (round(share * distances.shape[1]) + 1 for share in BAND)
    nearest = np.sort(np.partition(distances, stop, axis=1)[:, : stop + 1], axis=1)
    return np.asarray(nearest[:, start:].mean(axis=1))


def spread_rows(count: int, limit: int) -> IntArray:
    """At most `limit` of `count` row numbers, evenly spaced."""
    return np.linspace(0, count - 1, min(count, limit), dtype=int)
