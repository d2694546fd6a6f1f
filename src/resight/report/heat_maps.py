"""Heat maps of where a model looks, by occlusion sensitivity (Zeiler and Fergus, 2014).

They need only the model's vectors, so they work alike for every network and runtime.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from PIL import Image

from resight.arrays import FloatArray, Pixels
from resight.data.images import load_pixels
from resight.embedding.model import Model
from resight.errors import ResightError
from resight.ranking.distances import unit

ROWS, COLUMNS = 8, 4
# The height and width at which a heat map is drawn, and the share of it that is the picture.
DRAWN_SIZE, PICTURE_SHARE = (256, 128), 0.45


class HeatMap(NamedTuple):
    """A picture with a model's sensitivity drawn over it. `path` names the picture."""

    path: str
    picture: Image.Image


def occlusion_sensitivity(model: Model, pixels: Pixels) -> FloatArray:
    """How far the picture's unit vector moves when each cell of a grid is covered, shape (ROWS, COLUMNS).

    A cell is covered with the model's mean colour, as random erasing does in training.
    """
    tops = np.linspace(0, pixels.shape[0], ROWS + 1, dtype=int)
    lefts = np.linspace(0, pixels.shape[1], COLUMNS + 1, dtype=int)
    mean_colour = np.clip(255 * np.array(model.info.mean), 0, 255)
    copies = [pixels]
    for row, column in product(range(ROWS), range(COLUMNS)):
        copies.append(pixels.copy())
        copies[-1][tops[row] : tops[row + 1], lefts[column] : lefts[column + 1]] = mean_colour
    vectors = unit(model.embed(copies))
    return np.asarray(np.linalg.norm(vectors[1:] - vectors[0], axis=1)).reshape(ROWS, COLUMNS)


def heat_maps(model: Model, paths: Sequence[str]) -> list[HeatMap]:
    """A heat map of each picture that can be read. An embeddings file may have travelled without them."""
    maps = []
    for path in paths:
        with suppress(ResightError):
            sensitivity = occlusion_sensitivity(model, load_pixels(path, model.info.size, model.info.resize))
            maps.append(HeatMap(path, _drawn(load_pixels(path, DRAWN_SIZE), sensitivity)))
    return maps


def _drawn(pixels: Pixels, sensitivity: FloatArray) -> Image.Image:
    """The picture, under colours that run from dark at its least sensitive cell to bright at its most."""
    picture = Image.fromarray(pixels)
    scaled = (sensitivity - sensitivity.min()) / (np.ptp(sensitivity) or 1)
    smooth = Image.fromarray(scaled.astype(np.float32)).resize(picture.size, Image.Resampling.BICUBIC)
    colours = colormaps["inferno"](np.asarray(smooth).clip(0, 1), bytes=True)[..., :3]
    return Image.blend(Image.fromarray(colours), picture, PICTURE_SHARE)
