"""The boxes of the people in one frame, and their geometry. A box is its left, top, right and bottom."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from resight.arrays import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:  # Finding people in a still picture needs no PyAV.
    from resight.video.frames import Frame


class Boxes(NamedTuple):
    """A detector's findings: corners (N, 4) in pixels, and confidences (N,) from 0 to 1."""

    corners: FloatArray
    scores: FloatArray

    def take(self, rows: BoolArray | IntArray) -> Boxes:
        return Boxes(self.corners[rows], self.scores[rows])

    @staticmethod
    def join(parts: Sequence[Boxes]) -> Boxes:
        return Boxes(
            np.concatenate([np.empty((0, 4)), *(part.corners for part in parts)]),
            np.concatenate([np.empty(0), *(part.scores for part in parts)]),
        )


class Look(NamedTuple):
    """The people in one frame of a video.

    Attributes:
        fresh: For each box, false if it is carried over, unchanged, from the last look.
        steady: Whether the camera is known not to have moved since then.
    """

    boxes: Boxes
    fresh: BoolArray
    steady: bool = True


class Detections(NamedTuple):
    """The tracked people in a frame: track numbers (N,), corners (N, 4) in pixels, and confidences (N,)."""

    tracks: IntArray
    boxes: FloatArray
    scores: FloatArray


class BoxSource(Protocol):
    """Tracks that were made elsewhere, such as in a file of boxes, handed out frame by frame."""

    def update(self, frame: Frame) -> Detections:
        """Called once for each frame, in order."""

    def is_over(self, track: int) -> bool:
        """Whether no later frame will show this track."""


def heights(boxes: FloatArray) -> FloatArray:
    return np.asarray(boxes[..., 3] - boxes[..., 1])


def centres(boxes: FloatArray) -> FloatArray:
    return np.asarray((boxes[..., :2] + boxes[..., 2:]) / 2)


def areas(boxes: FloatArray) -> FloatArray:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(min=0).prod(axis=-1))


def intersections(first: FloatArray, second: FloatArray) -> FloatArray:
    """The area shared by each of N boxes with each of M, shape (N, M)."""
    starts = np.maximum(first[:, None, :2], second[:, :2])
    return areas(np.concatenate([starts, np.minimum(first[:, None, 2:], second[:, 2:])], axis=-1))


def overlaps(first: FloatArray, second: FloatArray) -> FloatArray:
    """Intersection over union, shape (N, M).

    >>> overlaps(np.array([[0.0, 0, 2, 3]]), np.array([[0.0, 1, 2, 4], [5, 5, 6, 6]]))
    array([[0.5, 0. ]])
    """
    shared = intersections(first, second)
    return np.asarray(shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9))


def centred_in(boxes: FloatArray, regions: FloatArray) -> BoolArray:
    """Whether each box has its centre in any of the regions."""
    points = centres(boxes)
    return np.asarray(
        ((points >= regions[:, None, :2]) & (points <= regions[:, None, 2:])).all(axis=2).any(axis=0)
    )


def reaches_edge(
    boxes: FloatArray, region: FloatArray, size: tuple[int, int], margin: float | FloatArray
) -> BoolArray:
    """Whether each box ends within `margin` of an edge of `region` that lies inside a frame of `size`."""
    inner = abs(region - [0, 0, *size]) >= 1
    return np.asarray(((abs(boxes - region) <= margin) & inner).any(axis=1))
