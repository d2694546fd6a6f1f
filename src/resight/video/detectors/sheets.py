"""Show a network parts of a frame: cut them out, scale them, and pack them side by side onto sheets.

A network's cost follows the pixels that it sees, so a few small parts cost far less than their frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.video.detections import Boxes, centred_in
from resight.video.detectors.network import STRIDE, Network

# In pixels of a sheet: the space between patches, and the width that neighbouring tiles share.
GAP, TILE_OVERLAP = 8, 96
# DETR, which is trained on large pictures, fails on very small ones.
SMALLEST_SHEET = (320, 256)


class Patch(NamedTuple):
    """A part of a frame, by its corners, and the scale at which the network is to see it."""

    corners: FloatArray
    scale: float

    @property
    def size(self) -> tuple[int, int]:
        """Width and height on a sheet."""
        width, height = (self.corners[2:] - self.corners[:2]) * self.scale
        return max(round(width), 1), max(round(height), 1)


@dataclass
class Sheet:
    """One input of the network: patches, each with the place of its top left corner."""

    size: tuple[int, int]
    places: list[tuple[Patch, tuple[int, int]]] = field(default_factory=list)

    def draw(self, frame: Image.Image) -> Image.Image:
        # Black, because DETR takes a grey border for padding, and scales its boxes to what is left.
        image = Image.new("RGB", self.size)
        for patch, place in self.places:
            left, top, right, bottom = patch.corners
            image.paste(
                frame.resize(patch.size, Image.Resampling.BILINEAR, (left, top, right, bottom)), place
            )
        return image

    def to_frame(self, found: Boxes) -> list[tuple[Patch, Boxes]]:
        """Hand each box on the sheet to the patch under its centre, in the frame's pixels."""
        shares = []
        for patch, place in self.places:
            corners = (found.corners - place * 2) / patch.scale + np.tile(patch.corners[:2], 2)
            start, end = patch.corners[:2], patch.corners[2:]
            inside = centred_in(corners, patch.corners[None])
            clipped = corners.clip(np.tile(start, 2), np.tile(end, 2))
            shares.append((patch, Boxes(clipped, found.scores).take(inside)))
        return shares


def pack(patches: Sequence[Patch], network: Network) -> list[Sheet]:
    """Lay patches out in rows, the tallest first. Each must fit the network's size."""
    if network.fixed or not patches:
        return _in_rows(patches, network.size)
    # A network that takes any size gets the layout with the fewest pixels.
    widest = max(patch.size[0] for patch in patches)
    widths = range(network.size[0], widest - 1, -STRIDE)
    layouts = [[*map(_trimmed, _in_rows(patches, (width, network.size[1])))] for width in widths]
    return min(reversed(layouts), key=pixels)


def pixels(sheets: Sequence[Sheet]) -> int:
    return sum(math.prod(sheet.size) for sheet in sheets)


def tile_overlap(size: tuple[int, int]) -> int:
    """The pixels that neighbouring tiles share, for a network of this size."""
    return min(TILE_OVERLAP, min(size) // 3)


def tiles(region: FloatArray, scale: float, size: tuple[int, int]) -> list[Patch]:
    """Overlapping patches that cover `region`, each no larger than `size` when scaled."""
    spans, overlap = [], tile_overlap(size) / scale
    for start, end, side in zip(region[:2], region[2:], size, strict=True):
        count = max(math.ceil((end - start - overlap) / (side / scale - overlap)), 1)
        step = (end - start - overlap) / count
        spans.append([(start + n * step, min(start + (n + 1) * step + overlap, end)) for n in range(count)])
    return [
        Patch(np.array([left, top, right, bottom]), scale)
        for top, bottom in spans[1]
        for left, right in spans[0]
    ]


def _in_rows(patches: Sequence[Patch], size: tuple[int, int]) -> list[Sheet]:
    sheets: list[Sheet] = []
    left = top = next_top = 0
    for patch in sorted(patches, key=lambda patch: -patch.size[1]):
        width, height = patch.size
        if left + width > size[0]:
            left, top = 0, next_top
        if not sheets or top + height > size[1]:
            sheets.append(Sheet(size))
            left = top = next_top = 0
        sheets[-1].places.append((patch, (left, top)))
        left, next_top = left + width + GAP, max(next_top, top + height + GAP)
    return sheets


def _trimmed(sheet: Sheet) -> Sheet:
    ends = [(left + patch.size[0], top + patch.size[1]) for patch, (left, top) in sheet.places]
    width, height = map(max, zip(SMALLEST_SHEET, *ends, strict=True))
    return Sheet((width + -width % STRIDE, height + -height % STRIDE), sheet.places)
