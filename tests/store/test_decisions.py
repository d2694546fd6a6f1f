import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight import ResightError
from resight.store.decisions import DECISIONS, Constraints, DecisionLog, editing_log, forget_items, read_log

ITEMS = "ABCDEF"
# Two disjoint sides. With an empty second side, the first is one person.
ANSWERS = st.tuples(st.permutations(ITEMS), st.sampled_from([(2, 0), (3, 0), (1, 1), (2, 1), (1, 2)])).map(
    lambda drawn: (drawn[0][: drawn[1][0]], drawn[0][len(ITEMS) - drawn[1][1] :])
)


def decided(*answers):
    log = DecisionLog()
    for answer in answers:
        log.record(*answer)
    return Constraints(log.decisions)


def test_confirmations_chain_and_a_rejection_holds_for_the_whole_person():
    constraints = decided(["AB"], ["BC"], ["DE"], ["C", "D"])
    assert constraints.groups() == [list("ABC"), list("DE")]
    assert constraints.known("B") == (list("BAC"), list("DE"))
    assert constraints.apart() == [("A", "D")]


def test_a_further_item_comes_after_all_that_were_known():
    assert decided(["AB"]).known("AC").same == list("ABC")
    assert decided(["AB"], ["CA"]).known("A").same == list("ABC")


def test_a_split_leaves_the_others_together_though_their_link_ran_through_it():
    assert decided(["AB"], ["BC"], ["B", "A"]).known("A") == (list("AC"), ["B"])


@given(st.lists(ANSWERS, min_size=1, max_size=8))
def test_the_latest_decision_holds_and_nothing_contradicts_it(answers):
    constraints, (items, others) = decided(*answers), answers[-1]
    if others:
        assert all(set(others) <= set(constraints.known([item]).different) for item in items)
    else:
        assert set(items) <= set(constraints.known(items[:1]).same)
    assert all(second not in constraints.known([first]).same for first, second in constraints.apart())


@given(answers=st.lists(ANSWERS, max_size=8), erased=st.sets(st.sampled_from(ITEMS), min_size=1))
def test_erasing_items_keeps_what_was_decided_about_the_rest(tmp_path_factory, answers, erased):
    folder = tmp_path_factory.mktemp("decisions")
    with editing_log(folder) as log:
        for answer in answers:
            log.record(*answer)
    forget_items(folder, erased)
    before, after = decided(*answers), Constraints(read_log(folder).decisions)
    for item in set(ITEMS) - erased:
        assert [set(side) for side in after.known([item])] == [
            set(side) - erased for side in before.known([item])
        ]
    assert not any(f'"{item}"' in (folder / DECISIONS).read_text() for item in erased)


def test_a_decision_goes_with_its_item(tmp_path):
    with editing_log(tmp_path) as log:
        log.record("AB")
        kept = log.record("CD")
    forget_items(tmp_path, "A")
    assert read_log(tmp_path).decisions == [kept]


def test_a_damaged_log_is_named(tmp_path):
    (tmp_path / DECISIONS).write_text("[]")
    with pytest.raises(ResightError, match=r"decisions\.json is damaged"):
        read_log(tmp_path)
