"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from resight.evaluation.verdicts import Outcome
    from resight.store.items import Item


@dataclass(frozen=True)
class Place:
    """Where a person was found in a scene or a video that is not in a store.

    Attributes:
        box: x, y, width and height in pixels; in a video, at the second `best`.
        track: A video's track number. `first`, `best` and `last` are seconds into that video.
    """

    box: list[int]
    track: int | None = None
    first: float = 0.0
    best: float = 0.0
    last: float = 0.0

    def to_json(self) -> dict[str, Any]:
        seconds = {"first": self.first, "best": self.best, "last": self.last}
        return {"box": self.box, "track": self.track, "seconds": None if self.track is None else seconds}


@dataclass(frozen=True)
class Hit:
    """One result of a search.

    Attributes:
        item: The stored item, if a store was searched.
        match: Whether it is the person sought. None unless the store is calibrated.
        place: Where the person is in the file, if that is a scene or a video outside a store.
    """

    rank: int
    path: str
    distance: float
    item: "Item | None" = None
    match: bool | None = None
    place: Place | None = None

    def to_json(self) -> dict[str, Any]:
        stored = self.item.to_json() | {"match": self.match} if self.item else {}
        place = self.place.to_json() if self.place else {}
        return {"rank": self.rank, "path": self.path, "distance": self.distance} | stored | place


@dataclass(frozen=True)
class Hits(Sequence[Hit]):
    """One search's results, nearest first.

    Attributes:
        searched: How many pictures or items they were chosen from.
        skipped: A message for each unreadable gallery file.
        threshold: In a calibrated store, the cosine distance under which a typical picture is a match.
        matches: How many items match, whether they are among the results, confirmed, or neither.
        outcome: In a calibrated store, `match`, `uncertain` or `absent`.
        confirmed: Stored items of the query that are sightings in their own right. They are not results.
    """

    query: str
    results: tuple[Hit, ...]
    searched: int
    skipped: tuple[str, ...] = ()
    threshold: float | None = None
    matches: int = 0
    outcome: "Outcome | None" = None
    confirmed: "tuple[Item, ...]" = ()

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    @property
    def found(self) -> bool | None:
        """Whether there is a match. None without a calibration."""
        return None if self.threshold is None else self.matches > 0

    @property
    def verdict(self) -> str:
        """The outcome as a sentence. It is empty without a calibration."""
        among = f"among {self.searched + len(self.confirmed):,} items"
        if self.outcome == "uncertain" and not self.searched:
            return "Uncertain: nothing was searched."
        if self.outcome == "absent":
            return f"No match {among}. Absent: nobody in them is close to this person."
        if self.outcome == "uncertain":
            return f"Uncertain: no sure match {among}, but the person may be there. Look through the ranking."
        if self.outcome is None:
            return ""
        unseen = self.matches - len(self.confirmed) - sum(bool(hit.match) for hit in self.results)
        more = f" Ask for more results to see {unseen} of them." if unseen else ""
        return f"{self.matches} {'match' if self.matches == 1 else 'matches'} {among}.{more}"

    def to_json(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "results": [hit.to_json() for hit in self.results],
            "searched": self.searched,
            "found": self.found,
            "matches": self.matches,
            "threshold": self.threshold,
            "outcome": self.outcome,
            "confirmed": [item.to_json() for item in self.confirmed],
        }
