import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from resight.data.images import check_images, decode, find_images
from resight.errors import ResightError
from resight.ranking.distances import unit


def rotated(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(path, "JPEG", quality=98, subsampling=0, exif=exif)


SAVERS = {
    "png": lambda image, path: image.save(path, "PNG"),
    "webp": lambda image, path: image.save(path, "WEBP", lossless=True),
    "tiff": lambda image, path: image.save(path, "TIFF"),
    "bmp": lambda image, path: image.save(path, "BMP"),
    "avif": lambda image, path: image.save(path, "AVIF", quality=95, subsampling="4:4:4"),
    "jpeg 2000": lambda image, path: image.save(path, "JPEG2000"),
    "ppm": lambda image, path: image.save(path, "PPM"),
    "rgba": lambda image, path: image.convert("RGBA").save(path, "PNG"),
    "palette": lambda image, path: image.quantize().save(path, "PNG"),
    "cmyk": lambda image, path: image.convert("CMYK").save(path, "JPEG", quality=98),
    "exif-rotated": rotated,
    "grey": lambda image, path: image.convert("L").save(path, "PNG"),
    "grey 16-bit": lambda image, path: Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257).save(
        path, "PNG"
    ),
}


@pytest.mark.parametrize("kind", SAVERS)
def test_every_kind_of_file_gives_the_plain_pictures_vector(kind, query, bundled, tmp_path):
    plain = decode(query).convert("L" if kind.startswith("grey") else "RGB").convert("RGB")
    if kind == "palette":  # No more colours than the file can hold.
        plain = plain.quantize().convert("RGB")
    SAVERS[kind](plain, tmp_path / "whatever.jpg")
    wanted, found = unit(bundled.embed([plain, tmp_path / "whatever.jpg"]))
    assert wanted @ found > 0.98


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("bits", range(10, 17))
def test_deep_grey_has_full_contrast(tmp_path, bits, format):
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    Image.fromarray(ramp << (bits - 8)).save(tmp_path / "deep", format)
    assert (np.asarray(decode(tmp_path / "deep"))[..., 0] == ramp).all()


def test_a_format_that_would_start_another_program_is_no_picture(query, tmp_path):
    decode(query).save(tmp_path / "drawing.jpg", "EPS")
    with pytest.raises(ResightError, match=r"drawing\.jpg is not a JPEG"):
        decode(tmp_path / "drawing.jpg")


def test_a_pipe_or_a_broken_link_in_a_dataset_is_named_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    os.mkfifo(tmp_path / "control")
    (tmp_path / "b.jpg").symlink_to("nowhere")
    with pytest.raises(
        ResightError, match=r"(?s)2 of 2 .*a\.jpg is not a regular file.*b\.jpg does not exist"
    ):
        check_images(find_images(tmp_path))


def test_pictures_are_found_by_content_and_clutter_is_passed_over(query, tmp_path):
    pictures = ["a.jpg.jpg", "b.JPG", "c.dat", "deep/d"]
    for name in [*pictures, ".hidden/e.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(query.read_bytes())
    for name in ("Thumbs.db", ".DS_Store", "._a.jpg", "notes.txt"):
        (tmp_path / name).write_bytes(b"\0\5\26\7 not a picture")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in pictures]


@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, side, recwarn):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(ResightError, match=r"huge\.png is past the limit of 80,000,000 pixels"):
        decode(tmp_path / "huge.png")


def test_checking_names_every_bad_file(query, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(query.read_bytes()[:1200])
    (tmp_path / "empty.png").touch()
    with pytest.raises(ResightError, match=r"(?s)2 of 3 .*cut\.jpg.*truncated.*empty\.png"):
        check_images([query, tmp_path / "cut.jpg", tmp_path / "empty.png"])
