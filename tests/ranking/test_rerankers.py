import dense
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from resight.ranking.distances import Space
from resight.ranking.reciprocal import k_reciprocal
from resight.ranking.rerankers import reranked


@pytest.mark.parametrize(("metric", "ties"), [("cosine", False), ("euclidean", True), ("sqeuclidean", True)])
@given(
    seed=st.integers(0, 999),
    count=st.integers(2, 70),
    k1=st.sampled_from([1, 5, 7, 20]),
    k2=st.sampled_from([1, 6]),
)
def test_sparse_matches_dense(metric, ties, seed, count, k1, k2):
    random = np.random.default_rng(seed)
    vectors = (random.integers(3, size=(count, 3)) if ties else random.normal(size=(count, 8))).astype(
        np.float32
    )
    queries, gallery = np.split(np.arange(count), [count // 4 + 1])

    found = dense.matrix(k_reciprocal(Space(vectors, metric), k1, k2), queries, gallery)

    wanted = dense.k_reciprocal(cdist(vectors, vectors, metric), k1, k2)
    np.testing.assert_allclose(found, wanted[np.ix_(queries, gallery)], atol=1e-5)


def test_a_gallery_of_one_repeated_vector_is_finite():
    ranking = k_reciprocal(Space(np.ones((30, 4), np.float32), "euclidean"))
    assert np.isfinite(dense.matrix(ranking, [0, 29], range(1, 29))).all()


@given(
    seed=st.integers(0, 999),
    count=st.integers(2, 70),
    cameras=st.integers(1, 5),
    levels=st.sampled_from([3, 50]),
)
def test_camera_aware_matches_dense(seed, count, cameras, levels):
    random = np.random.default_rng(seed)
    vectors = random.integers(levels, size=(count, 3)).astype(np.float32)
    names = random.integers(cameras, size=count).astype(str)
    found = dense.matrix(
        reranked(Space(vectors, "sqeuclidean"), "camera-aware", cameras=names), range(count), range(count)
    )
    np.testing.assert_allclose(
        found, dense.camera_aware(cdist(vectors, vectors, "sqeuclidean"), names), atol=1e-5
    )


@pytest.mark.parametrize("metric", ["cosine", "sqeuclidean"])
@given(seed=st.integers(0, 999), count=st.integers(2, 70))
def test_query_expansion_matches_dense(metric, seed, count):
    vectors = np.random.default_rng(seed).normal(size=(count, 8)).astype(np.float32)
    found = dense.matrix(reranked(Space(vectors, metric), "query-expansion"), range(count), range(count))
    expanded = dense.query_expansion(vectors)
    np.testing.assert_allclose(found, cdist(expanded, expanded, metric), atol=1e-4)
