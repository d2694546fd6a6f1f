import numpy as np
import pytest

from resight.ranking.distances import Space
from resight.ranking.shortlist import nearest_items

RERANKERS = ["k-reciprocal", "camera-aware", "query-expansion"]
QUERIES = 20


def searches(people, pictures, rerank):
    """Each query's ranking, as whether each result shows its person. Queries are noisier than the gallery."""
    random = np.random.default_rng(0)
    identities = np.append(np.repeat(np.arange(people), pictures), np.arange(QUERIES))
    gallery = len(identities) - QUERIES
    noise = np.where(np.arange(len(identities)) < gallery, 0.7, 2.0)[:, None]
    vectors = random.normal(size=(people, 48))[identities] + noise * random.normal(size=(len(identities), 48))
    cameras = random.choice(["door", "yard"], len(identities))
    found = list(nearest_items(Space(vectors), gallery, 30, rerank, None, cameras))
    assert all((np.diff(distances) >= 0).all() for _, distances in found)
    return np.array([identities[items] for items, _ in found]) == np.arange(QUERIES)[:, None]


@pytest.mark.parametrize("rerank", RERANKERS)
@pytest.mark.parametrize(("people", "pictures"), [(150, 1), (100, 2), (20, 1)])
def test_a_gallery_with_few_pictures_a_person_keeps_its_plain_ranking(people, pictures, rerank):
    np.testing.assert_array_equal(searches(people, pictures, rerank), searches(people, pictures, None))


@pytest.mark.parametrize("rerank", RERANKERS)
def test_with_many_pictures_more_are_found_and_the_first_result_stays(rerank):
    plain, reranked = searches(20, 12, None), searches(20, 12, rerank)
    assert reranked[:, :12].sum() > plain[:, :12].sum()
    np.testing.assert_array_equal(reranked[:, 0], plain[:, 0])
