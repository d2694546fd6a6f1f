"""Choose the pairs of items whose answer would improve a grouping most."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from resight.people.grouping import Grouping
from resight.people.linkage import Merge

# Only this many of the close pairs are measured exactly, for each question that is wanted.
CANDIDATES_EACH = 200


class Doubt(NamedTuple):
    """Two sets of rows that may be one person, each with its most typical row first.

    Attributes:
        joined: Whether the grouping has them as one person.
    """

    first: list[int]
    second: list[int]
    joined: bool


def doubts(grouping: Grouping, count: int) -> list[Doubt]:
    """Up to `count` pairs about which the grouping is least sure: those whose distance is nearest its limit.

    No pair's answer follows from the rules, and no person is in two of the pairs, so the answer to one does
    not settle another.
    """
    partition = grouping.linkage.partition

    def side(start: int, size: int) -> list[int]:
        members = partition.members[partition.root[start]]
        place = members.index(start)
        rows = members[place : place + size]
        likeness = grouping.points[rows] @ grouping.points[rows].mean(axis=0)
        return [rows[place] for place in np.argsort(-likeness, kind="stable")]

    candidates = [*grouping.linkage.merges, *_near_misses(grouping, count)]
    chosen: list[Doubt] = []
    asked: set[int] = set()
    for candidate in sorted(candidates, key=lambda merge: abs(merge.distance - grouping.limit)):
        people = {partition.root[candidate.first], partition.root[candidate.second]}
        if len(chosen) < count and asked.isdisjoint(people):
            asked |= people
            first = side(candidate.first, candidate.first_size)
            chosen.append(Doubt(first, side(candidate.second, candidate.second_size), len(people) == 1))
    return chosen


def _near_misses(grouping: Grouping, count: int) -> Iterator[Merge]:
    """Neighbouring groups that were left apart, although the rules would let them be one person."""
    partition = grouping.linkage.partition
    pairs = np.sort(np.take(partition.root, grouping.close_pairs), axis=1)
    unequal = pairs[pairs[:, 0] != pairs[:, 1]][: CANDIDATES_EACH * count].tolist()
    for first, second in dict.fromkeys(map(tuple, unequal)):
        if partition.may_join(first, second):
            sizes = len(partition.members[first]), len(partition.members[second])
            yield Merge(grouping.linkage.distance(first, second), first, sizes[0], second, sizes[1])
