"""Average-linkage clustering on normalised distances, under rules, among nearest neighbours only."""

import heapq
from collections import Counter
from typing import NamedTuple

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.people.neighbours import GROUP_RANKS, Neighbourhoods
from resight.people.rules import Partition, Rules
from resight.ranking.scales import normalised

# Strangers look more alike in one camera than in two, so such a pair counts as this much farther apart.
SAME_CAMERA = 0.2
# The lazy queue accepts a pair that is this much farther than the next one, which saves most re-queuing.
TOLERANCE = 1e-3


class Merge(NamedTuple):
    """Two groups to join. Each is a run of members of a final group, given by its first item and size."""

    distance: float
    first: int
    first_size: int
    second: int
    second_size: int


class Linkage:
    """A clustering in progress. It keeps the sum of each group's vectors and of its scales.

    Args:
        cameras: A number for each item's camera, or -1 where it is unknown or the only one.

    Attributes:
        merges: Those made by likeness, in order. The ones that the rules require are not listed.
    """

    def __init__(self, points: FloatArray, scales: FloatArray, cameras: IntArray, rules: Rules):
        self.partition = Partition(len(points), rules)
        self.merges: list[Merge] = []
        self._sums, self._scale_sums = points.copy(), scales.astype(float)
        self._cameras = [Counter([camera] if camera >= 0 else []) for camera in cameras.tolist()]
        for group, members in self.partition.members.items():
            for member in members[1:]:
                self._add(group, member)

    def _add(self, kept: int, gone: int) -> None:
        self._sums[kept] += self._sums[gone]
        self._scale_sums[kept] += self._scale_sums[gone]
        self._cameras[kept].update(self._cameras[gone])

    def distance(self, first: int, second: int) -> float:
        """The normalised mean distance between the members of two groups."""
        size, other_size = len(self.partition.members[first]), len(self.partition.members[second])
        cosine = 1 - float(self._sums[first] @ self._sums[second]) / (size * other_size)
        scale, other_scale = self._scale_sums[first] / size, self._scale_sums[second] / other_size
        others = self._cameras[second]
        same_camera = sum(count * others.get(camera, 0) for camera, count in self._cameras[first].items())
        penalty = 1 + SAME_CAMERA * same_camera / (size * other_size)
        return penalty * normalised(cosine, float(scale), float(other_scale))

    def rescale(self, stranger_distance: float) -> tuple[list[int], Neighbourhoods]:
        """Widen the scales that are too small when each group counts as one neighbour.

        Returns the groups, and their neighbours.
        """
        groups = list(self.partition.members)
        sizes = np.array([len(members) for members in self.partition.members.values()], np.float32)
        means, floors = self._sums[groups] / sizes[:, None], self._scale_sums[groups] / sizes
        neighbourhoods = Neighbourhoods.of(means, GROUP_RANKS, stranger_distance, floors)
        self._scale_sums[groups] = neighbourhoods.scales * sizes
        return groups, neighbourhoods

    def join_within(self, limit: float, items: list[int], neighbourhoods: Neighbourhoods) -> None:
        """Join the nearest two groups again and again, until no neighbours that may be joined are that near.

        A joined group is never nearer to a third than the nearer of its parts was. So a queued distance is
        a lower bound, and need be measured again only when it reaches the front.

        Args:
            items: For each point of `neighbourhoods`, the item that it stands for.
        """
        first, second, distances = neighbourhoods.pairs_within(limit)
        ends = (np.take(items, end).tolist() for end in (first, second))
        queue = list(zip(distances.tolist(), *ends, strict=True))
        heapq.heapify(queue)
        root, members = self.partition.root, self.partition.members
        # The sizes at which a pair of groups was last measured. Most queued pairs repeat another.
        measured: dict[tuple[int, int], tuple[int, int, float]] = {}
        while queue:
            queued, one, other = heapq.heappop(queue)
            one, other = sorted((root[one], root[other]))
            if one == other:
                continue
            sizes, known = (len(members[one]), len(members[other])), measured.get((one, other))
            if known and known[:2] == sizes and known[2] != queued:
                continue
            distance = self.distance(one, other)
            measured[one, other] = (*sizes, distance)
            if distance > limit or not self.partition.may_join(one, other):
                continue
            if distance > queued + TOLERANCE:
                heapq.heappush(queue, (distance, one, other))
                continue
            self.merges.append(Merge(distance, one, sizes[0], other, sizes[1]))
            self._add(*self.partition.join(one, other))
