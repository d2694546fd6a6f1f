"""What every detector's network offers, whichever library runs it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.errors import ResightError
from resight.video.detections import Boxes

# The longest side, in pixels, that is given to a network that takes pictures of any size.
LARGEST_SIDE = 960
# DETR misplaces its boxes unless a picture's sides are multiples of its feature map's stride.
STRIDE = 32
# The Transformers detectors whose last class is "no object". The others give each class its own sigmoid.
SOFTMAX_MODELS = ("detr", "yolos", "table-transformer")


class Network(Protocol):
    """A detector's network with its pre- and post-processing.

    Attributes:
        size: The width and height of the largest picture that it sees without scaling it down.
        fixed: Whether it always runs at that size. Otherwise a smaller picture costs less.
    """

    size: tuple[int, int]
    fixed: bool

    def __call__(self, image: Image.Image) -> Boxes:
        """Every candidate for a person, however weak, in the pixels of `image`."""


def person_class(names: Mapping[Any, str], detector: object) -> int:
    """The number of the class 'person', among a detector's class names by number."""
    for number, name in names.items():
        if name.lower() == "person":
            return int(number)
    raise ResightError(f"The detector {detector} has no class 'person'. Give one trained on COCO.")


def temper(probabilities: FloatArray) -> FloatArray:
    """Bring a softmax detector's scores to the scale of the others, so that one threshold serves all.

    DETR gives 0.9 to a box as doubtful as one that a YOLO gives 0.4.

    >>> temper(np.array([0.9, 0.99])).round(2).tolist()
    [0.43, 0.92]
    """
    return np.power(probabilities, 8)
