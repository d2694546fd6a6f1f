import numpy as np
import pytest
from dense import matrix
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from resight.ranking.distances import METRICS, Space, fit_whitening
from resight.ranking.neighbours import smallest

SEEDS = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("metric", METRICS)
@given(seed=SEEDS, count=st.integers(2, 300), width=st.integers(6, 40), offset=st.sampled_from([0, 1000]))
def test_distances_match_scipy(metric, seed, count, width, offset):
    random = np.random.default_rng(seed)
    vectors = (random.normal(size=(count, width)) + offset).astype(np.float32)
    training = random.normal(size=(20, width)) * random.uniform(0.5, 2, width)
    covariance = np.cov(training.T)
    shrunk = 0.1 * covariance + 0.9 * np.trace(covariance) / width * np.eye(width)
    extra = {"VI": np.linalg.inv(shrunk)} if metric == "mahalanobis" else {}
    rows, columns = random.permutation(count), random.permutation(count)[: count // 2]
    wanted = cdist(vectors[rows], vectors[columns], metric, **extra)

    space = Space(vectors, metric, fit_whitening(training))

    np.testing.assert_allclose(matrix(space, rows, columns), wanted, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(
        space.pairs(rows[: len(columns)], columns), wanted.diagonal(), rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize("metric", METRICS)
def test_zero_and_constant_vectors_have_finite_distances(metric):
    vectors = np.array([[0, 0, 0], [5, 5, 5], [1, 2, 4]], dtype=np.float32)
    distances = matrix(Space(vectors, metric, fit_whitening(vectors[:1])), range(3), range(3))
    assert np.isfinite(distances).all()
    assert (distances[2, :2] > 0).all()


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_copies_tie_exactly_wherever_they_stand(metric):
    vectors = np.random.default_rng(0).normal(size=(1103, 257)).astype(np.float32)
    copies = [3, 500, 1101, 1102]
    vectors[copies] = vectors[3]
    distances = matrix(Space(vectors, metric), range(1103), range(1103))
    assert (distances[:, copies] == distances[:, 3:4]).all()
    assert not distances[np.ix_(copies, copies)].any()


@given(
    seed=SEEDS, width=st.integers(1, 3000), count=st.integers(1, 30), levels=st.sampled_from([1, 3, 10**6])
)
def test_smallest_is_a_stable_sort_cut_short(seed, width, count, levels):
    block = np.random.default_rng(seed).integers(levels, size=(4, width)).astype(np.float32)
    assert (smallest(block, count) == np.argsort(block, axis=1, kind="stable")[:, :count]).all()
