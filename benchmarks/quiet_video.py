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
# As a recorder encodes: 4 Mbit/s, a keyframe every two seconds, and no B-frames, which could be skipped.
ENCODING = {"preset": "veryfast", "b": "4M", "g": "50", "bf": "0"}


def quiet_video(pets: Path, folder: Path) -> tuple[Path, Path]:
    """The long video, and its 15 seconds with people. Each piece is encoded once, and repeated."""
    whole, busy, empty = (folder / f"1080p-{name}.mp4" for name in ("quiet", "busy", "empty"))
    if not whole.exists():
        with av.open(pets) as container:
            frames = [frame.to_image() for frame in islice(container.decode(video=0), 400)]
        background = Image.fromarray(np.median(frames[::16], axis=0).astype(np.uint8))
        _encode(empty, _filmed([background] * (EMPTY_SECONDS * RATE)))
        _encode(busy, _filmed(frames[n * PETS_RATE // RATE] for n in range(BUSY_SECONDS * RATE)))
        _join(whole, 2 * ([empty] * 28 + [busy] + [empty] * 29))
    return whole, busy


def _filmed(images: Iterable[Image.Image]) -> Iterator[av.VideoFrame]:
    """Enlarged, with sensor noise and a clock in the corner."""
    noise = np.random.default_rng(0).normal(0, 2, (SIZE[1] + 64, SIZE[0])).round().astype(np.int16)
    for number, image in enumerate(images):
        image = image.copy()
        ImageDraw.Draw(image).text((10, 10), f"09:30:{number // RATE:02}", "white", font_size=16)
        planes = av.VideoFrame.from_image(image).reformat(*SIZE, "yuv420p").to_ndarray().copy()
        planes[: SIZE[1]] = (planes[: SIZE[1]] + noise[number * 7 % 64 :][: SIZE[1]]).clip(0, 255)
        yield av.VideoFrame.from_ndarray(planes, "yuv420p")


def _encode(path: Path, frames: Iterable[av.VideoFrame]) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options=ENCODING)
        stream.width, stream.height = SIZE
        for frame in frames:
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _join(path: Path, pieces: list[Path]) -> None:
    with av.open(path, "w") as joined:
        with av.open(pieces[0]) as first:
            stream = joined.add_stream_from_template(first.streams.video[0])
        number = 0
        for piece in pieces:
            with av.open(piece) as container:
                for packet in container.demux(video=0):
                    if packet.size:
                        packet.stream, packet.time_base = stream, Fraction(1, RATE)
                        packet.pts, packet.dts, packet.duration = number, number, 1
                        joined.mux(packet)
                        number += 1
