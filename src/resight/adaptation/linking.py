"""Guess which tracks show one person, from their vectors alone."""

from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from resight.arrays import FloatArray, IntArray, TextArray
from resight.ranking.distances import unit

# A vector's background similarity is the mean over these of its nearest neighbours in its camera.
BACKGROUND = slice(7, 61)
# Where the median loose crop is nearer than this to another, the camera shows each person several times.
REPEATS_UNDER = 0.57
# The distances at which loose crops, and the pieces of a broken track, are joined.
CROPS_JOIN_AT, TRACKS_JOIN_AT = 0.78, 0.42
HUBNESS_NEIGHBOURS = 4
# A link between two cameras may score this much under each track's best with any camera.
LINK_SLACK = 0.04
# The similarity that is worth e times more links between two cameras, and how often that is estimated.
ROUTE_WEIGHT, ROUTE_ESTIMATES = 0.06, 3


def centred(vectors: FloatArray, cameras: TextArray) -> FloatArray:
    """Unit vectors without their camera's mean, which is shrunk where a camera has few."""
    result = unit(vectors)
    for camera in np.unique(cameras):
        own = cameras == camera
        result[own] -= result[own].sum(axis=0) / (own.sum() + 20)
    return unit(result)


def join_within_cameras(
    vectors: FloatArray, cameras: TextArray, sizes: IntArray, same_person: IntArray
) -> IntArray:
    """A group for each track, numbered from 0, which joins one camera's tracks of one person.

    Args:
        sizes: How many crops each track has.
        same_person: Pairs of tracks (P, 2) that are known to be one person.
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
    known = groups[same_person[cameras[same_person[:, 0]] == cameras[same_person[:, 1]]]]
    graph = coo_array((np.ones(len(known)), tuple(known.T)), shape=(len(groups), len(groups)))
    return np.unique(connected_components(graph, directed=False)[1][groups], return_inverse=True)[1]


def _relative_distances(vectors: FloatArray) -> FloatArray:
    """Cosine distances as a share of the distance at which the two vectors' strangers begin."""
    distances = (1 - vectors @ vectors.T).clip(min=0)
    background = np.sort(distances, axis=1)[:, BACKGROUND].mean(axis=1)
    return np.asarray(2 * distances / (background[:, None] + background + 1e-9))


def cross_camera_scores(vectors: FloatArray, cameras: TextArray) -> FloatArray:
    """How likely each two tracks (T, T) are to be one person, as a similarity. It is -inf within a camera.

    People take some routes through a site more than others. So the cameras between which many links are
    found count as nearer, and the links are then found again.
    """
    vectors, numbers = centred(vectors, cameras), np.unique(cameras, return_inverse=True)[1]
    similarities = vectors @ vectors.T
    similarities[numbers[:, None] == numbers] = -np.inf
    scores, sizes = _without_hubness(similarities), np.bincount(numbers)
    for _ in range(ROUTE_ESTIMATES if len(sizes) > 2 else 0):
        nearest = scores.argmax(axis=1)
        mutual = nearest[nearest] == np.arange(len(nearest))
        # Half a link is assumed everywhere, so that no route is ruled out.
        counts = np.full((len(sizes), len(sizes)), 0.5)
        np.add.at(counts, (numbers[mutual], numbers[nearest[mutual]]), 1)
        routes = np.log(counts / np.outer(sizes, sizes), dtype=np.float32)
        scores = _without_hubness(similarities + ROUTE_WEIGHT * routes[numbers][:, numbers])
    return scores


def _without_hubness(similarities: FloatArray) -> FloatArray:
    """CSLS (Conneau et al., 2018): plain clothes are near to everyone, so subtract each track's nearness."""
    nearest = np.partition(similarities, -HUBNESS_NEIGHBOURS, axis=1)[:, -HUBNESS_NEIGHBOURS:]
    hubness = nearest.mean(axis=1)
    return np.asarray(similarities - (hubness[:, None] + hubness) / 2)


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
