"""Files as a recorder writes them: two drawn figures cross a scene, and the file may be cut or copied."""

import io
from fractions import Fraction
from functools import cache

import av
from footage import person
from PIL import Image

RATE, SIZE = 10, (256, 160)


def left_edge(lane, frame):
    """The first figure walks right, and the second left. They never meet."""
    return 4 + frame // 2 if lane == 1 else 188 - frame // 2


@cache
def _encoded(cast, frames, black, codec):
    stream_file, figures = io.BytesIO(), [person(number) for number in cast]
    options = {"g": "10", "bf": "0", "threads": "1"} | (
        {"preset": "ultrafast"} if codec == "libx264" else {"qmax": "4"}
    )
    with av.open(stream_file, "w", format="mp4") as container:
        stream = container.add_stream(codec, rate=RATE, options=options)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for number in range(black + frames):
            canvas = Image.new("RGB", SIZE, "black" if number < black else (140, 140, 130))
            for lane, figure in enumerate(figures if number >= black else (), start=1):
                canvas.paste(figure, (left_edge(lane, number - black), 16))
            frame = av.VideoFrame.from_image(canvas)
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return stream_file.getvalue()


def record(path, cast=(1, 2), frames=30, *, of=80, skip=0, black=0, codec="libx264", rotation=0, **tags):
    """Write `frames` frames of a longer take, after `black` empty ones, in the container of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(io.BytesIO(_encoded(cast, of, black, codec))) as take, av.open(path, "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream_from_template(take.streams.video[0])
        if rotation:
            stream.set_display_rotation(rotation)
        for number, packet in enumerate(take.demux()):
            if packet.size and skip <= number < black + frames:
                packet.stream = stream
                container.mux(packet)
    return path


def boxes(path, *walks, black=0, shift=0):
    """Write a MOTChallenge file. A walk is a track number, a lane, and its first and last frame from 1."""
    path.write_text(
        "".join(
            f"{black + frame},{track},{left_edge(lane, frame - 1) + shift},16,64,128,1\n"
            for track, lane, first, last in walks
            for frame in range(first, last + 1)
        )
    )
    return path


def both(path, frames=30, **options):
    """The true boxes of both figures."""
    return boxes(path, (1, 1, 1, frames), (2, 2, 1, frames), **options)
