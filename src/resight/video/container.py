"""Open a video file safely, and read its compressed packets."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from resight.data.images import MAX_PIXELS
from resight.data.sequences import sequence_frames
from resight.errors import ResightError

# FFmpeg's demuxers that read one file and nothing else. Playlists and picture patterns open other files.
CONTAINERS = "asf,avi,dv,flv,ivf,live_flv,matroska,mov,mpeg,mpegts,mxf,nut,ogg,rm,wtv,yuv4mpegpipe"
RECORDERS = "dhav,hxvs,ifv,ingenient,iv8,lmlm4,luodat,lvf,mxg,nc,sdr2"
RAW_STREAMS = "apng,av1,gif,h261,h263,h264,hevc,jpeg_pipe,m4v,mjpeg,mpegvideo,mpjpeg,obu,vc1,vvc"
OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": f"{CONTAINERS},{RECORDERS},{RAW_STREAMS}",
    # The timeline repairs timestamps, and needs them as they were written.
    "fflags": "-genpts",
    "correct_ts_overflow": "0",
    # How many bytes of damage to search through in a transport stream.
    "resync_size": str(1 << 30),
}
# The demuxer is not known before a file is open, and PyAV warns when it is not the transport stream's.
warnings.filterwarnings("ignore", r"The demuxer did not use these options: \{'resync_size'", module=__name__)
# These share MP4's demuxer, which would take the tiles of one photograph for video streams.
PHOTO_BRANDS = ("heic", "heix", "mif1", "avif")
MOST_ERRORS_IN_A_ROW = 1000
MATROSKA_CLUSTER = b"\x1f\x43\xb6\x75"
# How many bytes before a keyframe are searched for its cluster. It usually opens one.
CLUSTER_SEARCHES = (1 << 12, 1 << 24)


class UnreadableVideo(ResightError):
    """A fault of one file, past which the work can go on."""


class NoVideoStream(UnreadableVideo):
    """A readable file that holds only sound or data."""


class FileState(NamedTuple):
    """What changes whenever a file does. Times are in nanoseconds."""

    inode: int
    size: int
    modified: int
    changed: int


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """The operating system's errors become `UnreadableVideo`."""
    try:
        yield
    except OSError as error:
        raise UnreadableVideo(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def file_state(path: Path) -> FileState:
    with reading(path):
        status = path.stat()
    return FileState(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def video_streams(container: InputContainer) -> list[VideoStream]:
    """The streams of moving pictures, which leaves out cover pictures."""
    return [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The open file and its first video stream. FFmpeg's errors become `UnreadableVideo`."""
    with reading(path):
        if not path.is_file():
            raise UnreadableVideo(f"{path} does not exist, or is not a regular file. Check the path.")
    try:
        with _open(path) as container:
            yield container, _first_stream(path, container)
    except av.FFmpegError as error:
        raise UnreadableVideo(f"{path} cannot be decoded: {error.strerror}. Replace or remove it.") from error


def _open(path: Path) -> InputContainer:
    try:
        container: InputContainer = av.open(str(path.resolve()), container_options=OPTIONS)
    except av.ArgumentError as error:  # How FFmpeg refuses a demuxer that is not on the list.
        raise UnreadableVideo(
            f"{path} is a playlist, or in a format that is not read as video. "
            "Add the recordings themselves, or convert it to MP4."
        ) from error
    except av.InvalidDataError as error:
        raise UnreadableVideo(
            f"{path} is in no known format, or its header is damaged. "
            "If it is a recording, export it again as MP4."
        ) from error
    return container


def _first_stream(path: Path, container: InputContainer) -> VideoStream:
    if container.metadata.get("major_brand") in PHOTO_BRANDS:
        raise UnreadableVideo(f"{path} is a HEIF picture that Pillow cannot read. Convert it to JPEG.")
    if not (streams := video_streams(container)):
        raise NoVideoStream(f"{path} holds no video. Replace or remove it.")
    if (codec := streams[0].codec_context) is None:
        raise UnreadableVideo(f"{path} has no video in a known codec. Convert it to MP4, or remove it.")
    if codec.width * codec.height > MAX_PIXELS:
        raise UnreadableVideo(f"{path} is past the limit of {MAX_PIXELS:,} pixels. Scale it down.")
    return streams[0]


def stated_duration(container: InputContainer) -> float:
    """The length in seconds that a file's header gives, or 0 where FFmpeg only estimates one."""
    stream = video_streams(container)[0]
    if container.format.name == "avi":
        return float(stream.frames * (stream.time_base or 0))
    if container.format.name.startswith("mov"):
        return float((stream.duration or 0) * (stream.time_base or 0))
    if container.format.name.startswith(("matroska", "flv")):
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    return 0


def seek_keyframe(container: InputContainer, stream: VideoStream, offset: float, seconds: float) -> bool:
    """Go to the keyframe at this byte and time, or before it. The caller must check where it has landed.

    Returns:
        False if there is no way but to read on. The container may then be anywhere, and must be opened anew.
    """
    name = container.format.name
    if not (isfinite(offset) and isfinite(seconds)):
        return False
    try:
        if name == "mpegts":
            container.seek(int(offset), unsupported_byte_offset=True)
        elif name.startswith("matroska") and (cluster := _cluster_before(Path(container.name), int(offset))):
            # An unfinished file has no index, so a seek by time would read it all. One to the start makes
            # the demuxer expect a cluster.
            container.seek(0, stream=stream)
            container.seek(cluster, unsupported_byte_offset=True)
        elif name.startswith(("mov", "matroska")):
            container.seek(round(seconds / float(stream.time_base or 1)), stream=stream)
        else:
            return False
    except av.FFmpegError, OSError:
        return False
    return True


def _cluster_before(path: Path, offset: int) -> int | None:
    with path.open("rb") as file:
        for distance in CLUSTER_SEARCHES:
            start = file.seek(max(offset - distance, 0))
            if (found := file.read(offset - start).rfind(MATROSKA_CLUSTER)) >= 0:
                return start + found
    return None


def demux(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet[Any]]:
    """The packets of `streams`, or of every stream, going on past damage as a player does."""
    errors = 0
    while errors < MOST_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    errors = 0
                    yield packet
                elif packet.pos is None and packet.dts is None:
                    # PyAV ends with an empty packet for each stream, and fails at one that damage made up.
                    return
            return
        except av.InvalidDataError, av.error.BlockingIOError:
            errors += 1


def read_packets(path: Path) -> Iterator[bytes]:
    """A video's compressed frames in the order of the file. For a sequence folder, these are its files."""
    if path.is_dir():
        yield from (picture.read_bytes() for picture in sequence_frames(path).values() if picture.is_file())
        return
    with open_video(path) as (container, stream):
        yield from map(bytes, demux(container, stream))
