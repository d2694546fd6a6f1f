from unittest.mock import Mock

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


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize(("noise", "searched_width"), [(0.05, 16), (30, 64)])
def test_many_items_are_shortlisted_on_few_axes_only_if_that_keeps_their_neighbours(
    monkeypatch, metric, noise, searched_width
):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1500, 16)) @ random.normal(size=(16, 64))
    vectors += noise * random.normal(size=vectors.shape)
    vectors[[700, 900]] = vectors[3]
    space = Space(vectors.astype(np.float32), metric)
    wanted, furthest = neighbours.nearest_to_each(space, 21)
    searches = Mock(wraps=neighbours._nearest_exactly)
    monkeypatch.setattr(neighbours, "_nearest_exactly", searches)
    monkeypatch.setattr(neighbours, "MOST_EXACT", 1000)
    nearest, largest = neighbours.nearest_to_each(space, 21)
    assert searches.call_args.args[0].vectors.shape[1] == searched_width
    assert (nearest == wanted).mean() > 0.999
    assert nearest[900, :3].tolist() == [900, 3, 700]
    np.testing.assert_allclose(largest, furthest, rtol=0.02)
