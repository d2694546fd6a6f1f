"""The one path from a file, a Pillow image or an array to the pixels that a network sees."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from resight.arrays import Pixels
from resight.errors import ResightError, first_few
from resight.progress import progress_bar

Picture = str | os.PathLike[str] | Image.Image | Pixels
Box = tuple[float, float, float, float]

FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
# A file with one of these endings is meant as a picture, so failing to read it is worth a message.
SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".heic", ".avif", ".gif"})
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".3gp"}
)
MAX_PIXELS = 80_000_000
CROPS_PER_TRACK = 6
COLORS = ("rgb", "bgr")
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
RESAMPLING = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def find_images(folder: Path, also: frozenset[str] = frozenset()) -> list[Path]:
    """Every picture below `folder`, and every file with an ending in `also`, sorted. None is hidden."""
    found: list[Path] = []
    suffixes = SUFFIXES | also

    def visit(here: Path, above: tuple[Path, ...]) -> None:
        real = here.resolve()
        if real in above:
            return
        for entry in sorted(os.scandir(here), key=lambda entry: entry.name):
            if entry.name.startswith("."):
                continue
            path = here / entry.name
            if entry.is_dir():
                visit(path, (*above, real))
            elif path.suffix.lower() in suffixes or (entry.is_file() and _has_image_header(path)):
                found.append(path)

    visit(folder, ())
    return found


def _has_image_header(path: Path) -> bool:
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def decode(picture: Picture) -> Image.Image:
    """An upright 8-bit RGB image. An array must be uint8 RGB, of shape (H, W, 3)."""
    if isinstance(picture, np.ndarray):
        if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
            raise ResightError(
                f"An image array must be uint8 (0–255) RGB of shape (H, W, 3), not {picture.dtype} of shape "
                f"{picture.shape}. Convert floats in 0–1 with (array * 255).round().astype('uint8')."
            )
        return Image.fromarray(picture)
    if not isinstance(picture, str | os.PathLike | Image.Image):
        raise ResightError(
            f"A picture is a path, a PIL image or a uint8 array, not {type(picture).__name__}."
        )
    if isinstance(picture, Image.Image):
        with _explained("The image"):
            return _upright_rgb(picture)
    return decode_file(os.fspath(picture), os.fspath(picture))


def decode_file(file: str | BinaryIO, name: str) -> Image.Image:
    with _explained(name), Image.open(file, formats=FORMATS) as image:
        return _upright_rgb(image)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise ResightError(f"{name} does not exist. Check the path.") from error
    except UnidentifiedImageError as error:
        raise ResightError(f"{name} is not a {', '.join(FORMATS)} picture. Convert or remove it.") from error
    except Image.DecompressionBombError as error:
        raise ResightError(f"{name} is past the limit of {MAX_PIXELS:,} pixels. Scale it down.") from error
    except Exception as error:  # Pillow's readers raise all kinds on damaged files.
        raise ResightError(f"{name} cannot be decoded: {error}. Replace or remove it.") from error


def _upright_rgb(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image.load()
    # Pillow's own `exif_transpose` also rewrites the other tags, and fails where those are damaged.
    if (turn := UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(turn)
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255, which turns the picture white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("its 32-bit pixels have no stated range, unlike 8 or 16 bits a channel")
    elif image.mode == "P":
        image = image.convert("RGBA")
    image = image.convert("RGB")
    image.info = {}  # Or the copy would be turned again when it is next decoded.
    return image


def crop(image: Image.Image, box: Box) -> Image.Image:
    """The part of `image` inside the corners (left, top, right, bottom), clipped to its edges."""
    edges = np.clip(box, 0, image.size * 2).round()
    if not (edges[2:] > edges[:2]).all():
        corners = ", ".join(f"{value:g}" for value in box)
        raise ResightError(
            f"The box with corners ({corners}) holds no pixel of the {image.width}×{image.height} picture. "
            "Give a box in pixels, counted from the top left."
        )
    left, top, right, bottom = map(int, edges)
    return image.crop((left, top, right, bottom))


def load_pixels(picture: Picture, size: tuple[int, int], resize: str = "bicubic") -> Pixels:
    """RGB pixels of shape (height, width, 3)."""
    height, width = size
    return np.asarray(decode(picture).resize((width, height), RESAMPLING[resize]))


def digest_images(paths: Sequence[Path]) -> tuple[dict[Path, str], list[str]]:
    """A hash of each readable picture's pixels, and a message for each of the others."""
    digests, faults = {}, []
    with progress_bar("Checking", len(paths)) as show:
        for done, path in enumerate(paths):
            try:
                digests[path] = hashlib.sha256(decode(path).tobytes()).hexdigest()[:16]
            except ResightError as error:
                faults.append(str(error))
            show(done, "")
    return digests, faults


def check_images(paths: Sequence[Path]) -> list[str]:
    """Decode every picture, so that a bad one stops a long job at its start. Returns their digests."""
    digests, faults = digest_images(paths)
    if faults:
        raise ResightError(f"{len(faults):,} of {len(paths):,} pictures cannot be read:{first_few(faults)}")
    return [digests[path] for path in paths]
