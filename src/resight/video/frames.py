"""A video's frames, upright, with their times from the stream's timestamps."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from PIL import Image

from resight.data.images import MAX_PIXELS
from resight.errors import ResightError
from resight.progress import log, progress_bar

# A smaller step back is frames out of order, not a joined or restarted recording.
RESTART_SECONDS = 0.5
# Recorders write tags that are not UTF-8. PyAV 19 accepts those unasked, and no longer has this option.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


class UnreadableVideo(ResightError):
    """A fault of one file, past which the work can go on."""


@dataclass(frozen=True)
class Frame:
    """`number` counts from 1, as in MOTChallenge files, and `seconds` from the first frame."""

    number: int
    seconds: float
    decoded: av.VideoFrame

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, when upright."""
        width, height = self.decoded.width, self.decoded.height
        return (height, width) if self.decoded.rotation % 180 else (width, height)

    def image(self) -> Image.Image:
        """RGB, turned as a player would show it."""
        image: Image.Image = self.decoded.to_image()  # type: ignore[no-untyped-call]
        return image.rotate(self.decoded.rotation, expand=True) if self.decoded.rotation else image


def read_frames(path: Path) -> Iterator[Frame]:
    try:
        # A playlist under a video's name must not make FFmpeg fetch anything.
        with av.open(
            str(path.resolve()), container_options={"protocol_whitelist": "file"}, **LENIENT_TAGS
        ) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise UnreadableVideo(
                    f"{path} has no video in a known codec. Convert it to MP4, or remove it."
                )
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise UnreadableVideo(f"{path} is past the limit of {MAX_PIXELS:,} pixels. Scale it down.")
            with progress_bar(path.name, (container.duration or 0) / av.time_base) as show:
                for frame in _timed(path, _decoded(path, container.demux(stream))):
                    yield frame
                    show(frame.seconds, f"frame {frame.number:,}")
    except av.FFmpegError as error:
        raise UnreadableVideo(f"{path} cannot be decoded: {error.strerror}. Replace or remove it.") from error


def _decoded(path: Path, packets: "Iterator[av.Packet[Any]]") -> Iterator[av.VideoFrame]:
    """Goes on past damaged packets, as a player does."""
    damaged = 0
    for packet in packets:
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            damaged += 1
    if damaged:
        log.warning("%s: passed over %d damaged frames.", path, damaged)


def _timed(path: Path, frames: Iterator[av.VideoFrame]) -> Iterator[Frame]:
    origin, seconds, step = None, 0.0, 0.0
    for number, frame in enumerate(frames, start=1):
        if frame.time is None:
            raise UnreadableVideo(f"{path} has frames with no timestamp. Put the stream into an MP4 file.")
        origin = frame.time if origin is None else origin
        if frame.time - origin < seconds - RESTART_SECONDS:
            log.warning("%s: the timestamps start again at frame %d. Its time is counted on.", path, number)
            origin = frame.time - seconds - step
        step = max(frame.time - origin - seconds, 0)
        seconds += step
        yield Frame(number, round(seconds, 6), frame)
    if origin is None:
        raise UnreadableVideo(f"{path} has no frames. Replace or remove it.")
