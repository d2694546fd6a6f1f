"""Camera normalisation (Song et al., 2025): remove what all of one camera's vectors have in common.

A camera's light, angle and background shift every vector from it in the same direction. The mean of the
camera's vectors estimates that shift, and needs no labels.
"""

from collections.abc import Mapping

import numpy as np

from resight.arrays import FloatArray, TextArray
from resight.ranking.distances import unit

# A camera with fewer vectors is left as it is, since their mean says more about its people than about it.
FEWEST_VECTORS = 50
# The mean of n vectors is multiplied by n / (n + SHRINKAGE), so an uncertain mean counts for less.
SHRINKAGE = 20


def camera_biases(vectors: FloatArray, cameras: TextArray) -> dict[str, FloatArray]:
    """The bias, shape (D,), of each camera that has enough vectors to estimate it.

    Args:
        vectors: Shape (N, D), of any length.
        cameras: Each vector's camera, shape (N,). Empty text is an unknown camera, which has no bias.
    """
    names, counts = np.unique(cameras, return_counts=True)
    return {
        str(name): unit(vectors[cameras == name]).sum(axis=0) / (int(count) + SHRINKAGE)
        for name, count in zip(names, counts, strict=True)
        if name and count >= FEWEST_VECTORS
    }


def remove_biases(vectors: FloatArray, cameras: TextArray, biases: Mapping[str, FloatArray]) -> FloatArray:
    """Unit vectors with their cameras' biases removed. A vector whose camera has no bias is only scaled."""
    result = unit(vectors)
    for camera, bias in biases.items():
        result[cameras == camera] -= bias
    return unit(result)


def camera_normalised(vectors: FloatArray, cameras: TextArray) -> FloatArray:
    """Unit vectors without the camera biases that the vectors themselves show."""
    return remove_biases(vectors, cameras, camera_biases(vectors, cameras))
