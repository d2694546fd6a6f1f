"""Link a track that runs to the end of one recording with its continuation in the recorder's next file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.ranking.distances import unit
from resight.video.tracker import PATIENCE, Motion, appearance_evidence, best_pairs
from resight.video.tracking import linking_model

# In seconds. A track waits as long across two files as within one.
LONGEST_GAP = PATIENCE
# Files' start times are often known only to the second, and some recorders let their files overlap.
LONGEST_OVERLAP = 2.0
# How many of a track's last boxes give its velocity.
RECENT_BOXES = 8


class Passage(NamedTuple):
    """A track's crops, and its path: rows (N, 5) of corners after a second on a clock that files share.

    Attributes:
        vectors: Those that the linking model gave the crops, if they are known. No crops are then needed.
    """

    path: FloatArray
    crops: Sequence[Image.Image]
    vectors: FloatArray | None = None


def continuations(earlier: Sequence[Passage], later: Sequence[Passage]) -> list[tuple[int, int]]:
    """The pairs of an index into `earlier` and one into `later` that show the same person.

    They are judged as the tracker judges a new box, by motion and appearance. No track is in two pairs.
    """
    evidence = np.array([[_motion_evidence(a.path, b.path) for b in later] for a in earlier])
    if not np.isfinite(evidence).any():
        return []
    return best_pairs(evidence + appearance_evidence(_appearances(earlier), _appearances(later)))


def _motion_evidence(earlier: FloatArray, later: FloatArray) -> float:
    gap = later[0, 0] - earlier[-1, 0]
    if not -LONGEST_OVERLAP <= gap <= LONGEST_GAP:
        return -np.inf
    first, *rest = earlier[-RECENT_BOXES:]
    motion = Motion(first[0], first[1:])
    for row in rest:
        motion.update(row[0], row[1:])
    # The clocks are too rough to tell a gap from none, so allow for half a second at least.
    return float(motion.evidence(motion.seconds + max(gap, 0.5), later[:1, 1:])[0])


def _appearances(passages: Sequence[Passage]) -> FloatArray:
    vectors = [
        linking_model().embed(each.crops) if each.vectors is None else each.vectors for each in passages
    ]
    return unit(np.stack([unit(each).mean(axis=0) for each in vectors]))
