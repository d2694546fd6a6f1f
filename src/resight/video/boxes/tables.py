"""Boxes from a table: a MOTChallenge file, supervision's CSVSink, or any CSV file with a header."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from resight.arrays import BoolArray, FloatArray
from resight.errors import ResightError
from resight.video.boxes.columns import LAYOUT, PERSON_CLASS, SHAPES, Columns, read_columns
from resight.video.boxes.rows import BoxRows, corners_from_centres

# MOTChallenge's classes for a pedestrian, a person on a vehicle and a person who is not walking.
MOT_PEOPLE = (1, 2, 7)
# A box that shows less of its person than this shows mostly something else.
LEAST_VISIBLE = 0.2
# Boxes that never reach past this are shares of the frame, with some room for those that leave it.
LARGEST_SHARE = 2


def read_box_table(path: Path, frame_size: tuple[int, int], last_frame: int) -> BoxRows:
    """The boxes of people in a table, for a video of this frame size and last frame number."""
    columns = read_columns(path)
    values = columns.values if columns.titles else _with_mot_columns(columns.values)
    shape = next(shape for shape in SHAPES if set(shape) <= set(values))
    boxes = np.column_stack([values[name] for name in shape])
    frames, tracks = values["frame"], np.nan_to_num(values["track"], nan=-1)
    _check_rows(path, columns, frames, tracks, boxes)
    relative = bool(abs(boxes).max() <= LARGEST_SHARE)
    if not columns.titles:
        _check_widths_and_heights(path, boxes, frame_size, relative)

    is_index = columns.titles.get("frame", "").endswith(("index", "idx"))
    from_zero = frames.min() == 0 or (is_index and frames.max() < last_frame)
    scores, usable = _scores(values)
    rows = BoxRows(frames.astype(int) + from_zero, tracks.astype(int), _corners(boxes, shape), scores)
    if not len(kept := np.flatnonzero(usable & _are_people(values))):
        raise ResightError(
            f"{path} holds no boxes of people. Their class is 'person', or 0, or 1 if no box has class 0. "
            "If every box shows a person, delete the class column."
        )
    return replace(rows.take(kept), relative=relative)


def _with_mot_columns(values: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Name the eighth and ninth columns, unless they are MOT15's position in the world."""
    eighth, ninth, tenth = (np.nan_to_num(values[name], nan=-1) for name in ("eighth", "ninth", "tenth"))
    if (tenth != -1).any() or (eighth % 1).any():
        return values
    # Trackers that number classes from 0 put other things than visibility in the ninth column.
    visibilities = ninth[eighth > 0]
    if (eighth != 0).all() and len(visibilities) and ((visibilities >= 0) & (visibilities <= 1)).all():
        return values | {"class": eighth, "visibility": ninth}
    return values | {"class": eighth}


def _check_rows(
    path: Path, columns: Columns, frames: FloatArray, tracks: FloatArray, boxes: FloatArray
) -> None:
    counts = np.column_stack([frames, tracks])
    whole = (counts == counts.round()) & (abs(counts) < 2**53)
    if (bad := ~(whole.all(axis=1) & (frames >= 0) & np.isfinite(boxes).all(axis=1))).any():
        raise ResightError(
            f"{path}, line {columns.lines[bad.argmax()]:.0f} is not a whole frame number, a whole track "
            "number and a box of four numbers. Correct or delete the line."
        )


def _check_widths_and_heights(path: Path, boxes: FloatArray, size: tuple[int, int], relative: bool) -> None:
    """Refuse a file with no header whose last two numbers of a box cannot be its width and height."""
    if relative:
        raise ResightError(f"{path}: the boxes lie within 0–1. Give them in pixels, or add a header.")
    starts, sides = boxes[:, :2], boxes[:, 2:]
    if not ((as_corners := sides - starts) > 0).all():
        return
    inside = ((np.minimum(starts + sides, size) - starts).clip(0) / sides.clip(1)).prod(axis=1)
    spills = (inside < 0.75).mean() > 0.1 and (sides <= np.multiply(size, 1.1)).all()
    # A person's box keeps its width as they walk past, but its right edge does not stay put.
    follows = sides[:, 0].std() > 2 * as_corners[:, 0].std() + 2
    lies_down = np.median(sides[:, 0] - sides[:, 1]) > 0 > np.median(as_corners[:, 0] - as_corners[:, 1])
    if spills or follows or lies_down:
        raise ResightError(
            f"{path}: the fifth and sixth columns look like a box's right and bottom, not its width and "
            f"height. Say which with a first line: frame,id,x1,y1,x2,y2 or {LAYOUT}."
        )


def _corners(boxes: FloatArray, shape: tuple[str, ...]) -> FloatArray:
    if "centre x" in shape:
        return corners_from_centres(boxes)
    return boxes if "right" in shape else np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _scores(values: dict[str, FloatArray]) -> tuple[FloatArray, BoolArray]:
    """Each box's confidence, lowered where it is partly hidden, and whether the box is to be used at all."""
    ones = np.ones(len(values["frame"]))
    confidence, visibility = (
        np.nan_to_num(values.get(name, ones), nan=1) for name in ("score", "visibility")
    )
    # Ground truth marks what is to be ignored with 0, but some trackers write 0 throughout.
    confidence, visibility = (each if each.any() else ones for each in (confidence, visibility))
    confidence, visibility = (np.where(each < 0, 1, each) for each in (confidence, visibility))
    return confidence * visibility**4, (confidence > 0) & (visibility >= LEAST_VISIBLE)


def _are_people(values: dict[str, FloatArray]) -> BoolArray:
    """Whether each box is of a person, or of no stated class."""
    is_named = "class or name" in values and (values["class or name"] == PERSON_CLASS).any()
    for name in ("class name", "class", *(["class or name"] if is_named else [])):
        if name in values and (stated := values[name] >= 0).any():
            classes = values[name]
            # YOLO's classes count from 0, and COCO's and MOTChallenge's from 1. All begin with the person.
            people = (0,) if (classes == 0).any() else MOT_PEOPLE if "visibility" in values else (1,)
            return ~stated | np.isin(classes, people)
    return np.ones(len(values["frame"]), bool)
