"""The boxes of a file, whatever its format, and the choice of those that show tracked people."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from resight.arrays import FloatArray, IntArray
from resight.errors import ResightError

# Past this share of repeats, the track column does not tell people apart.
MOST_REPEATS = 0.2


@dataclass(frozen=True)
class BoxRows:
    """A row for each box.

    Attributes:
        frames: Counted from 1.
        tracks: Negative for a box that belongs to no track.
        corners: Left, top, right and bottom, shape (N, 4).
        scores: From 0 to 1. A higher one makes a box more likely to be kept as a crop.
        relative: Whether the corners are shares of the frame's width and height, and not pixels.
    """

    frames: IntArray
    tracks: IntArray
    corners: FloatArray
    scores: FloatArray
    relative: bool = False

    def take(self, rows: IntArray | slice) -> BoxRows:
        return replace(
            self,
            frames=self.frames[rows],
            tracks=self.tracks[rows],
            corners=self.corners[rows],
            scores=self.scores[rows],
        )


def corners_from_centres(boxes: FloatArray) -> FloatArray:
    """Corners from rows of centre x, centre y, width and height."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def one_box_per_track_and_frame(path: Path, rows: BoxRows) -> BoxRows:
    """The tracked boxes in order of frame. Of two for one track in a frame, the one on its path stays."""
    if not len(tracked := np.flatnonzero(rows.tracks >= 0)):
        raise ResightError(
            f"{path} has no track numbers. Give a tracker's output, or leave out --boxes to use the detector."
        )
    # This also sorts them, by track and then by frame.
    keys = np.column_stack([rows.tracks, rows.frames, rows.corners])[tracked]
    rows = rows.take(tracked[np.unique(keys, axis=0, return_index=True)[1]])
    is_repeat = np.append(False, (np.diff(rows.tracks) == 0) & (np.diff(rows.frames) == 0))
    if is_repeat.sum() > max(1, MOST_REPEATS * len(is_repeat)):
        first = is_repeat.argmax()
        raise ResightError(
            f"{path}: track {rows.tracks[first]} has two boxes in frame {rows.frames[first]}, and there are "
            f"{is_repeat.sum():,} such repeats. Give each person a track number of their own."
        )
    kept = np.flatnonzero(~is_repeat)
    ends = np.append(kept[1:], len(is_repeat))
    for place in np.flatnonzero(ends - kept > 1):
        rivals = np.arange(kept[place], ends[place])
        beside = [kept[near] for near in (place - 1, place + 1) if 0 <= near < len(kept)]
        if same_track := [row for row in beside if rows.tracks[row] == rows.tracks[rivals[0]]]:
            kept[place] = rivals[abs(rows.corners[rivals] - rows.corners[same_track[0]]).sum(axis=1).argmin()]
    return rows.take(kept[np.argsort(rows.frames[kept], kind="stable")])
