"""From query pictures to vectors. Each picture is decoded, embedded and let go, so any number will do."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from resight.arrays import FloatArray
from resight.data.images import Picture, crop, decode
from resight.embedding.batch import list_pictures
from resight.embedding.model import Model
from resight.embedding.runtime import map_ahead
from resight.errors import ResightError, blamed_on, first_few
from resight.ingest.scenes import PeopleFinder
from resight.progress import log

THUMBNAIL = (128, 256)
# Each thread that decodes queries holds a whole picture.
MOST_DECODERS = 4


@dataclass(frozen=True)
class Query:
    """One person who is searched for.

    Attributes:
        outputs: The model's outputs by name, with a row for each of the person's pictures.
        thumbnails: Those pictures, small, if they were asked for.
    """

    name: str
    outputs: Mapping[str, FloatArray]
    thumbnails: Sequence[Image.Image] = ()

    @property
    def vectors(self) -> FloatArray:
        return self.outputs["embedding"]


class SeveralPeople(ResightError):
    """A query shows several people, and none was chosen.

    Attributes:
        boxes: Each one's x, y, width and height, in the order of their numbers.
    """

    def __init__(self, name: str, scene: Image.Image, boxes: list[list[int]]):
        self._name, self._scene, self.boxes = name, scene, boxes
        choices = "".join(
            f"\n  --person {number}   or   --box {','.join(map(str, box))}"
            for number, box in enumerate(self.boxes, start=1)
        )
        super().__init__(f"{name} shows {len(boxes)} people. Which one? From left to right, give:{choices}")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """So that the error can come back from another process."""
        return SeveralPeople, (self._name, self._scene, self.boxes)

    def numbered_picture(self) -> Image.Image:
        """The query, with each person's box and number drawn on it."""
        from PIL import ImageDraw, ImageFont

        picture, side = self._scene.copy(), max(self._scene.height // 30, 16)
        draw, font = ImageDraw.Draw(picture), ImageFont.load_default(side)
        for x, y, width, height in self.boxes:
            draw.rectangle((x, y, x + width, y + height), outline="yellow", width=side // 8)
        for number, (x, y, _, _) in enumerate(self.boxes, start=1):
            place = (x, max(y - side * 5 // 4, 0))
            draw.text(place, str(number), "yellow", font, stroke_width=side // 8, stroke_fill="black")
        return picture


@dataclass(frozen=True)
class Choice:
    """The way to pick the person out of a query: by a box, by their number in a scene, or as its only one."""

    finder: PeopleFinder
    box: Sequence[float] | None = None
    person: int | None = None

    def __post_init__(self) -> None:
        if self.box is not None and self.person is not None:
            raise ResightError("--box and --person both choose the person. Give one of them.")

    def pick(self, image: Image.Image, name: str) -> Image.Image | None:
        """The person's crop, or None for a scene with nobody in it."""
        with blamed_on(name):
            if self.box is not None:
                return person_in_box(image, self.box)
            people = self.finder.people(image)
        if not people:
            return None
        if self.person is None and len(people) > 1:
            raise SeveralPeople(name, image, [person.box for person in people])
        if self.person is None or not self.finder.is_scene(image):
            return people[0].crop
        if not 1 <= self.person <= len(people):
            raise ResightError(f"{name} has no person {self.person}. Choose from 1 to {len(people)}.")
        return people[self.person - 1].crop


def person_in_box(image: Image.Image, box: Sequence[float]) -> Image.Image:
    """The part of `image` in `box`, which is x, y, width and height in pixels."""
    if all(0 <= value <= 1 for value in box):
        raise ResightError("the box lies within 0–1. Multiply it by the picture's size to give pixels.")
    x, y, width, height = box
    return crop(image, (x, y, x + width, y + height))


def shrunk(image: Image.Image) -> Image.Image:
    """A copy that is no larger than a report shows it."""
    small = image.copy()
    small.thumbnail(THUMBNAIL)
    return small


def embed_queries(
    model: Model, pictures: Sequence[Picture], choice: Choice, joined: bool, with_thumbnails: bool
) -> tuple[list[Query], list[str]]:
    """A query for each picture, or one for all if `joined`; and a message for each file that was skipped."""
    named = _named(pictures)
    names: list[str] = []
    skipped: list[str] = []
    thumbnails: list[Image.Image] = []

    def crops() -> Iterator[Image.Image]:
        threads = min(model.threads, MOST_DECODERS, len(named))
        images = map_ahead(_decoded, [picture for _, picture in named], threads)
        for (name, _), image in zip(named, images, strict=True):
            if isinstance(image, str):
                skipped.append(image)
                continue
            if (person := choice.pick(image, name)) is None:
                skipped.append(
                    f"{name}: the detector finds nobody in it. Mark the person with --box X,Y,W,H; "
                    f"for the whole picture, that is --box 0,0,{image.width},{image.height}."
                )
                continue
            names.append(name)
            if with_thumbnails:
                thumbnails.append(shrunk(person))
            yield person

    outputs = model.outputs(crops(), expected=len(named))
    if not names:
        raise ResightError(
            f"No query can be used. Give pictures first, and the gallery last.{first_few(skipped)}"
        )
    for message in skipped:
        log.warning("Skipped: %s", message)
    groups = [np.s_[:]] if joined else [np.s_[row : row + 1] for row in range(len(names))]
    queries = [
        Query(" + ".join(names[rows]), {key: each[rows] for key, each in outputs.items()}, thumbnails[rows])
        for rows in groups
    ]
    return queries, skipped


def _decoded(picture: Picture) -> Image.Image | str:
    """The picture, or a message that says why its file cannot be read."""
    try:
        return decode(picture)
    except ResightError as error:
        if not isinstance(picture, Path):  # A wrong array is a fault in the caller's program.
            raise
        return str(error)


def _named(pictures: Sequence[Picture]) -> list[tuple[str, Picture]]:
    """Each picture with the name of its search. A folder stands for the pictures in it."""
    if isinstance(pictures, str | os.PathLike) or not len(pictures):
        raise ResightError("Give a list of one or more query pictures.")
    named: list[tuple[str, Picture]] = []
    for number, picture in enumerate(pictures, start=1):
        if isinstance(picture, str | os.PathLike):
            named += [(str(path), path) for path in list_pictures([Path(picture)])]
        else:
            named.append((f"picture {number}", picture))
    return named
