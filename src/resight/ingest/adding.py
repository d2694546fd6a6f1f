"""One `add`: the labels asked for, and what has come of it."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from resight.errors import ResightError
from resight.progress import log
from resight.store.items import Item


@dataclass
class AddResult:
    """Counts of items, and a message for each bad file in `skipped`.

    Attributes:
        kept_out: Those that were removed earlier.
        replaced: Tracks that gave way to a changed video's new ones.
    """

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    kept_out: int = 0
    replaced: int = 0
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class AddOptions:
    camera: str | None
    start: datetime | None
    restore: bool
    tally: AddResult = field(default_factory=AddResult)

    def skip(self, error: ResightError | OSError) -> None:
        self.tally.skipped.append(str(error))
        log.warning("Skipped: %s", error)

    def relabelled(self, items: list[Item], sources: list[str]) -> list[Item]:
        """Those of the stored `items` that a new place, camera or start changes, as they are to be."""
        changed = []
        for item, source in zip(items, sources, strict=True):
            new = replace(
                item, source=source, camera=self.camera or item.camera, start=self.start or item.start
            )
            changed += [new] if new != item else []
        self.tally.updated += len(changed)
        self.tally.unchanged += len(items) - len(changed)
        return changed
