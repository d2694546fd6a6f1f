"""The tracks that another tracker found in a video, checked against that video."""

import hashlib
from math import inf
from pathlib import Path

import numpy as np

from resight.arrays import IntArray
from resight.errors import ResightError
from resight.video.boxes.rows import BoxRows, one_box_per_track_and_frame
from resight.video.boxes.tables import read_box_table
from resight.video.boxes.ultralytics import read_label_folder
from resight.video.detections import Detections, areas
from resight.video.frames import Frame, read_frames
from resight.video.timeline import read_timeline

# Trackers follow people a little past the edge. More than this share means another frame size.
MOST_OUTSIDE = 0.1
FRAMES_TO_MEASURE = 8
# Scales the score of a box in a frame that may be garbled, so that any other is preferred as a crop.
DAMAGED_FRAME_WEIGHT = 1e-3


class BoxFile:
    """A `BoxSource` that reads a table of boxes, Ultralytics' labels or a MOTChallenge sequence's truth.

    Boxes that cannot belong to `video` are refused at once, before any work is done with them.

    Attributes:
        frames: The numbers of the frames that have boxes.
    """

    def __init__(self, path: Path, video: Path):
        self._timeline = read_timeline(video)
        last_frame, size = int(self._timeline.numbers[-1]), next(read_frames(video, quiet=True)).size
        self._rows = rows = one_box_per_track_and_frame(path, _read(path, video, size, last_frame))
        if rows.frames[-1] > last_frame + self._timeline.cut_off:
            raise ResightError(
                f"{path} has boxes up to frame {rows.frames[-1]:,}, and the video ends at frame "
                f"{last_frame:,}. Give this video's own file."
            )
        _check_inside(path, rows, video, size)
        self.frames: IntArray = np.unique(rows.frames)
        self._ends = dict(zip(rows.tracks.tolist(), rows.frames.tolist(), strict=True))
        self._now = 0

    @property
    def digest(self) -> str:
        """A hash of the boxes, which does not depend on how the file writes them."""
        return self.digest_until(inf)

    def digest_until(self, seconds: float) -> str:
        """The hash of a file that holds only the boxes up to this second."""
        last_frame = self._timeline.numbers[self._timeline.seconds <= seconds].max(initial=0)
        rows = self._rows.take(np.flatnonzero(self._rows.frames <= last_frame))
        numbers = np.column_stack([rows.frames, rows.tracks, rows.corners, rows.scores])
        return hashlib.sha256(numbers.round(4).astype("<f8").tobytes()).hexdigest()[:16]

    def update(self, frame: Frame) -> Detections:
        self._now = frame.number
        here = self._rows.take(slice(*np.searchsorted(self._rows.frames, [frame.number, frame.number + 1])))
        corners = here.corners * (frame.size * 2) if here.relative else here.corners
        return Detections(here.tracks, corners, here.scores * (DAMAGED_FRAME_WEIGHT if frame.damaged else 1))

    def is_over(self, track: int) -> bool:
        return bool(self._ends[track] <= self._now)


def _read(path: Path, video: Path, size: tuple[int, int], last_frame: int) -> BoxRows:
    if (truth := path / "gt" / "gt.txt").is_file():
        return read_box_table(truth, size, last_frame)
    if path.is_dir():
        return read_label_folder(path / "labels" if (path / "labels").is_dir() else path, video)
    return read_box_table(path, size, last_frame)


def _check_inside(path: Path, rows: BoxRows, video: Path, size: tuple[int, int]) -> None:
    def outside(width: int, height: int) -> IntArray:
        limits = (1, 1) if rows.relative else (width, height)
        return np.flatnonzero(areas(rows.corners.clip(0, limits * 2)) == 0)

    if (areas(rows.corners) == 0).mean() > MOST_OUTSIDE:
        raise ResightError(f"{path}: many boxes have no width or no height. Check the names of the columns.")
    allowed = MOST_OUTSIDE * len(rows.frames)
    if len(suspects := outside(*size)) <= allowed:
        return
    # The resolution may change partway, so look at some of the frames in question.
    sample = rows.frames[suspects[np.linspace(0, len(suspects) - 1, FRAMES_TO_MEASURE).astype(int)]]
    largest = np.max([size, *(frame.size for frame in read_frames(video, only=sample, quiet=True))], axis=0)
    if len(outside(*largest)) > allowed:
        raise ResightError(
            f"{path}: many boxes lie outside the {largest[0]}×{largest[1]} frame. Give them in its pixels."
        )
