"""Gather each track's boxes and best crops. Only the tracks still in view are held, each with a few crops."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.data.images import CROPS_PER_TRACK, LARGEST_CROP, Box, crop
from resight.video.detections import BoxSource, Detections, areas, heights, intersections

if TYPE_CHECKING:
    from resight.video.frames import Frame

# In pixels: a narrower or shorter box is passed over, and a larger crop is scaled down.
SMALLEST_SIDE = 4
# Detectors stop a box at the frame's edge, so one within this share of it probably shows a part of a
# person. Its quality is multiplied by the second value.
EDGE_MARGIN, AT_EDGE = 0.01, 0.25


class Crop(NamedTuple):
    """One picture of a track's person, with its second in the video and its corners in the frame."""

    quality: float
    seconds: float
    box: Box
    image: Image.Image


@dataclass(frozen=True)
class Track:
    """One person's passage through a video.

    Attributes:
        crops: A few from all over its time, the best first.
        path: Rows of a second and the box's corners, shape (N, 5), for each frame that showed the person.
        confidence: The highest score of its boxes.
        vectors: The crops' embeddings, shape (crops, D), once `read_tracks` has added them.
    """

    number: int
    crops: list[Crop]
    path: FloatArray
    confidence: float = 1.0
    vectors: FloatArray = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @property
    def box(self) -> list[int]:
        """The best crop's place in its frame: x, y, width and height in pixels."""
        left, top, right, bottom = map(int, self.crops[0].box)
        return [left, top, right - left, bottom - top]

    @property
    def first(self) -> float:
        return float(self.path[0, 0])

    @property
    def last(self) -> float:
        return float(self.path[-1, 0])


class Checkpoint(NamedTuple):
    """How far a video has been read, with the tracks that have not ended, as they are so far."""

    seconds: float
    in_view: list[Track]


class GrowingTrack:
    """A track that has not ended. Its time is cut into equal spans, and each span keeps its best crop."""

    def __init__(self, number: int, first: float):
        self._number, self._first, self._span = number, first, 0.25
        self._crops: dict[int, Crop] = {}
        self._path, self._confidence = array("d"), 0.0

    def add(self, frame: Frame, box: Box, score: float, quality: float) -> None:
        """The frame is converted to RGB only if this crop is to be kept."""
        self._path.extend((frame.seconds, *box))
        self._confidence = max(self._confidence, score)
        while self._span_at(frame.seconds) >= CROPS_PER_TRACK:
            self._span *= 2
            worst_first = sorted(self._crops.values(), key=_rank, reverse=True)
            self._crops = {self._span_at(each.seconds): each for each in worst_first}
        span = self._span_at(frame.seconds)
        if span not in self._crops or quality > self._crops[span].quality:
            image = crop(frame.image(), box)
            image.thumbnail(LARGEST_CROP)
            self._crops[span] = Crop(quality, frame.seconds, box, image)

    def as_track(self) -> Track:
        crops = sorted(self._crops.values(), key=_rank)
        return Track(self._number, crops, np.array(self._path).reshape(-1, 5), self._confidence)

    def _span_at(self, seconds: float) -> int:
        return int(max(seconds - self._first, 0) // self._span)


def gather(
    frames: Iterable[Frame], source: BoxSource, checkpoint_due: Callable[[], bool] | None = None
) -> Iterator[Track | Checkpoint]:
    """Each of the source's tracks, as soon as it has ended.

    Args:
        checkpoint_due: Asks for checkpoints: one after each frame at which it is true, and one at the end.
    """
    in_view: dict[int, GrowingTrack] = {}
    reached = None
    for frame in frames:
        reached = frame.seconds
        _add_boxes(in_view, frame, source.update(frame))
        for number in [number for number in in_view if source.is_over(number)]:
            yield in_view.pop(number).as_track()
        if checkpoint_due and checkpoint_due():
            yield Checkpoint(reached, [each.as_track() for each in in_view.values()])
    yield from (each.as_track() for each in in_view.values())
    if checkpoint_due and reached is not None:
        yield Checkpoint(reached, [])


def qualities(seen: Detections, size: tuple[int, int]) -> FloatArray:
    """High for a large, confident box that neither the frame's edge nor another person cuts into."""
    inside = seen.boxes.clip(0, size * 2)
    room = np.hstack([inside[:, :2], size - inside[:, 2:]]) / (size * 2)
    whole = np.where(room.min(axis=1) < EDGE_MARGIN, AT_EDGE, 1)
    shared = intersections(inside, inside)
    np.fill_diagonal(shared, 0)
    clear = (areas(inside) - shared.max(axis=1)) / np.maximum(areas(seen.boxes), 1)
    return np.asarray(seen.scores * heights(inside) * clear**4 * whole)


def _add_boxes(in_view: dict[int, GrowingTrack], frame: Frame, seen: Detections) -> None:
    if not len(seen.tracks):
        return
    boxes = seen.boxes.clip(0, frame.size * 2).round().tolist()
    rows = zip(seen.tracks.tolist(), boxes, seen.scores, qualities(seen, frame.size), strict=True)
    for number, box, score, quality in rows:
        left, top, right, bottom = box
        if min(right - left, bottom - top) < SMALLEST_SIDE:
            continue
        if number not in in_view:
            in_view[number] = GrowingTrack(number, frame.seconds)
        in_view[number].add(frame, (left, top, right, bottom), float(score), float(quality))


def _rank(each: Crop) -> tuple[float, float]:
    """The best crop sorts first, and the earlier of two equal ones."""
    return -each.quality, each.seconds
