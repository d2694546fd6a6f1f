"""What a store's writers must remember besides its items. It holds no picture and no path."""

from dataclasses import dataclass, field

from resight.gallery.items import Item


@dataclass
class Ledger:
    """
    Attributes:
        videos: For each video read to its end, by the hash of its path: its stamp, and how its tracks
            were found.
        removed: For the content of each removed item: nothing for a picture, and for a video, each
            removed track's best moment and box, by which it is known again under any track number.
        erasing: Items whose erasure has begun. The next writer finishes it.
        indexed: How many items the index was trained on.
    """

    videos: dict[str, list[str]] = field(default_factory=dict)
    removed: dict[str, list[list[float]]] = field(default_factory=dict)
    erasing: list[str] = field(default_factory=list)
    indexed: int = 0

    def bar(self, item: Item) -> None:
        marks = self.removed.setdefault(item.content, [])
        if item.track is not None:
            x, y, width, height = item.box
            marks.append([item.best, x, y, x + width, y + height])
