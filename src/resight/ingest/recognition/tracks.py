"""Tell which tracks of one recording are the same passage of one person, from where they were and when."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from resight.arrays import FloatArray
from resight.data.images import CROPS_PER_TRACK
from resight.store.items import Entry
from resight.video.detections import areas

# Two boxes are one person's if they are within this many seconds, and overlap by this share of their union.
SAME_MOMENT, SAME_PLACE = 0.26, 0.4
# In seconds. Tracks that share less time than the first value only touch, unless one is that short itself.
# Tracks that are together for the second value are the same, wherever else either of them goes.
BRIEF, CONVINCING = 0.5, 3.0
# An overlap that two people who only cross do not keep up.
CLOSELY = 0.65


def agreement(first: FloatArray, second: FloatArray) -> float:
    """The mean overlap of two tracks' boxes while both are in view, or 0 if they are different people.

    Args:
        first, second: Rows of seconds and a box's corners, shape (N, 5), in the order of time.
    """
    begin, end = max(first[0, 0], second[0, 0]), min(first[-1, 0], second[-1, 0])
    shorter = min(np.ptp(first[:, 0]), np.ptp(second[:, 0]))
    if end - begin < (min(BRIEF, shorter / 2) if shorter else -SAME_MOMENT):
        return 0.0
    # The track with fewer boxes in that time sets the moments, since the other is the safer to interpolate.
    roles = [(_during(first, begin, end), second), (_during(second, begin, end), first)]
    roles = [role for role in roles if len(role[0])]
    if not roles:
        return 0.0
    sparse, dense = min(roles, key=lambda role: len(role[0]))
    overlaps = _overlaps_with(sparse, dense)
    together = (overlaps >= SAME_PLACE).mean()
    return float(overlaps.mean()) if together >= 0.5 or together * (end - begin) >= CONVINCING else 0.0


def follows(track: FloatArray, removed: FloatArray, stored: Sequence[FloatArray]) -> bool:
    """Whether part of a track lies on a removed one, as after a tracker swaps two people's numbers.

    A box that fits one of the `stored` tracks better is that of a companion.
    """
    boxes = track[(track[:, 0] >= removed[0, 0]) & (track[:, 0] <= removed[-1, 0])]
    overlaps = _overlaps_with(boxes, removed)
    on_it = overlaps >= CLOSELY
    for other in stored if on_it.any() else ():
        at_once = (boxes[:, 0] >= other[0, 0]) & (boxes[:, 0] <= other[-1, 0])
        on_it &= ~at_once | (_overlaps_with(boxes, other) < overlaps)
    return bool(np.diff(boxes[:, 0])[on_it[1:] & on_it[:-1]].sum() >= BRIEF)


def _overlaps_with(rows: FloatArray, track: FloatArray) -> FloatArray:
    """The intersection over union of each row's box with where `track` was at that second."""
    boxes = rows[:, 1:]
    others = np.column_stack([np.interp(rows[:, 0], track[:, 0], track[:, side]) for side in range(1, 5)])
    both = areas(np.hstack([np.maximum(boxes, others)[:, :2], np.minimum(boxes, others)[:, 2:]]))
    return np.asarray(both / np.maximum(areas(boxes) + areas(others) - both, 1e-9))


def _during(boxes: FloatArray, begin: float, end: float) -> FloatArray:
    return boxes[(boxes[:, 0] >= begin - SAME_MOMENT) & (boxes[:, 0] <= end + SAME_MOMENT)]


def agreements(tracks: Sequence[FloatArray], others: Sequence[FloatArray]) -> dict[tuple[int, int], float]:
    """The agreement of every pair, by index, that has any."""
    begins, ends = (np.array([other[row, 0] for other in others]) for row in (0, -1))
    found = {}
    for one, track in enumerate(tracks):
        at_once = (begins <= track[-1, 0] + SAME_MOMENT) & (ends >= track[0, 0] - SAME_MOMENT)
        for other in np.flatnonzero(at_once).tolist():
            if score := agreement(track, others[other]):
                found[one, other] = score
    return found


def best_matches(scores: dict[tuple[int, int], float]) -> dict[int, int]:
    """Pairs in which no index is used twice, taking the highest scores first.

    >>> best_matches({(0, 0): 0.5, (1, 0): 0.9, (0, 1): 0.4})
    {1: 0, 0: 1}
    """
    matches: dict[int, int] = {}
    taken = set()
    for one, other in sorted(scores, key=lambda pair: -scores[pair]):
        if one not in matches and other not in taken:
            matches[one] = other
            taken.add(other)
    return matches


def spread(count: int, kept: int = CROPS_PER_TRACK) -> list[int]:
    """At most `kept` of `count` positions, evenly spaced.

    >>> spread(10, 4), spread(2, 4)
    ([0, 3, 6, 9], [0, 1])
    """
    return [round(position) for position in np.linspace(0, count - 1, min(count, kept))]


def joined(earlier: Entry, later: Entry) -> Entry:
    """One track from its stored beginning and its continuation, each giving crops in step with its length."""
    last = max(earlier.item.last, later.item.last)
    share = round(CROPS_PER_TRACK * (last - earlier.item.last) / ((last - earlier.item.first) or 1))
    from_later = min(max(share, CROPS_PER_TRACK - len(earlier.crops), 1), len(later.crops))
    from_later = min(from_later, CROPS_PER_TRACK - 1)
    from_earlier = CROPS_PER_TRACK - from_later
    parts = [(earlier, from_earlier), (later, from_later)]
    # Qualities are not stored. Of the two parts' best crops, the taller one leads.
    parts.sort(key=lambda part: -part[0].item.box[3])
    best = parts[0][0].item
    boxes = np.vstack([earlier.boxes, later.boxes[later.boxes[:, 0] > earlier.boxes[:, 0].max(initial=-1)]])
    return Entry(
        replace(earlier.item, file=best.file, last=last, best=best.best, box=best.box),
        np.vstack([entry.vectors[:count] for entry, count in parts]),
        [crop for entry, count in parts for crop in entry.crops[:count]],
        boxes,
    )
