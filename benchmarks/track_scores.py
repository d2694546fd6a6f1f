"""Score tracks against true ones."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.video.detections import overlaps

# Corners by frame number, for each track's number.
Tracks = Mapping[int, Mapping[int, Sequence[float]]]
SAME_BOX = 0.5


def _by_frame(tracks: Tracks) -> dict[int, dict[int, Sequence[float]]]:
    frames: dict[int, dict[int, Sequence[float]]] = defaultdict(dict)
    for number, boxes in tracks.items():
        for frame, box in boxes.items():
            frames[frame][number] = box
    return frames


def score_tracks(found: Tracks, truth: Tracks, looks: Sequence[int]) -> dict[str, float]:
    """IDF1 on the frames that were looked at, and the share of tracks that mix two people.

    A track is mixed if a second person is the best match of two or more of its boxes, and a tenth of them.
    """
    found_at, true_at = _by_frame(found), _by_frame(truth)
    rows, columns = ({number: place for place, number in enumerate(each)} for each in (found, truth))
    agreement, people, boxes = np.zeros((len(found), len(truth))), defaultdict(Counter), 0
    for frame in looks:
        ours, theirs = found_at[frame], true_at[frame]
        boxes += len(ours) + len(theirs)
        if not (ours and theirs):
            continue
        shared = overlaps(np.array([*ours.values()]), np.array([*theirs.values()]))
        agreement[np.ix_([rows[n] for n in ours], [columns[n] for n in theirs])] += shared >= SAME_BOX
        for row, column in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
            if shared[row, column] >= SAME_BOX:
                people[[*ours][row]][[*theirs][column]] += 1
    seconds_best = {n: sorted([0, 0, *counts.values()])[-2] for n, counts in people.items()}
    mixed = sum(count >= max(2, len(found[n]) / 10) for n, count in seconds_best.items())
    matched = agreement[linear_sum_assignment(agreement, maximize=True)].sum()
    return {"IDF1": 200 * matched / boxes, "tracks": len(found), "mixed": mixed}
