"""Tracks from a MOTChallenge file: frame, track, left, top, width, height and, optionally, confidence."""

import math
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from resight.errors import ResightError
from resight.video.detections import Detections
from resight.video.frames import Frame

LAYOUT = "frame,id,left,top,width,height"
# Trackers follow people a little past the edge. More than this share means another frame size.
MOST_OUTSIDE = 0.1
HEADER = re.compile(r"\W*frame\w*(\W+\w+){3}\W+(\w+_)?w(idth)?\W+(\w+_)?h(eight)?\b", re.IGNORECASE)


class BoxFile:
    def __init__(self, path: Path):
        values = array("d")
        for row in _rows(path):
            values.extend(row)
        rows = np.frombuffer(values).reshape(-1, 7)
        if not len(rows):
            raise ResightError(f"{path} holds no boxes. Give lines of {LAYOUT}.")
        if rows[:, 4:6].max() <= 1:
            raise ResightError(f"{path}: the boxes lie within 0–1. Give them in pixels.")
        # True boxes mark what is to be ignored with a confidence of 0. Some trackers write 0 throughout.
        rows = np.unique(rows[rows[:, 6] != 0] if rows[:, 6].any() else rows, axis=0)
        if len(twice := rows[1:][(rows[1:, :2] == rows[:-1, :2]).all(axis=1)]):
            raise ResightError(
                f"{path}: track {twice[0, 1]:.0f} has two boxes in frame {twice[0, 0]:.0f}. "
                "Give each person a track number of their own."
            )
        self._frames, tracks = rows[:, 0].astype(int), rows[:, 1].astype(int)
        boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
        self._all = Detections(tracks, boxes, np.where(rows[:, 6] > 0, rows[:, 6], 1))
        self._ends = dict(zip(tracks.tolist(), self._frames.tolist(), strict=True))
        self._path, self._now, self._size = path, 0, (0, 0)

    def update(self, frame: Frame) -> Detections:
        self._now, self._size = frame.number, frame.size
        here = slice(*np.searchsorted(self._frames, [frame.number, frame.number + 1]))
        return Detections(self._all.tracks[here], self._all.boxes[here], self._all.scores[here])

    def is_over(self, track: int) -> bool:
        return bool(self._ends[track] <= self._now)

    def finish(self) -> None:
        if self._frames[-1] > self._now:
            raise ResightError(
                f"{self._path} has boxes up to frame {self._frames[-1]:,}, and the video ends at frame "
                f"{self._now:,}. Give this video's own file."
            )
        if (self._all.boxes[:, :2] >= self._size).any(axis=1).mean() > MOST_OUTSIDE:
            raise ResightError(
                "{}: many boxes lie outside the {}×{} frame. Give them in its pixels.".format(
                    self._path, *self._size
                )
            )


def _rows(path: Path) -> Iterator[list[float]]:
    if not path.is_file():
        raise ResightError(f"{path} does not exist. Give --boxes a MOTChallenge file.")
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            cells = [
                c.strip('"') for c in re.split(r"\s*;\s*" if ";" in line else r"\s*,\s*|\s+", line.strip())
            ]
            if not any(cells) or HEADER.match(line) or line.startswith("#"):
                continue
            try:
                row = [*map(float, cells[:6]), float(cells[6]) if any(cells[6:7]) else 1.0]
            except ValueError:
                row = []
            if fault := _fault(row):
                raise ResightError(f"{path}, line {number} {fault}.")
            yield row


def _fault(row: list[float]) -> str | None:
    if len(row) != 7 or not all(map(math.isfinite, row)) or row[0] % 1 or row[1] % 1 or max(row[:2]) > 2**53:
        return f"is not {LAYOUT}. Give those numbers, with decimal points, in a UTF-8 file"
    if row[0] < 1:
        return f"is for frame {row[0]:.0f}, and frames count from 1. Add 1 to every frame number"
    if row[1] < 0:
        return "has no track number. Give a tracker's output, or leave out --boxes to use the detector"
    return None
