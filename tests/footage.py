"""Short videos of drawn figures walking past, with their true boxes."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from resight.data.figures import invent, photograph

WIDTH, HEIGHT = 320, 160


def person(number, camera=1):
    return photograph(invent(number, np.random.default_rng(number)), camera, np.random.default_rng(camera))


def film(path, walks, milliseconds=None, rotation=0, camera=1):
    """`walks` gives each person's first and last frame. Returns the path of their MOTChallenge file."""
    frames = max(last for _, last in walks.values())
    lines, figures = [], {number: person(number, camera) for number in walks}
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=10, options={"qmax": "2"})
        stream.width, stream.height = (HEIGHT, WIDTH) if rotation % 180 else (WIDTH, HEIGHT)
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(1, frames + 1):
            canvas = Image.new("RGB", (WIDTH, HEIGHT), (140, 140, 130 + camera))
            for lane, (who, (first, last)) in enumerate(walks.items()):
                if first <= number <= last:
                    left = 100 * (lane % 3) + min(2 * (number - first), 30)
                    canvas.paste(figures[who], (left, 16))
                    lines.append(f"{number},{who},{left},16,64,128,1,-1,-1,-1\n")
            frame = av.VideoFrame.from_image(canvas.rotate(-rotation, expand=True))
            frame.pts = milliseconds[number - 1] if milliseconds else 100 * (number - 1)
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    path.with_suffix(".txt").write_text("".join(lines))
    return path.with_suffix(".txt")
