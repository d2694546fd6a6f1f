"""Each frame's number and time, worked out from a video's packets without decoding any.

Every reader of a video shares this one clock, wherever it starts and whatever it skips.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from resight.arrays import BoolArray, FloatArray, IntArray
from resight.data.sequences import sequence_frames, sequence_rate
from resight.errors import ResightError
from resight.video.container import FileState, UnreadableVideo, file_state
from resight.video.growing import current_scan, is_followed
from resight.video.packets import Packets
from resight.video.timestamps import fill_missing, plausible, remove_jumps, usual_step

# Damage and the gap that it leaves in the timestamps may lie this many packets apart.
NEARBY = 8
# A longer gap with no bytes in its place is a join of two recordings, not a loss in transmission.
LONGEST_DROPOUT_SECONDS = 10
# A header's duration may include a delay at the start, or sound that runs on a little.
DURATION_SLACK_SECONDS = 0.5
TRANSPORT_PACKET_BYTES = 188


@dataclass(frozen=True)
class PacketIndex:
    """The link from a file's packets to its frames.

    Attributes:
        places: For each packet, the place of its frame in the timeline, or -1 if it is never shown.
        exact: False if frames may be stored out of order and no timestamps tell how, or are stored as two
            fields. Then `places` is in the order of the file, and only the decoder knows the true order.
        after_loss: The packets that follow lost ones.
    """

    packets: Packets
    places: IntArray
    exact: bool
    after_loss: BoolArray


@dataclass(frozen=True)
class Timeline:
    """The frames of a video, in the order in which they are shown.

    Attributes:
        numbers: Counted from 1, as in MOTChallenge files. Frames lost to damage leave holes.
        seconds: Counted from the first frame.
        keyframes: The numbers of the frames that can be decoded alone.
        step: The usual seconds from one frame to the next.
        index: None for a sequence folder.
        cut_off: How many more frames the file's header promises than can be found at its end.
    """

    numbers: IntArray
    seconds: FloatArray
    keyframes: IntArray
    step: float
    index: PacketIndex | None = None
    cut_off: int = 0

    @property
    def duration(self) -> float:
        return float(self.seconds[-1] + self.step)


def read_timeline(path: Path) -> Timeline:
    """The timeline of a video file or a sequence folder. Those of the last few files are cached."""
    if path.is_dir():
        return _sequence_timeline(path)
    return _file_timeline(path, file_state(path), is_followed(path))


def _sequence_timeline(folder: Path) -> Timeline:
    numbers = np.array(list(sequence_frames(folder)), dtype=int)
    if not len(numbers):
        raise UnreadableVideo(f"{folder} has no numbered pictures in a folder img1. Give a video file.")
    try:
        step = 1 / sequence_rate(folder)
    except ResightError as error:
        raise UnreadableVideo(str(error)) from error
    return Timeline(numbers, ((numbers - numbers[0]) * step).round(6), numbers, step)


@lru_cache(maxsize=8)
def _file_timeline(path: Path, _state: FileState, _is_followed: bool) -> Timeline:
    packets, _, may_reorder, second_fields, promised_seconds = current_scan(path, hashed=False)
    stated = packets.dts if np.isfinite(packets.dts).any() else packets.pts
    step = usual_step(stated, packets.durations)
    filled = fill_missing(stated, step)
    decoded = remove_jumps(filled, step)
    shown: FloatArray = packets.pts + (decoded - filled)
    if not (trusted := plausible(shown, decoded, step) and not second_fields.any()):
        shown = decoded
    reordered = trusted and may_reorder and bool((np.diff(shown) < 0).any())

    # A recording that starts between two keyframes shows nothing before the first of them.
    first_key = packets.keys.argmax()
    visible = ~packets.discarded & ~second_fields & (np.arange(len(shown)) >= first_key)
    if reordered:
        visible &= shown >= shown[first_key]
    if not len(order := np.flatnonzero(visible)):
        raise UnreadableVideo(f"{path} has no frames. Replace or remove it.")
    if reordered:
        order = order[np.argsort(shown[order], kind="stable")]
    places = np.full(len(shown), -1)
    places[order] = np.arange(len(order))

    seconds = np.sort(shown[order])
    step = usual_step(seconds, packets.durations)
    lost = _lost_frames(packets, order, seconds, step)
    numbers = np.cumsum(1 + lost)
    exact = reordered or not (may_reorder or second_fields.any())
    index = PacketIndex(packets, places, exact, after_loss=visible & (lost[places] > 0))
    seconds = (seconds - seconds[0]).round(6)
    shortfall = promised_seconds - (seconds[-1] + step)
    cut_off = round(shortfall / step) if shortfall > DURATION_SLACK_SECONDS else 0
    return Timeline(numbers, seconds, numbers[packets.keys[order]], step, index, cut_off)


def _lost_frames(packets: Packets, order: IntArray, seconds: FloatArray, step: float) -> IntArray:
    """How many frames were lost before each frame that is shown.

    A gap in the timestamps is a pause in the recording, and costs no frame numbers, unless the file shows
    damage there: a packet marked as corrupt, or bytes that belong to no packet.

    Args:
        order: The packet of each frame.
    """
    missing: IntArray = np.maximum(np.rint(np.diff(seconds, prepend=seconds[0]) / step) - 1, 0).astype(int)
    if not missing.any():
        return missing
    at_gap = np.zeros(len(packets.sizes))
    at_gap[order[missing > 0]] = 1
    far_from_gaps = _nearby_maximum(at_gap) == 0
    unexplained = _growth(packets.offsets - packets.payload)
    sound = _growth(packets.payload - (np.cumsum(packets.sizes) - packets.sizes))
    # Sound that goes on through a pause brings its share of the container's own bytes.
    unexplained /= np.maximum(_nearby_maximum(sound) / sound[far_from_gaps].max(initial=1), 1)
    overhead = unexplained[far_from_gaps].max(initial=0) + TRANSPORT_PACKET_BYTES
    least_bytes = np.maximum(overhead, missing * np.median(packets.sizes) / 4)
    overwritten = _nearby_maximum(unexplained)[order] >= least_bytes
    dropped = _nearby_maximum(packets.corrupt * 1.0)[order] > 0
    return np.where(overwritten | (dropped & (missing * step <= LONGEST_DROPOUT_SECONDS)), missing, 0)


def _growth(totals: FloatArray) -> FloatArray:
    """How much a running total grew at each packet, from the highest that it had been. NaN counts as none."""
    highest = np.fmax.accumulate(totals)
    return np.nan_to_num(np.diff(highest, prepend=highest[0]))


def _nearby_maximum(values: FloatArray) -> FloatArray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, NEARBY), 2 * NEARBY + 1)
    return np.asarray(windows.max(axis=1))
