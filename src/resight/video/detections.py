"""What a source of boxes says about one frame."""

from typing import NamedTuple, Protocol

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.video.frames import Frame


class Detections(NamedTuple):
    """The people in a frame: track numbers (N,), corners (N, 4) in pixels, and confidences (N,)."""

    tracks: IntArray
    boxes: FloatArray
    scores: FloatArray


NOBODY = Detections(np.empty(0, int), np.empty((0, 4)), np.empty(0))


class BoxSource(Protocol):
    def update(self, frame: Frame) -> Detections:
        """Called once for each frame, in order."""

    def is_over(self, track: int) -> bool:
        """Whether no later frame will show this track."""

    def finish(self) -> None:
        """Called after the last frame."""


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
