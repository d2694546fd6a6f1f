"""What a grouping must obey, whatever the vectors say."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Span(NamedTuple):
    """The period in which an item was in one view, such as a camera's or a recording's."""

    view: int
    start: float
    end: float


@dataclass(frozen=True)
class Rules:
    """Facts about items, which are named by their row numbers.

    Attributes:
        together: Sets of items that the user confirmed as one person. They override everything else.
        apart: Pairs of items that the user decided are two people.
        continued: Pairs of tracks of which one continues the other. Only `apart` overrides them.
        spans: Items with their periods in view. Two that are in one view at once are two people.
    """

    together: Sequence[Sequence[int]] = ()
    apart: Sequence[tuple[int, int]] = ()
    continued: Sequence[tuple[int, int]] = ()
    spans: Sequence[tuple[int, Span]] = ()


class Partition:
    """Items in groups that can be joined. A group is named by one of its items, its root.

    It starts with the groups that the rules require.

    Attributes:
        root: Each item's group.
        members: The items of each group. Joining appends one list to the other.
    """

    def __init__(self, count: int, rules: Rules):
        self.root = list(range(count))
        self.members = {item: [item] for item in range(count)}
        self._apart: dict[int, set[int]] = {}
        self._spans: dict[int, list[Span]] = {}
        for first, second in rules.apart:
            self._apart.setdefault(first, set()).add(second)
            self._apart.setdefault(second, set()).add(first)
        for items in rules.together:
            for item in items[1:]:
                self.join(self.root[items[0]], self.root[item])
        for first, second in rules.continued:
            if not self._decided_apart(self.root[first], self.root[second]):
                self.join(self.root[first], self.root[second])
        for item, span in rules.spans:
            self._spans.setdefault(self.root[item], []).append(span)
        self._spans = {group: _disjoint(spans) for group, spans in self._spans.items()}

    def may_join(self, first: int, second: int) -> bool:
        """Whether the rules let these two groups be one person."""
        return not self._decided_apart(first, second) and not self._seen_at_once(first, second)

    def join(self, first: int, second: int) -> tuple[int, int]:
        """Move the smaller group into the larger. Returns the one that remains and the one that is gone."""
        kept, gone = sorted((first, second), key=lambda group: -len(self.members[group]))
        if kept == gone:
            return kept, gone
        for item in self.members[gone]:
            self.root[item] = kept
        self.members[kept] += self.members.pop(gone)
        if gone in self._apart:
            self._apart.setdefault(kept, set()).update(self._apart.pop(gone))
        for span in self._spans.pop(gone, ()):
            insort(self._spans.setdefault(kept, []), span)
        return kept, gone

    def _decided_apart(self, first: int, second: int) -> bool:
        return second in self._apart and any(self.root[item] == second for item in self._apart.get(first, ()))

    def _seen_at_once(self, first: int, second: int) -> bool:
        few, many = sorted((self._spans.get(first, []), self._spans.get(second, [])), key=len)
        for span in few:
            place = bisect_left(many, span)
            if any(_overlap(span, other) for other in many[max(place - 1, 0) : place + 1]):
                return True
        return False


def _overlap(first: Span, second: Span) -> bool:
    return first.view == second.view and first.start <= second.end and second.start <= first.end


def _disjoint(spans: Iterable[Span]) -> list[Span]:
    """Sorted, with overlapping ones made one, so that only a span's two neighbours can overlap it."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and _overlap(result[-1], span):
            result[-1] = result[-1]._replace(end=max(result[-1].end, span.end))
        else:
            result.append(span)
    return result
