"""From a still picture to the people in it. A crop is one person, and a scene goes to the detector."""

import threading
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from resight.arrays import FloatArray
from resight.data.images import crop
from resight.errors import check_choice
from resight.progress import log
from resight.video.detections import centres, heights
from resight.video.detector import CONFIDENT, Detector, DetectorSource, NoDetector, load_detector

PICTURES = ("auto", "crops", "scenes")
# Shapes, as the least width in pixels and the range of the height over the width. The first are those of
# video frames, photos and phones' screenshots. The second may as well be large crops.
SCENE_SHAPES = ((160, 0.0, 0.85), (700, 0.0, 1.85), (700, 2.05, 2.4))
DOUBTFUL_SHAPES = ((240, 0.0, 1.6), (352, 0.0, 2.4))
# A picture is a crop if one person takes up this share of its height.
FILLS_A_CROP = 0.6
# Detectors miss someone who fills their input, so that test shows the picture this small, on this sheet.
SMALL_VIEW, SHEET = (224, 224), (480, 384)


class Person(NamedTuple):
    """Someone in a picture: their box, as x, y, width and height in pixels, and the pixels in it."""

    box: list[int]
    crop: Image.Image


def nobody_in(scene: object) -> str:
    """The message that lists an empty scene as skipped."""
    return f"{scene}: the detector finds nobody in it. If it is a crop of one person, give --pictures crops."


class PeopleFinder:
    """A detector that is loaded at its first use, with the user's choice between crops and scenes.

    Args:
        pictures: `crops` or `scenes` for what all pictures show, or `auto` to judge each by its shape.
    """

    def __init__(
        self,
        detector: DetectorSource = None,
        pictures: str = "auto",
        device: str = "auto",
        threads: int | None = None,
    ):
        check_choice("kind of pictures", pictures, PICTURES)
        self._source, self._pictures = detector, pictures
        self._device, self._threads = device, threads
        self._loaded: Detector | NoDetector | None = None
        self._loading, self._warned = threading.Lock(), False
        self._last: tuple[weakref.ref[Image.Image] | None, list[list[int]] | None] = None, None

    @property
    def detector(self) -> Detector:
        """A failure to load it is remembered, so that many scenes do not each try a download."""
        with self._loading:
            if self._loaded is None:
                try:
                    self._loaded = load_detector(self._source, device=self._device, threads=self._threads)
                except NoDetector as error:
                    self._loaded = error
        if isinstance(self._loaded, NoDetector):
            raise NoDetector(str(self._loaded))
        return self._loaded

    def is_scene(self, image: Image.Image) -> bool:
        """Judge by the picture's shape. Where that leaves doubt, ask the detector if there is one."""
        if self._pictures != "auto":
            return self._pictures == "scenes"
        if _has_shape(image, SCENE_SHAPES):
            return True
        if not _has_shape(image, DOUBTFUL_SHAPES):
            return False
        try:
            boxes = self._detect(image)
        except NoDetector:
            if not self._warned:
                self._warned = True
                log.warning(
                    "With no detector, a %d×%d picture is taken for a crop of one person. If it is a whole "
                    "scene, give --box X,Y,W,H or --detector FILE.onnx.",
                    *image.size,
                )
            return False
        if boxes == []:
            log.warning(
                "The detector finds nobody in a %d×%d picture, so it is taken for a crop.", *image.size
            )
        return bool(boxes)

    def people(self, image: Image.Image) -> list[Person]:
        """The people in an RGB picture, from left to right."""
        whole = Person([0, 0, *image.size], image)
        if not self.is_scene(image):
            return [whole]
        try:
            boxes = self._detect(image)
        except NoDetector as error:
            raise NoDetector(
                f"this {image.width}×{image.height} picture is taken for a whole scene, which needs a "
                "detector. Mark the person in a query with --box X,Y,W,H, give --pictures crops if every "
                f"picture shows just one person, or give --detector FILE.onnx. {error}"
            ) from error
        if boxes is None:
            return [whole]
        return [
            Person([x, y, right - x, bottom - y], crop(image, (x, y, right, bottom)))
            for x, y, right, bottom in boxes
        ]

    def _detect(self, image: Image.Image) -> list[list[int]] | None:
        """The people's corners, or None for a large crop. Callers may ask twice about one picture."""
        known, boxes = self._last
        if known is None or known() is not image:
            is_crop = self._pictures == "auto" and _is_filled(image, self.detector)
            boxes = (
                None if is_crop else sorted(np.rint(_confident(image, self.detector)).astype(int).tolist())
            )
            self._last = weakref.ref(image), boxes
        return boxes


def _has_shape(image: Image.Image, shapes: Sequence[tuple[int, float, float]]) -> bool:
    ratio = image.height / image.width
    return any(image.width >= least and low <= ratio < high for least, low, high in shapes)


def _confident(image: Image.Image, detector: Detector) -> FloatArray:
    found = detector.detect(image)
    return found.corners[found.scores >= CONFIDENT]


def _is_filled(image: Image.Image, detector: Detector) -> bool:
    """Whether an upright or square picture is mostly one person, whoever else is at its edges."""
    if _has_shape(image, SCENE_SHAPES[:1]):
        return False
    small, sheet = ImageOps.contain(image, SMALL_VIEW), Image.new("RGB", SHEET)
    sheet.paste(small, ((sheet.width - small.width) // 2, (sheet.height - small.height) // 2))
    found = detector.detect(sheet)
    tall = found.take(heights(found.corners) >= FILLS_A_CROP * small.height)
    central = abs(centres(tall.corners)[:, 0] - sheet.width / 2) < small.width / 6
    # In a photo or a screenshot, a second large person is someone to choose from, not a bystander.
    has_rival = (tall.scores >= CONFIDENT).sum() > 1 and _has_shape(image, SCENE_SHAPES)
    return bool(central.any() and not has_rival)
