"""From a still picture to the people in it. A crop is one person, and a scene goes to the detector."""

import threading
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.data.images import crop
from resight.errors import check_choice
from resight.video.detector import CONFIDENT, Detector, DetectorSource, NoDetector, load_detector

PICTURES = ("auto", "crops", "scenes")
# The shapes of scenes: the least width in pixels, and the range of the height over the width.
SCENE_SHAPES = (
    (160, 0.0, 0.85),  # A video frame.
    (352, 0.0, 1.85),  # A square or upright photo.
    (700, 2.1, 2.3),  # A phone's screenshot.
)


class Person(NamedTuple):
    """Someone in a picture: their box, as x, y, width and height in pixels, and the pixels in it."""

    box: list[int]
    crop: Image.Image


def is_scene(size: tuple[int, int]) -> bool:
    """Whether a picture of this width and height has the shape of a whole frame, not of one person.

    >>> [is_scene(size) for size in [(64, 128), (224, 224), (1000, 2000), (320, 240), (1080, 2340)]]
    [False, False, False, True, True]
    """
    width, height = size
    return any(width >= least and low <= height / width < high for least, low, high in SCENE_SHAPES)


def nobody_in(scene: object) -> str:
    """The message that lists an empty scene as skipped."""
    return f"{scene}: the detector finds nobody in it. If it is a crop of one person, give --pictures crops."


class PeopleFinder:
    """A detector that is loaded at its first use, with the user's choice between crops and scenes.

    Args:
        pictures: `crops` or `scenes` for what all pictures show, or `auto` to judge each by its shape.
    """

    def __init__(self, detector: DetectorSource = None, pictures: str = "auto"):
        check_choice("kind of pictures", pictures, PICTURES)
        self._source, self._pictures = detector, pictures
        self._loaded: Detector | NoDetector | None = None
        self._loading = threading.Lock()

    @property
    def detector(self) -> Detector:
        """A failure to load it is remembered, so that many scenes do not each try a download."""
        with self._loading:
            if self._loaded is None:
                try:
                    self._loaded = load_detector(self._source)
                except NoDetector as error:
                    self._loaded = error
        if isinstance(self._loaded, NoDetector):
            raise NoDetector(str(self._loaded))
        return self._loaded

    def is_scene(self, image: Image.Image) -> bool:
        return is_scene(image.size) if self._pictures == "auto" else self._pictures == "scenes"

    def people(self, image: Image.Image) -> list[Person]:
        """The people in an RGB picture, from left to right."""
        if not self.is_scene(image):
            return [Person([0, 0, *image.size], image)]
        try:
            found = self.detector.detect(image)
        except NoDetector as error:
            raise NoDetector(
                f"this {image.width}×{image.height} picture is taken for a whole scene, which needs a "
                "detector. Mark the person in a query with --box X,Y,W,H, give --pictures crops if it shows "
                f"just one person, or give --detector FILE.onnx. {error}"
            ) from error
        corners = np.rint(found.corners[found.scores >= CONFIDENT]).astype(int).tolist()
        return [
            Person([left, top, right - left, bottom - top], crop(image, (left, top, right, bottom)))
            for left, top, right, bottom in sorted(corners)
        ]
