"""Receive a camera's compressed frames as they come, and give each its time on this computer's clock."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import av
import av.logging

from resight.formats.addresses import Address
from resight.video.live.relay import Relay, StreamError

# A camera that sends no video for this many seconds has stalled.
STALL_SECONDS = 10.0
# Frames may wait this many seconds, and fill this many bytes, before they are dropped.
LONGEST_WAIT, MOST_BYTES = 2.0, 32 << 20
# A camera's clock may lose this share of time against ours. Falling further behind, in seconds, is a restart.
CLOCK_DRIFT, CLOCK_RESTART = 0.01, 5.0
OPTIONS = {
    # With TCP, video comes over the one connection, whatever addresses the camera's description names.
    "rtsp_transport": "tcp",
    "protocol_whitelist": "tcp",
    "allowed_media_types": "video",
    # The decoder learns all it needs from the first keyframe, so FFmpeg need not study the stream.
    "probesize": "32",
    "analyzeduration": "1",
    "fpsprobesize": "0",
}


class Packet(NamedTuple):
    """A compressed frame, and when it was filmed, in seconds since 1970."""

    time: float
    is_key: bool
    data: bytes


class WallClock:
    """Turns a stream's timestamps into this computer's time, by the frames that came with the least delay.

    >>> clock = WallClock()
    >>> [round(clock.time_of(stamp, now), 1) for stamp, now in [(7, 100), (8, 102), (9, 102), (0, 103)]]
    [100, 101.0, 102, 103]
    """

    def __init__(self) -> None:
        self._offset, self._updated = math.inf, 0.0

    def time_of(self, stamp: float, now: float) -> float:
        drifted = self._offset + CLOCK_DRIFT * max(now - self._updated, 0)
        has_restarted = now - stamp > drifted + CLOCK_RESTART
        self._offset, self._updated = now - stamp if has_restarted else min(drifted, now - stamp), now
        return stamp + self._offset


class Backlog:
    """The packets that wait to be decoded. If they wait too long, all are dropped for the next keyframe.

    Attributes:
        drops: How often that has happened.
    """

    def __init__(self) -> None:
        self._packets: deque[Packet] = deque()
        self._changed, self._bytes, self._needs_key = threading.Condition(), 0, True
        self.drops = 0

    def put(self, packet: Packet) -> None:
        with self._changed:
            if (packet.is_key and self.seconds > LONGEST_WAIT) or self._bytes > MOST_BYTES:
                self._packets.clear()
                self._bytes, self._needs_key, self.drops = 0, True, self.drops + 1
            if packet.is_key or not self._needs_key:
                self._packets.append(packet)
                self._bytes, self._needs_key = self._bytes + len(packet.data), False
                self._changed.notify()

    @property
    def seconds(self) -> float:
        """How much video is waiting."""
        with self._changed:
            return self._packets[-1].time - self._packets[0].time if self._packets else 0.0

    def take(self, timeout: float) -> Packet | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._packets, timeout):
                return None
            self._bytes -= len(self._packets[0].data)
            return self._packets.popleft()


class Connection:
    """One session with a camera. A thread receives it, so that slow analysis never holds the camera up.

    Attributes:
        codec, setup: The decoder's name and its out-of-band data, once a packet has come.
        error: Why the session ended, once it has.
    """

    def __init__(self, address: Address, stop: threading.Event):
        self.backlog, self.codec, self.setup = Backlog(), "", b""
        self.error = StreamError("the stream ended")
        self._relay, self._stop, self._closed = Relay(address), stop, False
        self._thread = threading.Thread(target=self._receive, name="receiver", daemon=True)
        self._thread.start()

    def packets(self) -> Iterator[Packet]:
        """From a keyframe on, until the session ends or a stop is asked for, and then those still waiting."""
        while True:
            is_over = self._stop.is_set() or not self._thread.is_alive()
            if packet := self.backlog.take(timeout=0 if is_over else 0.2):
                yield packet
            elif is_over:
                return

    def close(self) -> None:
        """The camera is told first, if it still listens, since it may allow only a few sessions."""
        self._closed = True
        self._thread.join(0.5)
        self._relay.close()
        self._thread.join(0.5)

    def _receive(self) -> None:
        try:
            self._demux()
        except StreamError as error:
            self.error = error
        except av.ExitError:
            self.error = StreamError(f"it has sent no video for {STALL_SECONDS:.0f} seconds")
        except av.FFmpegError as error:
            self.error = self._relay.error or StreamError(f"its stream cannot be read ({error.strerror})")

    def _demux(self) -> None:
        # Where a program has turned FFmpeg's log on, it would quote the camera, which may echo a query.
        with av.logging.Capture():
            container = av.open(
                self._relay.url, "r", "rtsp", container_options=OPTIONS, timeout=STALL_SECONDS
            )
        with container:
            if not container.streams.video or not (codec := container.streams.video[0].codec_context):
                raise StreamError("it offers no video in a known codec. Set it to H.264 or H.265")
            self.codec, self.setup = codec.name, codec.extradata or b""
            stream, clock = container.streams.video[0], WallClock()
            for packet in container.demux(stream):
                if self._closed or self._stop.is_set() or not packet.size:
                    break
                filmed = time.time()
                if packet.pts is not None and stream.time_base:
                    filmed = clock.time_of(float(packet.pts * stream.time_base), filmed)
                self.backlog.put(Packet(filmed, packet.is_keyframe, bytes(packet)))
            self.error = self._relay.error or self.error
