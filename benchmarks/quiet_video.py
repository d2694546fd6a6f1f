"""Ten minutes of 1080p H.264 from a fixed camera, with people in a twentieth of it, made from PETS."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

SIZE, RATE, PETS_RATE = (1920, 1080), 25, 10
EMPTY_SECONDS, BUSY_SECONDS = 5, 15
# As a recorder encodes: a keyframe every two seconds, and no B-frames, which could be skipped.
ENCODING = {"preset": "veryfast", "g": "50", "bf": "0"}


def quiet_video(pets: Path, folder: Path) -> tuple[Path, Path]:
    """The long video, and its 15 seconds with people. Each piece is encoded once, and repeated."""
    whole = folder / "1080p-quiet.mp4"
    empty, busy = pieces(pets, folder, SIZE, "4M")
    if not whole.exists():
        join(whole, 2 * ([empty] * 28 + [busy] + [empty] * 29))
    return whole, busy


def pieces(pets: Path, folder: Path, size: tuple[int, int], bitrate: str) -> tuple[Path, Path]:
    """A video of the empty scene, and one with people."""
    empty, busy = (folder / f"{size[1]}p-{name}.mp4" for name in ("empty", "busy"))
    if not busy.exists():
        with av.open(pets) as container:
            frames = [frame.to_image() for frame in islice(container.decode(video=0), 400)]
        background = Image.fromarray(np.median(frames[::16], axis=0).astype(np.uint8))
        _encode(empty, [background] * (EMPTY_SECONDS * RATE), size, bitrate)
        _encode(busy, (frames[n * PETS_RATE // RATE] for n in range(BUSY_SECONDS * RATE)), size, bitrate)
    return empty, busy


def _filmed(images: Iterable[Image.Image], size: tuple[int, int]) -> Iterator[av.VideoFrame]:
    """Resized, with sensor noise and a clock in the corner."""
    noise = np.random.default_rng(0).normal(0, 2, (size[1] + 64, size[0])).round().astype(np.int16)
    for number, image in enumerate(images):
        image = image.copy()
        ImageDraw.Draw(image).text((10, 10), f"09:30:{number // RATE:02}", "white", font_size=16)
        planes = av.VideoFrame.from_image(image).reformat(*size, "yuv420p").to_ndarray().copy()
        planes[: size[1]] = (planes[: size[1]] + noise[number * 7 % 64 :][: size[1]]).clip(0, 255)
        yield av.VideoFrame.from_ndarray(planes, "yuv420p")


def _encode(path: Path, images: Iterable[Image.Image], size: tuple[int, int], bitrate: str) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options=ENCODING | {"b": bitrate})
        stream.codec_context.width, stream.codec_context.height = size
        for frame in _filmed(images, size):
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def join(path: Path, parts: list[Path]) -> None:
    with av.open(path, "w") as joined:
        with av.open(parts[0]) as first:
            stream = joined.add_stream_from_template(first.streams.video[0])
        number = 0
        for piece in parts:
            with av.open(piece) as container:
                for packet in container.demux(video=0):
                    if packet.size:
                        packet.stream, packet.time_base = stream, Fraction(1, RATE)
                        packet.pts, packet.dts, packet.duration = number, number, 1
                        joined.mux(packet)
                        number += 1
