import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from resight.ranking import neighbours
from resight.ranking.distances import Space


@pytest.mark.parametrize("metric", ["cosine", "sqeuclidean"])
@given(seed=st.integers(0, 999), items=st.integers(9, 60), count=st.sampled_from([1, 5, 21]))
def test_tiles_find_the_neighbours_that_sorting_finds(metric, seed, items, count):
    random = np.random.default_rng(seed)
    # Small whole numbers make exact ties, and both kinds get a few equal vectors.
    vectors = random.normal(size=(items, 6)) if metric == "cosine" else random.integers(3, size=(items, 6))
    vectors[random.integers(items, size=2)] = vectors[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "TILE", 8)
        nearest, largest = neighbours.nearest_to_each(Space(vectors.astype(np.float32), metric), count)
    distances = cdist(vectors, vectors, metric)
    np.testing.assert_allclose(largest, distances.max(axis=1), atol=1e-5)
    np.fill_diagonal(distances, -1)
    assert (nearest == np.argsort(distances, axis=1, kind="stable")[:, :count]).all()
