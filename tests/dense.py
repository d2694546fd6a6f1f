"""Re-rankers written the slow, obvious way, to hold the sparse ones against."""

import numpy as np
from scipy.spatial.distance import cdist


def by_distance(distances):
    """Each row's columns from nearest to farthest, itself first."""
    return np.argsort(distances - np.eye(len(distances)), axis=1, kind="stable")


def mutual(lists):
    return [{j for j in near if i in lists[j]} for i, near in enumerate(lists)]


def jaccard(distances, sets, similar, blend):
    largest = distances.max(axis=1, keepdims=True)
    scaled = distances / np.where(largest > 0, largest, 1)
    weights = np.zeros_like(scaled)
    for i, members in enumerate(map(sorted, sets)):
        weights[i, members] = np.exp(-scaled[i, members]) / np.exp(-scaled[i, members]).sum()
    weights = np.array([weights[list(rows)].mean(axis=0) for rows in similar])
    shared = np.minimum(weights[:, None], weights[None]).sum(axis=2)
    return (1 - blend) * (1 - shared / (2 - shared)) + blend * scaled


def k_reciprocal(distances, k1=20, k2=6, blend=0.3):
    order = by_distance(distances)
    whole, half = mutual(order[:, : k1 + 1]), mutual(order[:, : round(k1 / 2) + 1])
    sets = [own.union(*(half[j] for j in own if 3 * len(half[j] & own) > 2 * len(half[j]))) for own in whole]
    return jaccard(distances, sets, order[:, :k2], blend)


def matrix(ranking, rows, columns):
    return np.concatenate([block for _, block in ranking.blocks(np.asarray(rows), np.asarray(columns))])


def camera_aware(distances, cameras):
    order = by_distance(distances)
    same = [[j for j in row if cameras[j] == cameras[i]] for i, row in enumerate(order)]
    other = [[j for j in row if cameras[j] != cameras[i]] for i, row in enumerate(order)]
    sets = map(
        set.union, mutual([near[:6] for near in same]), mutual([near[:21] for near in other]), strict=True
    )
    return jaccard(distances, sets, [a[:3] + b[:3] for a, b in zip(same, other, strict=True)], 0.3)


def query_expansion(vectors):
    distances = cdist(vectors, vectors, "cosine")
    nearest = by_distance(distances)[:, :5]
    return [
        np.mean([(1 - distances[i, j]) ** 3 * vectors[j] for j in near], axis=0)
        for i, near in enumerate(nearest)
    ]
