"""Decode the frames that are wanted, and as few others as the codec allows."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType
from av.video.stream import VideoStream

from resight.arrays import BoolArray
from resight.data.images import MAX_PIXELS
from resight.video.container import demux, open_video, seek_keyframe
from resight.video.packets import Packets
from resight.video.timeline import PacketIndex

# In HEVC, a frame that is marked as no reference may still be one for a higher temporal layer.
CAN_SKIP_NON_REFERENCE = ("h264", "mpeg2video", "mpeg4")
# Starting the decoder again empties its threads, which costs more than decoding a few frames.
SHORTEST_JUMP = 12


class Decoded(NamedTuple):
    """A frame with its place in the timeline, and whether it may be garbled by damage before it."""

    place: int
    frame: av.VideoFrame
    damaged: bool


class _BadJump(Exception):
    """A sign that decoding cannot start at a packet that the container calls a keyframe."""


def decode_frames(path: Path, index: PacketIndex, wanted: BoolArray, threads: int) -> Iterator[Decoded]:
    """The frames at the `wanted` places of the timeline, in order, but for those that cannot be decoded."""
    wanted, done = wanted.copy(), -1
    # Failing a seek, packets are read and left undecoded. Failing that, all are decoded.
    for may_seek, may_jump in ((True, True), (False, True), (False, False)):
        try:
            with closing(_decode(path, index, wanted, threads, may_seek, may_jump)) as frames:
                for decoded in frames:
                    if done < decoded.place < len(wanted) and wanted[decoded.place]:
                        done = decoded.place
                        yield decoded
            return
        except _BadJump:
            wanted[: done + 1] = False


def _decode(
    path: Path, index: PacketIndex, wanted: BoolArray, threads: int, may_seek: bool, may_jump: bool
) -> Generator[Decoded]:
    if not wanted.any():
        return
    shown = (index.places >= 0) & wanted[index.places]
    runs = _runs(index, shown) if may_jump else [range(len(shown))]
    with open_video(path) as (container, stream):
        codec = stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", threads
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        skippable = ~shown & (index.exact and codec.name in CAN_SKIP_NON_REFERENCE)
        packets = _numbered_packets(container, stream, index.packets, runs[0].start if may_seek else 0)
        for run in runs:
            in_run = islice(((n, packet) for n, packet in packets if n >= run.start), len(run))
            yield from _placed(_decode_run(codec, in_run, skippable), index, codec, run.start)
            codec.flush_buffers()


def _runs(index: PacketIndex, shown: BoolArray) -> list[range]:
    """The stretches of packets, each from a keyframe on, that the `shown` packets depend on."""
    keys = np.union1d([0], np.flatnonzero(index.packets.keys))
    ends = np.flatnonzero(shown)
    groups = np.searchsorted(keys, ends, side="right") - 1
    if not index.exact:
        # Frames can be counted only from the second keyframe that is decoded.
        after = keys[groups[-1] + 2] if groups[-1] + 2 < len(keys) else len(shown)
        return [range(keys[max(groups[0] - 2, 0)], after)]
    # A frame that is shown before its keyframe refers to the group before that too.
    groups -= index.places[ends] < index.places[keys[groups]]
    starts = np.minimum.accumulate(keys[groups.clip(0)][::-1])[::-1]
    jumps = np.flatnonzero(starts[1:] - ends[:-1] > SHORTEST_JUMP)
    return list(map(range, starts[np.append(0, jumps + 1)], ends[np.append(jumps, -1)] + 1, strict=True))


def _numbered_packets(
    container: InputContainer, stream: VideoStream, packets: Packets, first: int
) -> Iterator[tuple[int, av.Packet[Any]]]:
    """The stream's packets with their indices, from `first` or earlier."""
    if not first:
        yield from enumerate(demux(container, stream))
        return
    if not seek_keyframe(container, stream, packets.offsets[first], packets.pts[first]):
        raise _BadJump
    rest = demux(container, stream)
    landed = next(rest, None)
    if landed is None or len(same := np.flatnonzero(packets.offsets[: first + 1] == landed.pos)) != 1:
        raise _BadJump
    if landed.size != packets.sizes[same[0]]:
        raise _BadJump
    yield int(same[0]), landed
    yield from enumerate(rest, start=int(same[0]) + 1)


def _decode_run(
    codec: VideoCodecContext, packets: Iterator[tuple[int, av.Packet[Any]]], skippable: BoolArray
) -> Iterator[av.VideoFrame | None]:
    """Frames whose `pts` is the index of their packet, and None for each packet that cannot be decoded."""
    for number, packet in packets:
        packet.pts, packet.dts = number, None
        codec.skip_frame = "NONREF" if skippable[number] else "DEFAULT"
        try:
            yield from codec.decode(packet)
        except av.FFmpegError:
            yield None
    try:
        yield from codec.decode(None)
    except av.FFmpegError:
        yield None


def _placed(
    frames: Iterator[av.VideoFrame | None], index: PacketIndex, codec: VideoCodecContext, first: int
) -> Iterator[Decoded]:
    """Find each frame's place in the timeline. `first` is the packet at which decoding began."""
    place = latest = -1
    damaged, unproven = False, first > int(index.packets.keys.argmax())
    for frame in frames:
        if frame is None or frame.pts is None:
            damaged = True
            continue
        packet = frame.pts
        if unproven and frame.pict_type == PictureType.B:
            continue  # It refers to frames before the jump.
        if unproven and (packet != first or frame.pict_type != PictureType.I):
            raise _BadJump
        unproven = False
        damaged = frame.is_corrupt or (not frame.key_frame and (damaged or bool(index.after_loss[packet])))
        if (stored := int(index.places[packet])) < 0:
            continue
        latest = max(latest, stored)
        if index.exact:
            place = stored
        elif frame.key_frame:
            # Every packet up to the latest one has now been shown, or is lost.
            place = latest
        else:
            place = max(place + 1, stored - codec.reorder_depth)
        yield Decoded(place, frame, damaged)
    if unproven:
        raise _BadJump
