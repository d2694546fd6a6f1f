"""Camera normalisation (Song et al., 2025): remove what all of one camera's vectors have in common.

A camera's light, angle and background shift every vector from it in the same direction. The mean over the
people that the camera saw estimates that shift, and needs no labels.
"""

import math
from collections.abc import Mapping

import numpy as np

from resight.arrays import FloatArray, TextArray
from resight.ranking.distances import unit

UNKNOWN_CAMERA = ""
# A site with fewer vectors from known cameras than this is left as it is.
FEWEST_VECTORS = 100
# The mean of n people counts for n / (n + SHRINKAGE), since that of a few is mostly their own look.
SHRINKAGE = 20
# Two vectors of a camera count as one person below this share of the usual distance between its vectors.
SAME_PERSON = 0.3
# More vectors than this from one camera do not improve its mean.
SAMPLE = 1024


def camera_biases(vectors: FloatArray, cameras: TextArray) -> dict[str, FloatArray]:
    """Each camera's bias, shape (D,), and under `UNKNOWN_CAMERA` the mean of the whole site.

    The fewer people a camera saw, the nearer its bias is to the site's mean. All cameras get a bias or none
    does, because vectors with and without one compare badly. None does where there is only one camera.

    Args:
        vectors: Shape (N, D), of any length.
        cameras: Each vector's camera, shape (N,). Empty text is an unknown camera.
    """
    known = cameras != UNKNOWN_CAMERA
    names = np.unique(cameras[known]).tolist()
    if len(names) < 2 or np.count_nonzero(known) < FEWEST_VECTORS:
        return {}
    members = (np.flatnonzero(cameras == name) for name in names)
    samples = [unit(vectors[rows[:: math.ceil(len(rows) / SAMPLE)]]) for rows in members]
    # The variance of unit vectors is the mean cosine distance between them.
    radius = SAME_PERSON * max(float(sample.var(axis=0).sum()) for sample in samples)
    weights = [_person_weights(sample, radius) for sample in samples]
    people = np.array([weight.sum() for weight in weights])
    totals = np.stack([weight @ sample for weight, sample in zip(weights, samples, strict=True)])
    site_mean = totals.sum(axis=0) / people.sum()
    site_bias = totals.sum(axis=0) / (people.sum() + SHRINKAGE)
    offsets = (totals - people[:, None] * site_mean) / (people[:, None] + SHRINKAGE)
    return {UNKNOWN_CAMERA: site_bias} | dict(zip(names, site_bias + offsets, strict=True))


def _person_weights(vectors: FloatArray, radius: float) -> FloatArray:
    """Weights that add up to about 1 for each person, however many of the unit `vectors` show that person."""
    alike = np.count_nonzero(1 - vectors @ vectors.T <= radius, axis=1)
    return np.asarray(1 / np.maximum(alike, 1), vectors.dtype)


def remove_biases(vectors: FloatArray, cameras: TextArray, biases: Mapping[str, FloatArray]) -> FloatArray:
    """Unit vectors with their cameras' biases removed. A camera that `biases` lacks counts as unknown."""
    result = unit(vectors)
    for camera in np.unique(cameras).tolist():
        if (bias := biases.get(camera, biases.get(UNKNOWN_CAMERA))) is not None:
            result[cameras == camera] -= bias
    return unit(result)


def camera_normalised(vectors: FloatArray, cameras: TextArray) -> FloatArray:
    """Unit vectors without the camera biases that the vectors themselves show."""
    return remove_biases(vectors, cameras, camera_biases(vectors, cameras))
