"""Choose and decode the frames of a stream to look at: two a second, or fewer while analysis lags."""

import math
import time
from collections.abc import Iterator

import av
from av.video.codeccontext import VideoCodecContext

from resight.data.images import MAX_PIXELS
from resight.video.decoding import CAN_SKIP_NON_REFERENCE
from resight.video.frames import Frame
from resight.video.live.connection import LONGEST_WAIT, Connection, Packet
from resight.video.live.relay import StreamError
from resight.video.tracking import LOOKS_PER_SECOND

# In seconds: packets that give no picture for so long never will, and a longer step back is a clock's reset.
UNDECODABLE_AFTER, CLOCK_RESET = 60.0, 5.0
# Once looks are being skipped, the next one waits until no more than this many seconds of video are left.
CAUGHT_UP = 0.25


class Looks:
    """The frames to look at from one connection. Their `seconds` count from 1970.

    Attributes:
        skipped: How many looks were left out just before the latest frame, to catch up with the camera.
    """

    def __init__(self, connection: Connection):
        self._connection = connection
        self._last: float | None = None
        self.skipped = 0

    def __iter__(self) -> Iterator[Frame]:
        backlog, drops, is_behind = self._connection.backlog, 0, False
        for number, (seconds, decoded) in enumerate(self._decoded(), start=1):
            if not self._is_due(seconds):
                continue
            has_jumped, drops = backlog.drops > drops, backlog.drops
            # If even decoding cannot catch up, the keyframe that a jump lands on is looked at.
            must_look = has_jumped and is_behind
            is_behind |= has_jumped or backlog.seconds > LONGEST_WAIT
            if is_behind and backlog.seconds > CAUGHT_UP and not must_look:
                continue
            periods = _period(seconds) - _period(seconds if self._last is None else self._last)
            self.skipped = max(periods - 1, 0) if is_behind else 0
            self._last, is_behind = seconds, False
            yield Frame(number, seconds, decoded)

    def _is_due(self, seconds: float) -> bool:
        last = self._last
        return last is None or _period(seconds) > _period(last) or seconds < last - CLOCK_RESET

    def _decoded(self) -> Iterator[tuple[float, av.VideoFrame]]:
        decoder, began = None, time.monotonic()
        for packet in self._connection.packets():
            decoder = decoder or self._new_decoder()
            for decoded in self._decode(decoder, packet):
                yield packet.time if decoded.pts is None else decoded.pts / 1000, decoded
            if self._last is None and time.monotonic() - began > UNDECODABLE_AFTER:
                raise StreamError("its video cannot be decoded. Set it to H.264 or H.265, unencrypted")

    def _new_decoder(self) -> VideoCodecContext:
        decoder = av.CodecContext.create(self._connection.codec, "r")
        assert isinstance(decoder, VideoCodecContext)
        # Each camera has a thread already, and a decoder's own threads would hold frames back.
        decoder.thread_count, decoder.options = 1, {"max_pixels": str(MAX_PIXELS)}
        decoder.extradata = self._connection.setup or None
        return decoder

    def _decode(self, decoder: VideoCodecContext, packet: Packet) -> list[av.VideoFrame]:
        is_due = self._is_due(packet.time)
        if decoder.name == "mjpeg" and not is_due:
            return []
        can_skip = decoder.name in CAN_SKIP_NON_REFERENCE and not is_due
        decoder.skip_frame = "NONREF" if can_skip else "DEFAULT"
        compressed = av.Packet(packet.data)
        compressed.pts = round(packet.time * 1000)
        try:
            return decoder.decode(compressed)
        except av.FFmpegError:
            return []


def _period(seconds: float) -> int:
    return math.floor(seconds * LOOKS_PER_SECOND)
