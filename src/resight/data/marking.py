"""Preparing a frame to be looked at: scaling it, and marking a person in it."""

import io

import numpy as np
from PIL import Image

from resight.arrays import FloatArray, Pixels

BOX_COLOUR = (255, 212, 0)


def fit_within(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    """A width and height of the same shape within the limit. Both are even, as video codecs require.

    >>> fit_within((1920, 1080), 1280), fit_within((321, 241), 1280)
    ((1280, 720), (320, 240))
    """
    scale = min(1, longest_side / max(size))
    width, height = (max(2, round(side * scale) // 2 * 2) for side in size)
    return width, height


def draw_box(pixels: Pixels, corners: FloatArray) -> None:
    """Draw a frame around the box, in place. It lies outside the box where there is room, to hide nobody."""
    height, width = pixels.shape[:2]
    thickness = max(2, max(width, height) // 400)
    outer = np.round(corners) + thickness * np.array([-1, -1, 1, 1])
    left, top, right, bottom = outer.clip(0, [width, height, width, height]).astype(int)
    region = pixels[top:bottom, left:right]
    region[:thickness] = region[-thickness:] = BOX_COLOUR
    region[:, :thickness] = region[:, -thickness:] = BOX_COLOUR


def to_jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=92)
    return file.getvalue()
