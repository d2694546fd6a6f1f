"""Guess which tracks show one person, from their vectors alone."""

from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from resight.arrays import FloatArray, IntArray, TextArray
from resight.ranking.distances import unit

# A vector's background similarity is the mean over these of its nearest neighbours in its camera.
BACKGROUND = slice(7, 61)
# Where the median loose crop is nearer than this to another, the camera shows each person several times.
REPEATS_UNDER = 0.57
# The distances at which loose crops, and the pieces of a broken track, are joined.
CROPS_JOIN_AT, TRACKS_JOIN_AT = 0.78, 0.42
HUBNESS_NEIGHBOURS = 10
# A link between two cameras may score this much under each track's best with any camera.
LINK_SLACK = 0.05


def centred(vectors: FloatArray, cameras: TextArray) -> FloatArray:
    """Unit vectors without their camera's mean, which is shrunk where a camera has few."""
    result = unit(vectors)
    for camera in np.unique(cameras):
        own = cameras == camera
        result[own] -= result[own].sum(axis=0) / (own.sum() + 20)
    return unit(result)


def join_within_cameras(vectors: FloatArray, cameras: TextArray, sizes: IntArray) -> IntArray:
    """A group for each track, numbered from 0, which joins one camera's tracks of one person.

    Args:
        sizes: How many crops each track has.
    """
    vectors, groups = centred(vectors, cameras), np.arange(len(vectors))
    for camera in np.unique(cameras):
        own = np.flatnonzero(cameras == camera)
        if len(own) <= 2 * BACKGROUND.start:
            continue
        distances = _relative_distances(vectors[own])
        nearest = np.partition(distances, 1, axis=1)[:, 1]
        are_repeated_crops = np.median(sizes[own]) == 1 and np.median(nearest) < REPEATS_UNDER
        tree = linkage(squareform(distances, checks=False), "average")
        clusters = fcluster(tree, CROPS_JOIN_AT if are_repeated_crops else TRACKS_JOIN_AT, "distance")
        groups[own] = own[clusters - 1]
    return np.unique(groups, return_inverse=True)[1]


def _relative_distances(vectors: FloatArray) -> FloatArray:
    """Cosine distances as a share of the distance at which the two vectors' strangers begin."""
    distances = (1 - vectors @ vectors.T).clip(min=0)
    background = np.sort(distances, axis=1)[:, BACKGROUND].mean(axis=1)
    return np.asarray(2 * distances / (background[:, None] + background + 1e-9))


def cross_camera_scores(vectors: FloatArray, cameras: TextArray) -> FloatArray:
    """Similarities (T, T) less each track's hubness (CSLS; Conneau et al., 2018). -inf within a camera.

    Plain clothes are near to everyone. Subtracting a track's mean similarity to its nearest few removes that.
    """
    vectors = centred(vectors, cameras)
    scores = vectors @ vectors.T
    scores[cameras[:, None] == cameras] = -np.inf
    nearest = np.sort(scores, axis=1)[:, -HUBNESS_NEIGHBOURS:]
    hubness = nearest.mean(axis=1, where=np.isfinite(nearest))
    return np.asarray(scores - (hubness[:, None] + hubness) / 2)


def link_across_cameras(scores: FloatArray, cameras: TextArray) -> IntArray:
    """Pairs of tracks (L, 2) that are each other's nearest in their two cameras, the surest first."""
    best, pairs = scores.max(axis=1), []
    for first, second in combinations((np.flatnonzero(cameras == name) for name in np.unique(cameras)), 2):
        block = scores[np.ix_(first, second)]
        nearest = block.argmax(axis=1)
        mutual = block.argmax(axis=0)[nearest] == np.arange(len(first))
        pairs.append(np.column_stack([first[mutual], second[nearest[mutual]]]))
    links = np.concatenate(pairs)
    strengths = scores[links[:, 0], links[:, 1]]
    # Two cameras that share nobody have mutual neighbours too, but weaker ones than their tracks' best.
    kept = strengths >= best[links].max(axis=1) - LINK_SLACK
    return np.asarray(links[kept][np.argsort(-strengths[kept], kind="stable")])
