"""Short videos of drawn figures walking past, with their true boxes."""

import re
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from resight.data.figures import invent, photograph

WIDTH, HEIGHT = 320, 160


def person(number, camera=1):
    return photograph(invent(number, np.random.default_rng(number)), camera, np.random.default_rng(camera))


def film(path, walks, milliseconds=None, rotation=0, camera=1, tags=None):
    """`walks` gives each person's first and last frame. Returns the path of their MOTChallenge file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = max(last for _, last in walks.values())
    lines, figures = [], {number: person(number, camera) for number in walks}
    with av.open(path, "w") as container:
        container.metadata.update(tags or {})
        stream = container.add_stream("mpeg4", rate=10, options={"qmax": "2"})
        codec = stream.codec_context
        codec.width, codec.height = (HEIGHT, WIDTH) if rotation % 180 else (WIDTH, HEIGHT)
        codec.time_base = Fraction(1, 1000)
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


def counter(path, frames=60, x264="", *, codec="libx264", format=None, milliseconds=None, first=1, scale=1):
    """Write a video, at 10 frames a second, whose frames show their own numbers, as bars over noise."""
    noise = np.random.default_rng(0).integers(100, 140, (frames, 48 * scale, 64 * scale), np.uint8)
    options = {"x264-params": f"keyint=10:scenecut=0:b-adapt=0:bframes=0:{x264}", "preset": "veryfast"}
    with av.open(path, "w", format=format) as container:
        stream = container.add_stream(codec, rate=10, options=options if codec == "libx264" else {})
        stream.codec_context.height, stream.codec_context.width = noise.shape[1:]
        stream.codec_context.pix_fmt = {"mjpeg": "yuvj420p", "gif": "gray"}.get(codec, "yuv420p")
        for place, pixels in enumerate(noise):
            bits = (first + place) >> np.arange(8) & 1
            pixels[: 16 * scale] = np.repeat(20 + 215 * bits, 8 * scale)
            frame = av.VideoFrame.from_ndarray(pixels, "gray")
            frame.pts = milliseconds[place] // 100 if milliseconds else place
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def shown_number(image):
    """The number in a picture of a frame from `counter`."""
    bars = np.asarray(image.convert("L").resize((8, 3), Image.Resampling.BOX))[0]
    return int((bars > 128) @ (1 << np.arange(8)))


def spoil(path, how="zeros", start=0.42, end=0.55):
    """Overwrite the middle of a file with `zeros` or `noise`, or `cut` it out."""
    data = path.read_bytes()
    first, last = (int(len(data) * share) // 188 * 188 for share in (start, end))
    middle = {"zeros": bytes(last - first), "noise": np.random.default_rng(0).bytes(last - first), "cut": b""}
    path.write_bytes(data[:first] + middle[how] + data[last:])
    return path


def shift_timestamps(path, packets, seconds, which=("pts", "dts")):
    """Move the timestamps of some of a transport stream's video packets, as a faulty recorder does."""
    data = bytearray(path.read_bytes())
    headers = [match.start() for match in re.finditer(b"\0\0\1\xe0", data)]
    for header in (headers[packet] for packet in packets):
        offsets = {"pts": 9, "dts": 14} if data[header + 7] & 0x40 else {"pts": 9}
        for at in (header + offset for name, offset in offsets.items() if name in which):
            # 33 bits in three pieces, each followed by a marker bit.
            old = int.from_bytes(data[at : at + 5])
            ticks = (old >> 33 & 7) << 30 | (old >> 17 & 0x7FFF) << 15 | old >> 1 & 0x7FFF
            ticks = (ticks + seconds * 90_000) % 2**33
            new = (
                old & 0xF100010001 | ticks >> 30 << 33 | (ticks >> 15 & 0x7FFF) << 17 | (ticks & 0x7FFF) << 1
            )
            data[at : at + 5] = new.to_bytes(5)
    path.write_bytes(data)
    return path


def two_streams(path):
    with av.open(path, "w") as container:
        streams = [container.add_stream("mpeg4", rate=10, width=WIDTH, height=HEIGHT) for _ in range(2)]
        for stream in streams:
            container.mux(stream.encode(av.VideoFrame.from_image(person(1).resize((WIDTH, HEIGHT)))))
            container.mux(stream.encode())
    return path


def sequence(folder, walks):
    """Write the walks of `film` as a MOTChallenge sequence, with its true boxes."""
    video = folder.with_suffix(".mp4")
    boxes = film(video, walks)
    for name in ("img1", "gt"):
        (folder / name).mkdir(parents=True)
    with av.open(video) as container:
        for number, frame in enumerate(container.decode(), start=1):
            frame.to_image().save(folder / "img1" / f"{number:06}.jpg", quality=95)
    (folder / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\n")
    boxes.rename(folder / "gt" / "gt.txt")
    video.unlink()
    return folder
