"""Boxes from the folder of labels that Ultralytics writes with `track(save_txt=True)`.

It holds a file `VIDEO_N.txt` for each frame N, counted from 1. A line gives the class, then the centre, width
and height as shares of the frame, then the confidence if it was asked for, and then the track number.
"""

import re
from array import array
from collections import defaultdict
from math import isfinite, nan
from pathlib import Path

import numpy as np

from resight.errors import ResightError
from resight.video.boxes.rows import BoxRows, corners_from_centres

NAME = re.compile(r"(?:(?P<video>.*)_)?(?P<frame>\d{1,9})")
PERSON_CLASS = 0


def read_label_folder(folder: Path, video: Path) -> BoxRows:
    values = array("d")
    for frame, file in _label_files(folder, video):
        for number, line in enumerate(file.read_text("utf-8-sig", errors="replace").splitlines(), start=1):
            if line.strip():
                values.extend([frame, *_parse(line, f"{file}, line {number}")])
    rows = np.frombuffer(values).reshape(-1, 8)
    if not len(rows := rows[rows[:, 1] == PERSON_CLASS]):
        raise ResightError(f"{folder} holds no boxes of people, whose class is 0. Give a tracker's labels.")
    frames, boxes, sixth, seventh = rows[:, 0].astype(int), rows[:, 2:6], rows[:, 6], rows[:, 7]
    # A box that is not tracked has no last column, so one line alone does not tell what its sixth is.
    has_confidence = np.isfinite(seventh).any() or (np.nan_to_num(sixth) % 1).any()
    scores, tracks = (sixth, seventh) if has_confidence else (np.ones(len(rows)), sixth)
    tracks, scores = np.nan_to_num(tracks, nan=-1).astype(int), np.nan_to_num(scores, nan=1)
    return BoxRows(frames + (frames.min() == 0), tracks, corners_from_centres(boxes), scores, relative=True)


def _label_files(folder: Path, video: Path) -> list[tuple[int, Path]]:
    """The files of one video with their frame numbers. One run may have written those of several."""
    by_video = defaultdict(list)
    for file in sorted(folder.glob("[!.]*.txt")):
        if (match := NAME.fullmatch(file.stem)) and file.is_file():
            by_video[match["video"] or ""].append((int(match["frame"]), file))
    if not by_video:
        raise ResightError(
            f"{folder} holds no label files like {video.stem}_1.txt, and no gt/gt.txt. "
            "Give --boxes a file of boxes, Ultralytics' folder of labels or a MOTChallenge sequence."
        )
    if len(by_video) > 1 and video.stem not in by_video:
        raise ResightError(
            f"{folder} holds the labels of {len(by_video)} videos, and none for {video.name}. "
            "Give this video's own folder."
        )
    return by_video.get(video.stem) or next(iter(by_video.values()))


def _parse(line: str, where: str) -> list[float]:
    """A line's five to seven numbers, filled up to seven with NaN."""
    try:
        numbers = [float(cell) for cell in line.split()]
    except ValueError:
        numbers = []
    if not (5 <= len(numbers) <= 7 and all(map(isfinite, numbers)) and max(numbers[1:5]) <= 1.5):
        raise ResightError(
            f"{where} is not a class, a box in shares of the frame and a track number. "
            "Give the labels of a detection model, not those of poses or segments."
        )
    return numbers + [nan] * (7 - len(numbers))
