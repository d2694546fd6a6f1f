"""Gather each track's best crops. Only the tracks still in view are held, each with a few crops."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.data.images import CROPS_PER_TRACK, Box, crop
from resight.video.detections import BoxSource, Detections, areas, intersections, overlaps
from resight.video.frames import Frame

SMALLEST_SIDE = 4
# Detectors stop a box at the frame's edge, so one this near to it probably shows a part of a person.
EDGE_MARGIN, AT_EDGE = 0.01, 0.25
SAME_MOMENT, SAME_PLACE = 0.11, 0.4


class Crop(NamedTuple):
    quality: float
    seconds: float
    box: Box
    image: Image.Image


@dataclass
class Track:
    """One person's passage. Its time is cut into equal spans, and each span keeps its best shot."""

    number: int
    first: float
    last: float
    tombstoned: bool = False
    _span: float = 0.25
    _crops: dict[int, Crop] = field(default_factory=dict)

    def extend(self, shot: Crop) -> None:
        self.last = max(self.last, shot.seconds)
        while self.last - self.first >= CROPS_PER_TRACK * self._span:
            self._span *= 2
        shots, self._crops = [*self._crops.values(), shot], {}
        for each in sorted(shots, key=lambda each: (-each.quality, each.seconds)):
            self._crops.setdefault(int(max(each.seconds - self.first, 0) // self._span), each)

    @property
    def crops(self) -> list[Crop]:
        """The best first."""
        return list(self._crops.values())


def qualities(seen: Detections, size: tuple[int, int]) -> FloatArray:
    """High for a large, confident box that neither the frame's edge nor another person cuts into."""
    inside = seen.boxes.clip(0, size * 2)
    room = np.hstack([inside[:, :2], size - inside[:, 2:]]) / (size * 2)
    whole = np.where(room.min(axis=1) < EDGE_MARGIN, AT_EDGE, 1)
    shared = intersections(inside, inside)
    np.fill_diagonal(shared, 0)
    clear = (areas(inside) - shared.max(axis=1)) / np.maximum(areas(seen.boxes), 1)
    return np.asarray(seen.scores * (inside[:, 3] - inside[:, 1]) * clear**4 * whole)


def gather(
    frames: Iterable[Frame], source: BoxSource, tombstoned: Sequence[Sequence[float]] = ()
) -> Iterator[Track]:
    """Each track, as soon as it has ended.

    Args:
        tombstoned: Rows of seconds and a box's corners. A track that passes through one is marked.
    """
    marks = np.reshape(np.array(tombstoned, dtype=float), (-1, 5))
    in_view: dict[int, Track] = {}
    for frame in frames:
        seen = source.update(frame)
        if len(seen.tracks):
            image = frame.image()
            inside = seen.boxes.clip(0, image.size * 2).round()
            near = overlaps(inside, marks[abs(marks[:, 0] - frame.seconds) <= SAME_MOMENT, 1:])
            # Each mark bars the one box that fits it best, not also whoever walks beside.
            hits = ((near >= SAME_PLACE) & (near == near.max(axis=0))).any(axis=1)
            each = zip(seen.tracks.tolist(), inside.tolist(), qualities(seen, image.size), hits, strict=True)
            for number, (left, top, right, bottom), quality, hit in each:
                if min(right - left, bottom - top) >= SMALLEST_SIDE:
                    track = in_view.setdefault(number, Track(number, frame.seconds, frame.seconds))
                    box = (left, top, right, bottom)
                    track.extend(Crop(quality, frame.seconds, box, crop(image, box)))
                    track.tombstoned |= bool(hit)
        yield from [in_view.pop(number) for number in list(in_view) if source.is_over(number)]
    source.finish()
    yield from in_view.values()
