"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from resight.store.items import Item


@dataclass(frozen=True)
class Hit:
    """From a store, a hit has its `item`; from a calibrated one, also whether it is a `match`."""

    rank: int
    path: str
    distance: float
    item: "Item | None" = None
    match: bool | None = None

    def to_json(self) -> dict[str, Any]:
        stored = self.item.to_json() | {"match": self.match} if self.item else {}
        return {"rank": self.rank, "path": self.path, "distance": self.distance} | stored


@dataclass(frozen=True)
class Hits(Sequence[Hit]):
    """One search's results, nearest first.

    Attributes:
        searched: How many pictures or items they were chosen from.
        skipped: A message for each unreadable gallery file.
        threshold: In a calibrated store, the cosine distance under which a picture is a match.
        matches: How many of the nearest items match, whether they are among the results or not.
    """

    query: str
    results: tuple[Hit, ...]
    searched: int
    skipped: tuple[str, ...] = ()
    threshold: float | None = None
    matches: int = 0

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
        """Empty without a calibration."""
        matches, shown = self.matches, sum(bool(hit.match) for hit in self.results)
        more = f" Ask for more results to see {matches - shown} of them." if matches > shown else ""
        count = f"{matches} matches" if matches > 1 else "1 match" if matches else "No match"
        return "" if self.threshold is None else f"{count} among {self.searched:,} items.{more}"

    def to_json(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "results": [hit.to_json() for hit in self.results],
            "searched": self.searched,
            "found": self.found,
            "matches": self.matches,
            "threshold": self.threshold,
        }
