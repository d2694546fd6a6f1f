import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu

from resight.errors import ResightError
from resight.evaluation.intervals import identity_interval
from resight.evaluation.protocol import Protocol
from resight.evaluation.roc import roc_curve
from resight.evaluation.scores import score_before_and_after, score_queries
from resight.ranking.distances import Space
from resight.ranking.rerankers import reranked


def text(words):
    return np.array(words.split())


def on_a_line(*places):
    return Space(np.array(places, dtype=np.float32)[:, None], "euclidean")


@given(seed=st.integers(0, 999), gallery=st.integers(2, 60))
def test_scores_and_auc_match_a_full_sort_with_ties(seed, gallery):
    random = np.random.default_rng(seed)
    vectors = random.integers(3, size=(5 + gallery, 3)).astype(np.float32)
    people, cameras = random.integers(4, size=len(vectors)), random.integers(3, size=len(vectors))
    people[[0, 5, 6]], cameras[[0, 5]] = (0, 0, 1), (0, 1)
    firsts, precisions, inp, positives, negatives = [], [], [], [], []
    for query, row in enumerate(cdist(vectors[:5], vectors[5:])):
        kept = [
            g
            for g in np.argsort(row, kind="stable")
            if (people[5 + g], cameras[5 + g]) != (people[query], cameras[query])
        ]
        right = people[5:][kept] == people[query]
        positives += list(row[kept][right])
        negatives += list(row[kept][~right])
        if len(ranks := np.flatnonzero(right) + 1):
            firsts.append(ranks[0])
            precisions.append(np.mean([right[:rank].mean() for rank in ranks]))
            inp.append(len(ranks) / ranks[-1])
    space = Space(vectors, "euclidean")
    protocol = Protocol.of(people.astype(str), cameras.astype(str), text("query " * 5 + "gallery " * gallery))

    scores, roc = score_queries(space, protocol), roc_curve(space, protocol)

    assert list(scores.first_ranks) == firsts
    np.testing.assert_allclose([scores.precisions, scores.inp], [precisions, inp])
    assert roc.auc == pytest.approx(
        mannwhitneyu(negatives, positives).statistic / len(positives) / len(negatives)
    )
    assert roc.false_positive_rates[-1] == pytest.approx(np.mean(np.array(negatives) <= max(positives)))


def test_a_gallery_of_six_with_an_unmatched_query():
    protocol = Protocol.of(
        text("a z a a b a b c"), text("1 1 1 2 2 3 2 2"), text("query query" + " gallery" * 6)
    )
    scores = score_queries(on_a_line(0, 9, 0.5, 1, 2, 3, 4, 5), protocol)
    assert list(scores.items) == [0]
    assert scores.summary() == pytest.approx(
        {"rank1": 1, "rank5": 1, "rank10": 1, "mAP": 5 / 6, "mINP": 2 / 3}
    )


@pytest.mark.parametrize("cameras", [None, text("1 1 1"), np.array(["", "", ""])])
def test_without_two_cameras_only_the_picture_itself_is_left_out(cameras):
    protocol = Protocol.of(text("a b a"), cameras)
    assert protocol.name == "any-camera"
    assert list(score_queries(on_a_line(0, 1, 3), protocol).first_ranks) == [2, 2]


def test_a_copy_of_the_query_in_the_gallery_is_not_a_match():
    protocol = Protocol.of(text("a a b a"), None, text("query gallery gallery gallery"), text("x x y z"))
    assert list(score_queries(on_a_line(0, 0, 1, 2), protocol).first_ranks) == [2]


def test_identities_are_text():
    with pytest.raises(ResightError, match="no query has a match"):
        Protocol.of(text("007 7"), text("1 2"), text("query gallery"))


def test_the_interval_resamples_people_not_queries():
    values = np.tile([0.0, 1.0], 200)
    by_query = identity_interval(values, np.arange(400))
    by_person = identity_interval(values, np.arange(400) % 8)
    assert by_query == pytest.approx((0.451, 0.549), abs=0.01)
    assert by_person[1] - by_person[0] > 0.5


@pytest.mark.parametrize("name", ["k-reciprocal", "camera-aware", "query-expansion"])
def test_one_pass_scores_a_re_ranking_as_two_passes_do(name):
    random = np.random.default_rng(0)
    identities, cameras = random.integers(60, size=200), random.integers(3, size=200).astype(str)
    vectors = random.normal(size=(60, 8))[identities] + random.normal(size=(200, 8))
    space, protocol = Space(vectors), Protocol.of(identities.astype(str), cameras)
    rankings = space, reranked(space, name, cameras=cameras)
    for found, ranking in zip(score_before_and_after(*rankings, protocol), rankings, strict=True):
        assert found.summary() == score_queries(ranking, protocol).summary()
