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
from resight.data.walking import not_a_file, walk
from resight.errors import ResightError, first_few
from resight.progress import log, progress_bar

Picture = str | os.PathLike[str] | Image.Image | Pixels
Box = tuple[float, float, float, float]

# Pillow's formats for photographs, the commonest first. This leaves out icons, formats that have no
# signature to know them by, and EPS, for which Pillow would start Ghostscript.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000", "QOI", "PSD", "PCX", "TGA")
# A file with one of these endings is meant as a picture, so failing to read it is worth a message.
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".heic", ".heif", ".avif", ".gif", ".jxl"}
)
MAX_PIXELS = 80_000_000
CROPS_PER_TRACK = 6
# Width and height. A larger crop is scaled down before it is kept.
LARGEST_CROP = (384, 512)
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


def find_images(folder: Path) -> list[Path]:
    """Every picture below `folder`, known by its ending or else by its content, in order of name.

    What cannot be read is logged. If it is named like a picture it is returned instead, and fails when it
    is decoded, so that a dataset does not shrink unnoticed.
    """
    found = []
    for path, fault in walk(folder):
        if path.suffix.lower() in SUFFIXES or (not fault and image_format(path)):
            found.append(path)
        elif fault:
            log.warning("Skipped: %s", fault)
    return found


def image_format(path: Path) -> str | None:
    """Pillow's name for the format of a regular file, from its header, or None if it is not a picture."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            return image.format
    except Image.DecompressionBombError:
        return "too large"
    except Exception:  # Pillow's readers raise all kinds on files that only begin like pictures.
        return None


def decode(picture: Picture) -> Image.Image:
    """An upright 8-bit RGB image. An array must be uint8 RGB, of shape (H, W, 3)."""
    if isinstance(picture, np.ndarray):
        check_array(picture)
        return Image.fromarray(picture)
    if not isinstance(picture, str | os.PathLike | Image.Image):
        raise ResightError(
            f"A picture is a path, a PIL image or a uint8 array, not {type(picture).__name__}."
        )
    if isinstance(picture, Image.Image):
        with _explained("The image"):
            return _upright_rgb(picture)
    return decode_file(os.fspath(picture), os.fspath(picture))


def check_array(pixels: Pixels) -> None:
    """Refuse an array that is not uint8 of shape (H, W, 3)."""
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise ResightError(
            f"An image array must be uint8 (0–255) RGB of shape (H, W, 3), not {pixels.dtype} of shape "
            f"{pixels.shape}. Convert floats in 0–1 with (array * 255).round().astype('uint8')."
        )


def decode_file(file: str | BinaryIO, name: str) -> Image.Image:
    """Decode a path or an open file, which messages call `name`."""
    # Opening a pipe would wait for ever.
    if isinstance(file, str) and os.path.exists(file) and not os.path.isfile(file):  # noqa: PTH110, PTH113
        raise ResightError(not_a_file(file))
    with _explained(name), Image.open(file, formats=FORMATS) as image:
        return _upright_rgb(image)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise ResightError(f"{name} does not exist. Check the path.") from error
    except UnidentifiedImageError as error:
        raise ResightError(
            f"{name} is not a JPEG, a PNG or another kind of picture that can be read. Convert or remove it."
        ) from error
    except Image.DecompressionBombError as error:
        raise ResightError(f"{name} is past the limit of {MAX_PIXELS:,} pixels. Scale it down.") from error
    except Exception as error:  # Pillow's readers raise all kinds on damaged files.
        raise ResightError(f"{name} cannot be decoded: {error}. Replace or remove it.") from error


def _upright_rgb(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image.load()
    deep_grey = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
    # Pillow's own `exif_transpose` also rewrites the other tags, and fails where those are damaged.
    if (turn := UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(turn)
    if deep_grey:
        image = _eight_bit_grey(image)
    elif image.mode in ("I", "F"):
        raise ValueError("its 32-bit pixels have no stated range, unlike 8 or 16 bits a channel")
    elif image.mode == "P":
        image = image.convert("RGBA")
    image = image.convert("RGB")
    image.info = {}  # Or the copy would be turned again when it is next decoded.
    return image


def _eight_bit_grey(image: Image.Image) -> Image.Image:
    """Keep the top eight of the bits in use, since cameras put 10 to 14 bits into 16-bit files."""
    values = np.asarray(image)
    spare_bits = max(int(values.max()).bit_length() - 8, 0)
    return Image.fromarray((values >> spare_bits).astype(np.uint8))


def pixel_edges(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int] | None:
    """A box's corners as whole pixels within a picture's width and height, or None if it holds no pixel."""
    edges = np.clip(box, 0, size * 2).round()
    if not (edges[2:] > edges[:2]).all():
        return None
    left, top, right, bottom = map(int, edges)
    return left, top, right, bottom


def crop(image: Image.Image, box: Box) -> Image.Image:
    """The part of `image` inside the corners (left, top, right, bottom), clipped to its edges."""
    if not (edges := pixel_edges(box, image.size)):
        corners = ", ".join(f"{value:g}" for value in box)
        raise ResightError(
            f"The box with corners ({corners}) holds no pixel of the {image.width}×{image.height} picture. "
            "Give a box in pixels, counted from the top left."
        )
    return image.crop(edges)


def load_pixels(picture: Picture, size: tuple[int, int], resize: str = "bicubic") -> Pixels:
    """RGB pixels of shape (height, width, 3)."""
    height, width = size
    return np.asarray(decode(picture).resize((width, height), RESAMPLING[resize]))


def pixel_hash(picture: Picture) -> str:
    """A hash that is the same for the same pixels, whatever file holds them."""
    return hashlib.sha256(decode(picture).tobytes()).hexdigest()[:16]


def digest_images(paths: Sequence[Path]) -> tuple[dict[Path, str], list[str]]:
    """A hash of each readable picture's pixels, and a message for each of the others."""
    digests, faults = {}, []
    with progress_bar("Checking", len(paths)) as show:
        for done, path in enumerate(paths):
            try:
                digests[path] = pixel_hash(path)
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
