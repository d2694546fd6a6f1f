"""Cut a detector's or a tracker's boxes out of one frame."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from resight.arrays import FloatArray, Pixels
from resight.data.images import COLORS, Picture, check_array, decode, pixel_edges
from resight.errors import ResightError, check_choice


class HasCorners(Protocol):
    """Boxes as another library holds them, such as supervision's `Detections` or Ultralytics' `Boxes`."""

    @property
    def xyxy(self) -> Any: ...


def cut_boxes(frame: Picture, xyxy: ArrayLike | HasCorners, color: str) -> list[Image.Image | None]:
    """Each box's part of the frame in RGB, or None where it has none. An array is never copied whole."""
    check_choice("colour order", color, COLORS)
    if isinstance(frame, np.ndarray):
        check_array(frame)
        size = frame.shape[1], frame.shape[0]
        edges = [pixel_edges(tuple(box), size) for box in read_corners(xyxy, size)]
        return [box and _cut_array(frame, box, color) for box in edges]
    if color == "bgr":
        raise ResightError("Only an array can be BGR. Leave `color` out for a path or a PIL image.")
    image = decode(frame)
    edges = [pixel_edges(tuple(box), image.size) for box in read_corners(xyxy, image.size)]
    return [box and image.crop(box) for box in edges]


def read_corners(xyxy: ArrayLike | HasCorners, size: tuple[int, int]) -> FloatArray:
    """Corners (N, 4) in a frame of this width and height. What is in another convention is refused."""
    given: Any = getattr(xyxy, "xyxy", xyxy)
    # A tensor's `tolist` works on any device.
    boxes = np.array(given.tolist() if hasattr(given, "tolist") else given, dtype=np.float64)
    if not boxes.size:
        return np.empty((0, 4))
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ResightError(
            f"Boxes must have shape (N, 4), not {boxes.shape}. Give only the corners' columns."
        )
    if boxes.min() >= 0 and 0 < boxes.max() <= 1:
        raise ResightError("The boxes lie within 0–1. Multiply them by the frame's size to give pixels.")
    # One such box among others is a tracker's slip. Most are so where the columns are x, y, width and height.
    backwards = ((boxes[:, 2:] < boxes[:, :2]) & (boxes[:, :2] < size) & (boxes[:, 2:] > 0)).any(axis=1)
    if backwards.mean() > 0.5:
        raise ResightError(
            "The boxes end before they begin, so they hold no pixel. "
            "Give left, top, right and bottom, not a width and a height."
        )
    return boxes


def _cut_array(frame: Pixels, edges: tuple[int, int, int, int], color: str) -> Image.Image:
    left, top, right, bottom = edges
    pixels = np.ascontiguousarray(frame[top:bottom, left:right])
    return Image.frombytes("RGB", (right - left, bottom - top), pixels, "raw", color.upper())
