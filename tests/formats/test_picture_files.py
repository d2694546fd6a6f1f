import io

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from resight.data.images import decode_file
from resight.formats.picture_files import image_data, stripped_jpeg


def saved(kind, seed=0, mode="RGB", **options):
    pixels, file = np.random.default_rng(seed).integers(256, size=(32, 16, 3), dtype=np.uint8), io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def tags(orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "secret", orientation
    return exif


def text():
    info = PngImagePlugin.PngInfo()
    info.add_text("Author", "secret")
    return info


@pytest.mark.parametrize(
    ("kind", "metadata"),
    [
        ("JPEG", {"exif": tags(6), "comment": "secret", "dpi": (300, 300)}),
        ("PNG", {"pnginfo": text(), "exif": tags()}),
        ("WEBP", {"exif": tags()}),
        ("TIFF", {"description": "secret"}),
    ],
)
def test_image_data_ignores_tags_but_not_pixels(kind, metadata):
    assert saved(kind) != saved(kind, **metadata)
    assert image_data(saved(kind)) == image_data(saved(kind, **metadata)) != image_data(saved(kind, seed=1))


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"progressive": True},
        {"mode": "CMYK"},
        {"mode": "L"},
        {"keep_rgb": True},
        {"restart_marker_blocks": 1},
    ],
)
def test_a_stripped_jpeg_has_the_same_pixels_and_no_metadata(options, orientation):
    file = saved("JPEG", exif=tags(orientation), comment="secret", xmp=b"secret", **options) + b"secret"
    stripped = stripped_jpeg(file)
    assert b"secret" not in stripped
    assert decode_file(io.BytesIO(stripped), "") == decode_file(io.BytesIO(file), "")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_file_cut_anywhere_still_has_image_data(kind):
    assert all(image_data(saved(kind)[:length]) for length in range(1, 200, 7))
