"""Drawn people seen by several cameras: a dataset that shows nobody real, for the demo and for tests."""

import colorsys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from resight.formats.atomic import atomic_path

Colour = tuple[int, int, int]

WIDTH, HEIGHT, OVERSAMPLE = 64, 128, 3
SKINS = ((241, 200, 170), (214, 163, 124), (166, 116, 80), (112, 76, 54))
HAIRS = ((28, 24, 24), (74, 50, 34), (150, 108, 58), (170, 170, 172))
# Each camera's wall, floor, colour cast and blur.
CAMERAS = (
    ((176, 182, 176), (150, 146, 140), (1.02, 1.0, 0.95), 0.4),
    ((126, 146, 120), (164, 160, 150), (0.92, 0.96, 1.0), 0.7),
    ((168, 154, 138), (122, 122, 126), (1.0, 0.95, 0.9), 0.5),
    ((140, 150, 164), (136, 132, 124), (0.88, 0.88, 0.92), 0.8),
)


@dataclass(frozen=True)
class Figure:
    """A drawn person's looks. `trim` colours the pattern and the bag. `build` is half the body's width."""

    skin: Colour
    hair: Colour
    top: Colour
    bottom: Colour
    trim: Colour
    pattern: str
    long_sleeves: bool
    shorts: bool
    bag: bool
    build: float


@dataclass(frozen=True)
class Pose:
    """How a figure stands in a 64×128 picture. `shift` and `stride` are in that picture's pixels."""

    zoom: float = 1.0
    shift: tuple[float, float] = (0.0, 0.0)
    stride: float = 0.0
    from_behind: bool = False


def invent(number: int, random: np.random.Generator) -> Figure:
    """A random figure, whose top has a hue that `number` decides."""

    def colour(hue: float, saturation: tuple[float, float], value: tuple[float, float]) -> Colour:
        red, green, blue = colorsys.hsv_to_rgb(hue % 1, random.uniform(*saturation), random.uniform(*value))
        return int(255 * red), int(255 * green), int(255 * blue)

    return Figure(
        skin=SKINS[random.integers(len(SKINS))],
        hair=HAIRS[random.integers(len(HAIRS))],
        # Steps of the golden ratio keep any number of hues apart.
        top=colour(0.618 * number, (0.3, 0.85), (0.45, 0.95)),
        bottom=colour(random.random(), (0.05, 0.55), (0.15, 0.8)),
        trim=colour(random.random(), (0, 0.5), (0.15, 1)),
        pattern=str(random.choice(["plain", "stripes", "badge"])),
        long_sleeves=random.random() < 0.4,
        shorts=random.random() < 0.4,
        bag=random.random() < 0.4,
        build=random.uniform(9.5, 12.5),
    )


def _draw_body(canvas: Image.Image, figure: Figure, pose: Pose) -> None:
    pen = ImageDraw.Draw(canvas)
    zoom = pose.zoom * OVERSAMPLE
    origin = (np.array([WIDTH / 2, 2]) + pose.shift) * OVERSAMPLE
    stride, half, from_behind = pose.stride, figure.build, pose.from_behind

    def at(*values: float) -> list[float]:
        return [float(value) for value in (np.reshape(values, (-1, 2)) * zoom + origin).ravel()]

    def limb(x0: float, y0: float, x1: float, y1: float, width: float, colour: Colour) -> None:
        pen.line(at(x0, y0, x1, y1), colour, round(width * zoom))
        for x, y in ((x0, y0), (x1, y1)):
            pen.ellipse(at(x - width / 2, y - width / 2, x + width / 2, y + width / 2), colour)

    for side in (-1, 1):
        hip, foot, ground = side * half / 2, side * (half / 2 + abs(stride) / 2), 114 + side * stride / 2
        limb(hip, 66, foot, ground, 7, figure.skin)
        hem = 0.4 if figure.shorts else 0.93
        limb(hip, 66, hip + (foot - hip) * hem, 66 + (ground - 66) * hem, half - 1, figure.bottom)
        limb(foot, ground + 3, foot + side * 2, ground + 4, 6, (44, 42, 46))
        shoulder, hand = side * (half + 1), side * (half + 4) + stride / 3
        limb(shoulder, 28, hand, 64, 5, figure.skin)
        cuff = 0.85 if figure.long_sleeves else 0.35
        limb(shoulder, 28, shoulder + (hand - shoulder) * cuff, 28 + 36 * cuff, 7, figure.top)
    limb(0, 17, 0, 24, 6, figure.skin)
    pen.rounded_rectangle(at(-half, 23, half, 66), 4 * zoom, figure.top)
    if figure.pattern == "stripes":
        for y in range(31, 62, 8):
            pen.rectangle(at(-half, y, half, y + 2.5), figure.trim)
    if figure.pattern == "badge" and not from_behind:
        pen.ellipse(at(-5, 34, 5, 44), figure.trim)
    if figure.bag and from_behind:
        pen.rounded_rectangle(at(-7, 29, 7, 54), 4 * zoom, figure.trim)
    if figure.bag and not from_behind:
        for side in (-1, 1):
            limb(side * (half - 4), 24, side * (half - 2), 48, 2.2, figure.trim)
    pen.ellipse(at(-7, 3, 7, 19), figure.hair)
    if not from_behind:
        pen.ellipse(at(-5.5, 8, 5.5, 21), figure.skin)


def cut_out(figure: Figure, pose: Pose, height: int) -> Image.Image:
    """A figure on a transparent background, half as wide as it is high."""
    canvas = Image.new("RGBA", (WIDTH * OVERSAMPLE, HEIGHT * OVERSAMPLE))
    _draw_body(canvas, figure, pose)
    return canvas.resize((height // 2, height), Image.Resampling.BILINEAR)


def photograph(figure: Figure, camera: int, random: np.random.Generator) -> Image.Image:
    """One 64×128 view of a figure, in a new pose, by the camera numbered from 1."""
    wall, floor, cast, blur = CAMERAS[(camera - 1) % len(CAMERAS)]
    canvas = Image.new("RGB", (WIDTH * OVERSAMPLE, HEIGHT * OVERSAMPLE), wall)
    canvas.paste(floor, (0, int(random.uniform(0.3, 0.6) * canvas.height), canvas.width, canvas.height))
    zoom, (right, down) = random.uniform(0.93, 1.02), random.uniform(-2.5, 2.5, 2)
    _draw_body(canvas, figure, Pose(zoom, (right, down), random.uniform(-5, 5), random.random() < 0.4))
    pixels = np.asarray(canvas.reduce(OVERSAMPLE).filter(ImageFilter.GaussianBlur(blur))) * np.array(cast)
    pixels = pixels * random.uniform(0.92, 1.06) + random.normal(0, 2, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def draw_dataset(root: Path, identities: int = 24, cameras: int = 4, shots: int = 2, seed: int = 0) -> Path:
    """Write figures in Market-1501's layout: half to train on, and half with one query each."""
    random = np.random.default_rng(seed)
    for number in range(1, identities + 1):
        figure = invent(number, random)
        for camera, shot in np.ndindex(cameras, shots):
            folder = "bounding_box_train" if number <= identities // 2 else "bounding_box_test"
            if folder == "bounding_box_test" and (camera, shot) == (number % cameras, 0):
                folder = "query"
            with atomic_path(root / folder / f"{number:04}_c{camera + 1}s1_{shot:06}_00.jpg") as scratch:
                photograph(figure, camera + 1, random).save(scratch, "JPEG", quality=92)
    return root
