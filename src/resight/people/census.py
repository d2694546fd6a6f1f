"""Group the items of a store: read what the grouping needs, and name its rows again."""

from collections.abc import Iterator, Sequence

import numpy as np

from resight.data.figures import invent, photograph
from resight.data.spellings import camera_key
from resight.embedding.model import Model
from resight.people.grouping import Grouper, Grouping
from resight.people.person import Person, Question, in_order_of_time
from resight.people.questions import doubts
from resight.people.rules import Rules, Span
from resight.ranking.camera_norm import camera_normalised
from resight.ranking.distances import unit
from resight.store.decisions import Constraints
from resight.store.items import Item
from resight.store.store import Store

# Real strangers are nearer to each other than drawn figures are, by up to this factor.
FIGURES, REAL_TO_DRAWN = 12, 0.8


class Census:
    """The items that a store held at one moment, ready to be grouped under any decisions.

    Attributes:
        version: The store's version at that moment.
    """

    def __init__(self, store: Store):
        with store.reading():
            self.store, self.version, self._links = store, store.version, store.links()
            items, vectors = store.items(), store.vectors(store.columns().slots)
        # The order in which the items were added must not change the result.
        order = sorted(range(len(items)), key=lambda row: in_order_of_time(items[row]))
        self.items = [items[row] for row in order]
        self._rows = {item.id: row for row, item in enumerate(self.items)}
        self._spans = list(_spans(self.items))
        self._grouper = None
        if items:
            cameras = np.array([camera_key(item.camera) for item in self.items])
            vectors = vectors[order]
            points = camera_normalised(vectors, cameras)
            self._grouper = Grouper(points, cameras, stranger_distance(store.model))

    def group(self, constraints: Constraints) -> Population:
        rules = Rules(
            together=[rows for ids in constraints.groups() if len(rows := self._rows_of(ids)) > 1],
            apart=self._pairs(constraints.apart()),
            continued=self._pairs(self._links),
            spans=self._spans,
        )
        return Population(self.items, rules, self._grouper.group(rules) if self._grouper else None)

    def _rows_of(self, ids: Sequence[str]) -> list[int]:
        return [self._rows[item] for item in ids if item in self._rows]

    def _pairs(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[int, int]]:
        return [(rows[0], rows[1]) for rows in map(self._rows_of, pairs) if len(rows) == 2]


class Population:
    """The people of a census under one set of decisions.

    Attributes:
        people: In the order of their first sightings.
        by_item: The person of each item's id.
    """

    def __init__(self, items: Sequence[Item], rules: Rules, grouping: Grouping | None):
        self._items, self._grouping = items, grouping
        confirmed = {rows[0]: self._ids(rows) for rows in rules.together}
        self.people = [
            Person(
                tuple(items[row] for row in rows), tuple(confirmed[row] for row in rows if row in confirmed)
            )
            for rows in sorted(map(sorted, grouping.groups if grouping else []))
        ]
        self.by_item = {item.id: person for person in self.people for item in person.items}

    def questions(self, count: int) -> list[Question]:
        return [
            Question(
                self._items[first[0]], self._items[second[0]], self._ids(first), self._ids(second), joined
            )
            for first, second, joined in (doubts(self._grouping, count) if self._grouping else [])
        ]

    def _ids(self, rows: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._items[row].id for row in rows)


def stranger_distance(model: Model) -> float:
    """A low estimate of the cosine distance at which a model puts two people, from drawn figures."""
    random = np.random.default_rng(0)
    vectors = unit(model.embed(photograph(invent(number, random), 1, random) for number in range(FIGURES)))
    return REAL_TO_DRAWN * float(np.median((1 - vectors @ vectors.T)[np.triu_indices(FIGURES, 1)]))


def _spans(items: Sequence[Item]) -> Iterator[tuple[int, Span]]:
    """When each item was in view within its file and, for a track, on its camera's clock.

    A picture's time is left out, because a whole folder of pictures is often given one time.
    """
    views: dict[int | str, int] = {}
    for row, item in enumerate(items):
        yield row, Span(views.setdefault(item.recording, len(views)), item.first, item.last)
        if item.track is not None and item.camera and item.time and item.end:
            view = views.setdefault(camera_key(item.camera), len(views))
            yield row, Span(view, item.time.timestamp(), item.end.timestamp())
