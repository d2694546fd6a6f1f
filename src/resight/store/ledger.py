"""What a store's writers must remember besides its items. It holds no picture and no source's path."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from resight.store.items import Item


@dataclass
class Ledger:
    """
    Attributes:
        videos: How the tracks were found, for each video read to its end, by a hash of its path and stamp.
        removed: For the content of each removed item: nothing for a picture, and for a video, moments and
            boxes of the removed tracks, by which they are known again under any track number.
        removed_until: For the content of a video that was removed whole, when its last track ended.
        erasing: Items whose erasure has begun. The next writer finishes it.
        superseded: Whether the table's files may still hold rows that were replaced.
        indexed: How many items the index was trained on.
    """

    videos: dict[str, str] = field(default_factory=dict)
    removed: dict[str, list[list[float]]] = field(default_factory=dict)
    removed_until: dict[str, float] = field(default_factory=dict)
    erasing: list[str] = field(default_factory=list)
    superseded: bool = False
    indexed: int = 0

    def bar(self, items: Sequence[Item], whole: Collection[str]) -> None:
        """Keep items out from now on, and with them all else in the sources `whole`."""
        for item in items:
            self.removed.setdefault(item.content, []).extend(item.places)
            if item.places and item.source in whole:
                self.removed_until[item.content] = max(self.removed_until.get(item.content, 0), item.last)
