"""A drawn site, where figures walk past three cameras: the demo's footage, with everyone's true box."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from resight.data.figures import CAMERAS, Figure, Pose, cut_out, invent

CAMERA_NAMES = ("entrance", "corridor", "yard")
SIZE, FRAMES_PER_SECOND = (640, 360), 10
HORIZON = 130
# For each line along which people walk, from the farthest: the row of their feet, and their height.
LANES = ((196, 120), (262, 144), (348, 168))
# Everyone passes one camera in each round. A walk across a picture takes part of a round.
ROUND_FRAMES, WALK_FRAMES = 70, 40
# The strides of one step, which a walking figure repeats.
STRIDES = (0.0, 3.0, 5.0, 3.0, 0.0, -3.0, -5.0, -3.0)


@dataclass(frozen=True)
class Walk:
    """One figure crossing one camera's picture. People are numbered from 1, and frames from 0."""

    person: int
    figure: Figure
    first_frame: int
    lane: int


class DrawnFrame(NamedTuple):
    """A frame, and each person's box in it as x, y, width and height."""

    image: Image.Image
    boxes: dict[int, tuple[int, int, int, int]]


def plan_walks(people: int = 9, seed: int = 0) -> dict[str, list[Walk]]:
    """For each camera, who walks past it. Everyone passes all the cameras, in an order of their own."""
    random = np.random.default_rng(seed)
    routes = list(permutations(CAMERA_NAMES))
    walks: dict[str, list[Walk]] = {camera: [] for camera in CAMERA_NAMES}
    for person in range(1, people + 1):
        figure = invent(person, random)
        for turn, camera in enumerate(routes[(person - 1) % len(routes)]):
            earlier = sum(walk.first_frame // ROUND_FRAMES == turn for walk in walks[camera])
            first_frame = turn * ROUND_FRAMES + 9 * earlier % (ROUND_FRAMES - WALK_FRAMES)
            walks[camera].append(Walk(person, figure, first_frame, (earlier + turn) % len(LANES)))
    return walks


def film(camera: str, walks: list[Walk]) -> Iterator[DrawnFrame]:
    """The frames that a camera records of these walks."""
    background = _background(camera)
    from_behind = camera == "corridor"
    poses = {
        (walk, stride): cut_out(
            walk.figure, Pose(stride=stride, from_behind=from_behind), LANES[walk.lane][1]
        )
        for walk in walks
        for stride in set(STRIDES)
    }
    for number in range(len(CAMERA_NAMES) * ROUND_FRAMES):
        frame = DrawnFrame(background.copy(), {})
        for walk in sorted(walks, key=lambda walk: walk.lane):
            step = number - walk.first_frame
            if 0 <= step < WALK_FRAMES:
                body = poses[walk, STRIDES[step % len(STRIDES)]]
                progress = step / WALK_FRAMES if walk.lane % 2 else 1 - step / WALK_FRAMES
                corner = round(progress * (SIZE[0] - body.width)), LANES[walk.lane][0] - body.height
                frame.image.paste(body, corner, body)
                frame.boxes[walk.person] = (*corner, *body.size)
        yield frame


def with_grain(image: Image.Image) -> Image.Image:
    """A frame with a camera's blur and noise. Without them, the default detector sees no people in it."""
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(1.0)))
    noise = np.random.default_rng(0).normal(0, 5, (image.height, image.width, 1))
    return Image.fromarray((blurred + noise).clip(0, 255).astype(np.uint8))


def _background(camera: str) -> Image.Image:
    """A wall with doors or windows, above a tiled floor."""
    number = CAMERA_NAMES.index(camera)
    wall, floor = CAMERAS[number][:2]
    image = Image.new("RGB", SIZE, wall)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, HORIZON, *SIZE), floor)
    joint = tuple(value - 12 for value in floor)
    for column in range(-8, 9):
        pen.line((SIZE[0] / 2 + 45 * column, HORIZON, SIZE[0] / 2 + 110 * column, SIZE[1]), joint)
    for row in (0, 22, 54, 100, 166):
        pen.line((0, HORIZON + row, SIZE[0], HORIZON + row), joint)
    width, top, bottom = ((110, 22, HORIZON), (52, 30, HORIZON), (96, 34, 92))[number]
    for left in range(50 + 20 * number, SIZE[0] - width, width + 105):
        pen.rectangle((left, top, left + width, bottom), (112, 128, 140), (84, 88, 92), 3)
    return image
