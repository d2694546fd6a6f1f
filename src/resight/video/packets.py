"""Read what a video's container says about each packet, from the start or on from an earlier reading."""

from array import array
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from resight.arrays import BoolArray, FloatArray
from resight.video.container import UnreadableVideo, demux, open_video, seek_keyframe, stated_duration
from resight.video.picture_data import checksum, picture_reader

AVI_CHUNK_HEADER_BYTES = 8
PROGRESSIVE = 1  # FFmpeg's AV_FIELD_PROGRESSIVE.
# In packets. The last few of a growing file may be incomplete, and some before those must be found again
# unchanged. After a seek, FFmpeg needs some more before it knows their decoding times.
UNFINISHED, COMPARED, RUN_UP = 4, 8, 17


class Packets(NamedTuple):
    """What the container says about each packet of the video stream, in the order of the file.

    Attributes:
        pts, dts, durations: Presentation time, decoding time and length in seconds, or NaN.
        offsets: Where the packet starts in the file, in bytes, or NaN.
        payload: The bytes in all earlier packets, of any stream.
        checksums: Of its picture data, or NaN if it has none or they were not asked for.
        discarded: Packets that an edit list cuts off, though later frames refer to them.
    """

    pts: FloatArray
    dts: FloatArray
    durations: FloatArray
    offsets: FloatArray
    sizes: FloatArray
    payload: FloatArray
    checksums: FloatArray
    keys: BoolArray
    corrupt: BoolArray
    discarded: BoolArray


class Scan(NamedTuple):
    """The result of reading a file's packets.

    Attributes:
        first_frame: The first picture data, if checksums were asked for.
        may_reorder: Whether the codec may store frames out of order.
        stated_duration: The seconds of video that the header promises, or 0.
    """

    packets: Packets
    first_frame: bytes
    may_reorder: bool
    second_fields: BoolArray
    stated_duration: float


def scan_whole(path: Path, hashed: bool) -> Scan:
    """Read all of a file's packets, with their checksums if `hashed`."""
    with open_video(path) as (container, stream):
        packets, first_frame = _read(container, stream, hashed)
        if not len(packets.keys):
            raise UnreadableVideo(f"{path} has no frames. Replace or remove it.")
        return _described(packets, first_frame, container, stream)


def scan_on(path: Path, earlier: Scan) -> Scan | None:
    """Extend a hashed scan by what was appended. None unless its last packets are found where they were."""
    old = earlier.packets
    end = len(old.keys) - UNFINISHED
    keys = np.flatnonzero(old.keys[: max(end - COMPARED - RUN_UP, 0)])
    if not len(keys):
        return None
    with open_video(path) as (container, stream):
        if not seek_keyframe(container, stream, old.offsets[keys[-1]], old.pts[keys[-1]]):
            return None
        new, _ = _read(container, stream, hashed=True)
        # The place in `new` that is to stand for `end`, going by the last packet that has an offset.
        anchor = int(np.flatnonzero(np.isfinite(old.offsets[:end]))[-1])
        joint = int(np.argmax(np.append(new.offsets == old.offsets[anchor], True))) + end - anchor
        if not COMPARED <= joint <= len(new.keys):
            return None
        new = new._replace(payload=new.payload + old.payload[end - 1] - new.payload[joint - 1])
        columns = list(zip(old, new, strict=True))
        for before, now in columns:
            if not np.array_equal(
                before[end - COMPARED : end], now[joint - COMPARED : joint], equal_nan=True
            ):
                return None
        packets = Packets._make(np.concatenate([before[:end], now[joint:]]) for before, now in columns)
        return _described(packets, earlier.first_frame, container, stream)


def _read(container: InputContainer, stream: VideoStream, hashed: bool) -> tuple[Packets, bytes]:
    """The packets from the container's position on, and the first picture data among them if `hashed`."""
    values, payload, behind = array("d"), 0, 0
    picture_data, first_frame = picture_reader(stream), b""
    indexed = _avi_times(stream) if container.format.name == "avi" else {}
    for packet in demux(container):
        if packet.stream_index == stream.index:
            if (dts := indexed.get(packet.pos)) is not None and dts != packet.dts:
                # The count falls further behind the index wherever packets were lost.
                packet.is_corrupt |= dts - (packet.dts or 0) != behind
                behind = dts - (packet.dts or 0)
                packet.pts = packet.dts = dts
            data = picture_data(bytes(packet)) if hashed else b""
            first_frame = first_frame or data
            stated = (packet.pts, packet.dts, packet.duration, packet.pos)
            values.extend([nan if value is None else value for value in stated])
            values.extend((packet.size, payload, checksum(data)))
            values.extend((packet.is_keyframe, packet.is_corrupt, packet.is_discard))
        payload += packet.size
    columns = np.array(values).reshape(-1, len(Packets._fields)).T
    times = columns[:3] * float(stream.time_base or 0)
    return Packets(*times, *columns[3:7], *columns[7:].astype(bool)), first_frame


def _described(packets: Packets, first_frame: bytes, container: InputContainer, stream: VideoStream) -> Scan:
    codec = stream.codec_context
    second_fields = _second_fields(packets, codec)
    return Scan(packets, first_frame, codec.has_b_frames, second_fields, stated_duration(container))


def _second_fields(packets: Packets, codec: VideoCodecContext) -> BoolArray:
    """The packets that complete the frame before them. Interlaced H.264 may take a packet for each field."""
    if codec.name != "h264" or codec.field_order == PROGRESSIVE or not codec.framerate:
        return np.zeros(len(packets.keys), bool)
    is_field = abs(packets.durations * float(codec.framerate) - 0.5) < 0.05
    # Pairs are counted afresh after a whole frame, and at a keyframe.
    starts = ~np.append(False, is_field[:-1]) | (packets.keys & ~np.append(False, packets.keys[:-1]))
    index = np.arange(len(is_field))
    return np.asarray(is_field & ((index - np.maximum.accumulate(index * starts)) % 2 == 1))


def _avi_times(stream: VideoStream) -> dict[int | None, int]:
    """Timestamps by byte offset, from the index. FFmpeg counts packets instead, and misses lost ones."""
    return {entry.pos + AVI_CHUNK_HEADER_BYTES: entry.timestamp for entry in stream.index_entries}
