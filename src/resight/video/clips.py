"""Short clips that any browser plays, with a person's box drawn in. They are made in memory."""

import io
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from resight.arrays import FloatArray, Pixels
from resight.data.marking import draw_box, fit_within
from resight.video.frames import UnreadableVideo, read_frames

# For each container, the codec and its options. Both favour the time to encode over the file's size.
CODECS = {
    "mp4": ("libx264", {"preset": "ultrafast", "profile": "baseline", "crf": "23"}),
    "webm": ("libvpx", {"deadline": "realtime", "cpu-used": "12", "crf": "12", "b": "4M"}),
}
LONGEST_SIDE = 1280
FRAMES_PER_SECOND = 15
MILLISECOND = Fraction(1, 1000)
# A box is shown on frames this close to its track's ends, since stored times are rounded.
BOX_TOLERANCE_SECONDS = 0.02

TimedPixels = tuple[float, Pixels]


def encode_video(frames: Iterable[TimedPixels], container_format: str = "mp4") -> bytes:
    """A video file of one or more RGB frames of one even size, each given with its time in seconds."""
    codec, options = CODECS[container_format]
    file = io.BytesIO()
    with av.open(file, "w", format=container_format) as container:
        stream: Any = container.add_stream(codec, rate=FRAMES_PER_SECOND, options=options)
        stream.codec_context.time_base = MILLISECOND
        # Without a stated colour space, players guess it from the size, and would shift the clothes' colours.
        stream.codec_context.colorspace = Colorspace.ITU601
        stream.codec_context.color_range = ColorRange.MPEG
        # libvpx's threads spin while they wait, which takes several times longer on a busy machine.
        stream.codec_context.thread_count = 1
        previous = -1
        for seconds, pixels in frames:
            if previous < 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            previous = max(round(1000 * seconds), previous + 1)
            frame.pts, frame.time_base = previous, MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def box_at(boxes: FloatArray, seconds: float) -> FloatArray | None:
    """A track's corners at a moment, or None outside its period. `boxes` has rows of seconds and corners.

    >>> box_at(np.array([[1.0, 0, 0, 10, 20], [3.0, 10, 0, 20, 20]]), 2.0).tolist()
    [5.0, 0.0, 15.0, 20.0]
    """
    times = boxes[:, 0]
    if not times[0] - BOX_TOLERANCE_SECONDS <= seconds <= times[-1] + BOX_TOLERANCE_SECONDS:
        return None
    return np.array([np.interp(seconds, times, edge) for edge in boxes[:, 1:].T])


def make_clip(
    path: Path,
    period: tuple[float, float],
    boxes: FloatArray,
    container_format: str = "mp4",
    before_frame: Callable[[], None] = lambda: None,
) -> bytes:
    """The part of a video between two seconds, with a track's `boxes` drawn in.

    Args:
        before_frame: Called before each frame, so that a caller can stop the work by raising.
    """
    frames = _marked_frames(path, period, boxes, before_frame)
    if (first := next(frames, None)) is None:
        raise UnreadableVideo(f"{path} has no readable frame from second {period[0]:g} to {period[1]:g}.")
    return encode_video(chain([first], frames), container_format)


def _marked_frames(
    path: Path, period: tuple[float, float], boxes: FloatArray, before_frame: Callable[[], None]
) -> Iterator[TimedPixels]:
    start, end = period
    size, origin = None, None
    for frame in read_frames(path, start=start, per_second=FRAMES_PER_SECOND, quiet=True):
        if frame.seconds > end:
            return
        before_frame()
        # The first frame sets the size, since a recorder may change its resolution in mid-stream.
        size = size or fit_within(frame.size, LONGEST_SIDE)
        origin = frame.seconds if origin is None else origin
        pixels = np.array(frame.pixels(size))
        if (box := box_at(boxes, frame.seconds)) is not None:
            draw_box(pixels, box * np.tile(np.divide(size, frame.size), 2))
        yield frame.seconds - origin, pixels
