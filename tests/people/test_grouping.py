import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.people import grouping
from resight.people.grouping import Grouper
from resight.people.questions import doubts
from resight.people.rules import Rules, Span
from resight.ranking.distances import unit


def crowd(people, each, noise=0.45, width=64):
    """Unit vectors, their people and their cameras."""
    random, identities = np.random.default_rng(0), np.repeat(np.arange(people), each)
    vectors = random.normal(size=(people, width))[identities] + noise * random.normal(
        size=(people * each, width)
    )
    return unit(vectors.astype(np.float32)), identities, (np.arange(people * each) % 3).astype(str)


def grouped(points, cameras, **rules):
    return Grouper(points, cameras, 0.8).group(Rules(**rules))


def sets(groups):
    return {frozenset(map(int, group)) for group in groups}


def truth(identities):
    return sets(np.flatnonzero(identities == person) for person in set(identities))


@pytest.mark.parametrize(("people", "each"), [(1, 1), (1, 3), (2, 1), (10, 1), (12, 3), (200, 4), (3, 150)])
def test_the_same_settings_find_everyone_in_stores_of_any_shape(people, each):
    points, identities, cameras = crowd(people, each)
    assert sets(grouped(points, cameras).groups) == truth(identities)


def test_projection_on_the_main_axes_keeps_the_people(monkeypatch):
    monkeypatch.setattr(grouping, "PROJECT_FROM", 100)
    monkeypatch.setattr(grouping, "AXES", 48)
    points, identities, cameras = crowd(100, 3)
    result = grouped(points, cameras)
    assert result.points.shape[1] == 48
    assert sets(result.groups) == truth(identities)


def test_copies_of_one_picture_are_one_person():
    points, _, cameras = crowd(1, 300, noise=0)
    assert len(grouped(points, cameras).groups) == 1


def test_twins_seen_at_once_are_two_people_unless_the_user_says_otherwise():
    points, _, cameras = crowd(1, 2, noise=0)
    at_once = [(0, Span(0, 0, 5)), (1, Span(0, 4, 9))]
    assert len(grouped(points, cameras, spans=at_once).groups) == 2
    assert len(grouped(points, cameras, spans=[at_once[0], (1, Span(1, 4, 9))]).groups) == 1
    assert len(grouped(points, cameras, spans=at_once, together=[[0, 1]]).groups) == 1


def test_a_continued_track_is_one_person_unless_the_user_says_otherwise():
    points, _, cameras = crowd(2, 1)
    assert len(grouped(points, cameras, continued=[(0, 1)]).groups) == 1
    assert len(grouped(points, cameras, continued=[(0, 1)], apart=[(0, 1)]).groups) == 2


ROWS = st.integers(0, 11)


@given(st.lists(st.tuples(ROWS, ROWS), max_size=6), st.lists(st.integers(0, 30), min_size=12, max_size=12))
def test_no_group_holds_a_forbidden_pair_even_through_a_third_item(pairs, starts):
    points, _, cameras = crowd(2, 6)
    apart = [(first, second) for first, second in pairs if first != second]
    spans = [(row, Span(0, start, start + 2)) for row, start in enumerate(starts)]
    for group in grouped(points, cameras, apart=apart, spans=spans).groups:
        assert not any(first in group and second in group for first, second in apart)
        assert (np.diff(sorted(starts[row] for row in group)) > 2).all()


def test_answering_the_questions_puts_the_grouping_right_and_then_they_end():
    points, identities, cameras = crowd(15, 3, noise=1.0)
    grouper, same, apart = Grouper(points, cameras, 0.8), [], []
    assert sets(grouper.group(Rules()).groups) != truth(identities)
    while asked := doubts(result := grouper.group(Rules(together=same, apart=apart)), 8):
        for doubt in asked:
            pair = doubt.first[0], doubt.second[0]
            assert pair not in same + apart
            (same if identities[pair[0]] == identities[pair[1]] else apart).append(pair)
    assert sets(result.groups) == truth(identities)
