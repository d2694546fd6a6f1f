"""Occluded and badly framed copies of queries, on which to test what MGA's gate is for."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from resight.data.images import Picture, decode

# For each condition, how it damages the bottom of a picture and how the top. Queries get the two in turn.
CONDITIONS = {
    "occluded": ("legs hidden", "upper body hidden"),
    "badly framed": ("legs cut off", "head cut off"),
}
# The range of the share of a picture's height that is lost.
HIDDEN, CUT_OFF = (0.3, 0.5), (0.15, 0.35)
# The side of the corner that an occluder is made from, as a share of its picture's width.
CORNER = 0.2


def degraded(pictures: Sequence[Picture], condition: str) -> Iterator[Image.Image]:
    """A damaged copy of each picture. The same pictures always give the same copies."""
    random = np.random.default_rng(0)
    for number, picture in enumerate(pictures):
        image, at_top = decode(picture), number % 2 == 1
        if condition == "occluded":
            other = decode(pictures[int(random.integers(len(pictures)))])
            yield occlude(image, other, random.uniform(*HIDDEN), at_top)
        else:
            yield cut_off(image, random.uniform(*CUT_OFF), at_top)


def occlude(image: Image.Image, other: Image.Image, share: float, at_top: bool) -> Image.Image:
    """`image` with a share of its height behind an enlarged corner of `other`.

    A corner is nearly always background, so the occluder has the colours of the scene.
    """
    rows, side = max(round(share * image.height), 1), min(CORNER * other.width, other.height)
    occluder = other.resize((image.width, rows), Image.Resampling.BICUBIC, box=(0, 0, side, side))
    covered = image.copy()
    covered.paste(occluder, (0, 0 if at_top else image.height - rows))
    return covered


def cut_off(image: Image.Image, share: float, at_top: bool) -> Image.Image:
    """`image` as a detector's box gives it when the box misses a share of the person's height."""
    rows = int(share * image.height)
    top, bottom = (rows, image.height) if at_top else (0, image.height - rows)
    return image.crop((0, top, image.width, bottom))
