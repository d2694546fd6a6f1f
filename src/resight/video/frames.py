"""A video's frames, upright, with their numbers and times."""

import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from resight.arrays import BoolArray, IntArray, Pixels
from resight.data.images import decode
from resight.data.sequences import sequence_frames
from resight.errors import ResightError
from resight.progress import log, progress_bar
from resight.video.container import UnreadableVideo
from resight.video.decoding import Decoded, decode_frames
from resight.video.timeline import Timeline, read_timeline

__all__ = ["Frame", "UnreadableVideo", "read_frames"]

MOST_CONVERTERS = 8
# Times are rounded, so a frame that is meant to open a period may lie just before it.
ROUNDING = 1e-3


class _Converters(threading.local):
    """Each thread's scalers, by output size and format. Setting one up costs more than using it."""

    def __init__(self) -> None:
        self._made: dict[tuple[int, int, str], VideoReformatter] = {}

    def convert(self, frame: av.VideoFrame, width: int, height: int, format: str) -> Pixels:
        if len(self._made) > MOST_CONVERTERS:
            self._made.clear()
        scaler = self._made.setdefault((width, height, format), VideoReformatter())
        method = "AREA" if width < frame.width else "BILINEAR"
        converted = scaler.reformat(frame, width, height, format, interpolation=method, threads=1)
        return np.asarray(converted.to_ndarray(), np.uint8)


_converters = _Converters()


@dataclass(frozen=True)
class Frame:
    """One frame of a video. Its pixels are converted only when they are asked for.

    Attributes:
        number: Counted from 1, as in MOTChallenge files.
        seconds: Counted from the first frame.
        damaged: Whether damage to the file may have garbled the picture.
    """

    number: int
    seconds: float
    decoded: av.VideoFrame
    damaged: bool = False

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, when upright."""
        width, height = self.decoded.width, self.decoded.height
        return (height, width) if self._quarter_turns % 2 else (width, height)

    @property
    def _quarter_turns(self) -> int:
        return round(self.decoded.rotation / 90)

    def pixels(self, size: tuple[int, int] | None = None, format: str = "rgb24") -> Pixels:
        """The upright picture, scaled to `size` (width, height), as `rgb24`, `bgr24` or `gray`."""
        width, height = size or self.size
        if (turns := self._quarter_turns) % 2:
            width, height = height, width
        return np.rot90(_converters.convert(self.decoded, width, height, format), turns)

    def image(self, size: tuple[int, int] | None = None) -> Image.Image:
        """The upright picture in RGB, scaled to `size` (width, height). The full size is converted once."""
        return Image.fromarray(self.pixels(size)) if size else self._whole_image

    @cached_property
    def _whole_image(self) -> Image.Image:
        return Image.fromarray(self.pixels())

    def thumbnail(self, shrink: int, format: str = "rgb24") -> Pixels:
        """The upright picture, `shrink` times smaller, with no conversion at full size."""
        width, height = self.size
        return self.pixels((-(-width // shrink), -(-height // shrink)), format)


def read_frames(
    path: Path,
    *,
    start: float = 0.0,
    per_second: float | None = None,
    only: Collection[int] | IntArray | None = None,
    quiet: bool = False,
    threads: int = 0,
) -> Iterator[Frame]:
    """The frames of a video file or a sequence folder. Those that damage made unreadable are left out.

    Frames that are not asked for are decoded only where others depend on them.

    Args:
        start: Leave out the frames before this second.
        per_second: Give only the first frame of each period of 1 / `per_second` seconds.
        only: Give only the frames with these numbers.
        quiet: Show no progress and no warning.
        threads: The decoder's threads. With 0, FFmpeg chooses.
    """
    timeline = read_timeline(path)
    wanted = _wanted(timeline, start, per_second, only)
    index = timeline.index
    frames = decode_frames(path, index, wanted, threads) if index else _read_pictures(path, wanted)
    read = 0
    with progress_bar(path.name, timeline.duration, shown=not quiet) as show:
        for place, decoded, damaged in frames:
            frame = Frame(int(timeline.numbers[place]), float(timeline.seconds[place]), decoded, damaged)
            read += 1
            yield frame
            show(frame.seconds, f"frame {frame.number:,}")
    if not read and wanted[0]:
        raise UnreadableVideo(f"{path} has no frame that can be decoded. Replace or remove it.")
    lost = wanted.sum() - read + timeline.numbers[-1] - len(timeline.numbers)
    if lost and index and not quiet:
        log.warning("%s is damaged: passed over %d frames.", path, lost)


def _wanted(
    timeline: Timeline, start: float, per_second: float | None, only: Collection[int] | IntArray | None
) -> BoolArray:
    wanted = timeline.seconds >= round(start, 6)
    if per_second:
        periods = np.floor((timeline.seconds + ROUNDING) * per_second)
        wanted &= np.diff(periods, prepend=-1) > 0
    if only is not None:
        wanted &= np.isin(timeline.numbers, list(only))
    return wanted


def _read_pictures(folder: Path, wanted: BoolArray) -> Iterator[Decoded]:
    pictures = list(sequence_frames(folder).values())
    for place in np.flatnonzero(wanted[: len(pictures)]).tolist():
        try:
            yield Decoded(place, av.VideoFrame.from_ndarray(np.asarray(decode(pictures[place]))), False)
        except ResightError as error:
            log.warning("Skipped: %s", error)
