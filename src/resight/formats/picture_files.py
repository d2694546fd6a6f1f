"""Tell a picture file's image data from its metadata, without decoding it."""

import io
import re
from collections.abc import Iterator

from PIL import ExifTags, Image, TiffImagePlugin

JPEG_START = b"\xff\xd8"
JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
END_OF_IMAGE, START_OF_SCAN, COMMENT = 0xD9, 0xDA, 0xFE
APPLICATION_SEGMENTS = range(0xE0, 0xF0)
JFIF, EXIF_OR_XMP, ADOBE = 0xE0, 0xE1, 0xEE
PLAIN_JFIF = b"JFIF\0\1\1\0\0\1\0\1\0\0"
PNG_IMAGE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
WEBP_IMAGE_CHUNKS = (b"VP8 ", b"VP8L", b"ALPH", b"ANMF")


def image_data(file: bytes) -> bytes:
    """The bytes of a picture file that stay the same when its tags are edited.

    For formats other than JPEG, PNG, WebP and TIFF, and for files too damaged to parse, that is all of them.
    """
    data = b""
    if file.startswith(JPEG_START):
        data = b"".join(segment for marker, segment in _jpeg_segments(file) if not _is_metadata(marker))
    elif file.startswith(b"\x89PNG"):
        data = b"".join(body for name, body in _png_chunks(file) if name in PNG_IMAGE_CHUNKS)
    elif file.startswith(b"RIFF") and file[8:12] == b"WEBP":
        data = b"".join(body for name, body in _webp_chunks(file) if name in WEBP_IMAGE_CHUNKS)
    elif file[:4] in TiffImagePlugin.PREFIXES:
        data = _tiff_strips(file)
    return data or file


def jpeg_orientation(file: bytes) -> int | None:
    """The EXIF orientation by which a JPEG file is turned upright. None for another format."""
    if not file.startswith(JPEG_START):
        return None
    if bytes([0xFF, EXIF_OR_XMP]) not in file:
        return 1
    try:
        with Image.open(io.BytesIO(file), formats=["JPEG"]) as image:
            return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged tags raise all kinds.
        return 1


def stripped_jpeg(file: bytes) -> bytes:
    """A JPEG file that decodes to the same pixels, and holds no metadata but its orientation."""
    parts = [JPEG_START]
    if (orientation := jpeg_orientation(file)) != 1:
        tags = Image.Exif()
        tags[ExifTags.Base.Orientation] = orientation
        parts.append(_jpeg_segment(EXIF_OR_XMP, tags.tobytes()))
    for marker, segment in _jpeg_segments(file):
        if not _is_metadata(marker):
            parts.append(segment)
        # These two tell a decoder which colour space the data is in.
        elif marker == JFIF and segment[4:9] == b"JFIF\0":
            parts.insert(1, _jpeg_segment(JFIF, PLAIN_JFIF))
        elif marker == ADOBE and segment[4:9] == b"Adobe":
            parts.append(_jpeg_segment(ADOBE, segment[4:16]))
    return b"".join([*parts, b"\xff\xd9"])


def _is_metadata(marker: int) -> bool:
    return marker in APPLICATION_SEGMENTS or marker == COMMENT


def _jpeg_segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def _jpeg_segments(file: bytes) -> Iterator[tuple[int, bytes]]:
    """Each segment's marker and bytes, up to the end of the first image. A scan includes its coded data."""
    found = JPEG_MARKER.search(file)
    while found and (marker := found[0][1]) != END_OF_IMAGE:
        start = found.start()
        end = start + 2 + int.from_bytes(file[start + 2 : start + 4])
        found = JPEG_MARKER.search(file, end)
        if marker == START_OF_SCAN:
            end = found.start() if found else len(file)
        yield marker, file[start:end]


def _png_chunks(file: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 8
    while start < len(file):
        end = start + 8 + int.from_bytes(file[start : start + 4])
        yield file[start + 4 : start + 8], file[start + 8 : end]
        start = end + 4


def _webp_chunks(file: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 12
    while start < len(file):
        end = start + 8 + int.from_bytes(file[start + 4 : start + 8], "little")
        yield file[start : start + 4], file[start + 8 : end]
        start = end + end % 2


def _tiff_strips(file: bytes) -> bytes:
    try:
        with TiffImagePlugin.TiffImageFile(io.BytesIO(file)) as image:
            tags = image.tag_v2
            starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags[TiffImagePlugin.TILEOFFSETS]
            sizes = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags[TiffImagePlugin.TILEBYTECOUNTS]
            if sum(sizes) > len(file):
                return b""
            shape = f"{tags[TiffImagePlugin.IMAGEWIDTH]} {image.mode}".encode()
            return shape + b"".join(
                file[start : start + size] for start, size in zip(starts, sizes, strict=True)
            )
    except Exception:  # Pillow's readers raise all kinds on damaged files.
        return b""
