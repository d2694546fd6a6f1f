"""Repair a stream's timestamps. Arrays have a value for each packet, in seconds, with NaN for none."""

import numpy as np

from resight.arrays import FloatArray

DEFAULT_STEP = 1 / 25
# FFmpeg may give the packets of a raw stream a length of one tick, for want of a better.
SHORTEST_STEP = 1e-4
# A smaller step back is jitter, not a joined or restarted recording.
RESTART_SECONDS = 0.5
# A jump that is taken back within this many packets was a fault of those packets alone.
LONGEST_STRAY = 100
# H.264 and HEVC let a frame wait for at most 16 others before it is shown.
LONGEST_WAIT = 17


def usual_step(times: FloatArray, durations: FloatArray) -> float:
    """The usual time from one frame to the next, by the timestamps or else by the packets' durations.

    >>> usual_step(np.array([0, np.nan, 0.5, 0.75, 60]), np.zeros(5))
    0.25
    """
    known = np.flatnonzero(np.isfinite(times))
    for steps in (np.diff(times[known]) / np.diff(known), durations):
        if len(steps := np.sort(steps[steps >= SHORTEST_STEP])):
            median = steps[(len(steps) - 1) // 2]
            # Timestamps are rounded, often to milliseconds, so a mean is more exact than the median.
            return float(steps[abs(steps - median) < median / 4].mean())
    return DEFAULT_STEP


def fill_missing(times: FloatArray, step: float) -> FloatArray:
    """Count on from the last known time, or back from the first.

    >>> fill_missing(np.array([np.nan, 5, np.nan, 9]), 1).tolist()
    [4.0, 5.0, 6.0, 9.0]
    """
    index, known = np.arange(len(times)), np.isfinite(times)
    if not known.any():
        return index * float(step)
    anchor = np.maximum.accumulate(np.where(known, index, known.argmax()))
    return np.asarray(times[anchor] + (index - anchor) * step)


def remove_jumps(times: FloatArray, step: float) -> FloatArray:
    """Bring stray times into line, and count on where the clock starts again. A pause stays a pause.

    >>> remove_jumps(np.array([0.0, 1, 62, 3, 4, 20, 21, 0, 1]), 1).tolist()
    [0.0, 1.0, 2.0, 3.0, 4.0, 20.0, 21.0, 22.0, 23.0]
    """
    excess = np.diff(times, prepend=times[0] - step) - step
    for back in np.flatnonzero(excess < -step - RESTART_SECONDS):
        nearby = excess[max(back - LONGEST_STRAY, 0) : back + LONGEST_STRAY + 1]
        fall, excess[back] = excess[back], 0
        # What is left of each nearby step, if this fall undoes it.
        left = nearby + fall
        if abs(left[rise := abs(left).argmin()]) < -fall / 4:
            nearby[rise] = left[rise]
    return np.asarray(times[0] + np.arange(len(times)) * step + np.cumsum(excess))


def plausible(shown: FloatArray, decoded: FloatArray, step: float) -> bool:
    """Whether every presentation time is known, and lies shortly after its packet's decoding time."""
    beyond = decoded[-1] + step * np.arange(1, LONGEST_WAIT + 1)
    latest = np.concatenate([decoded, beyond])[LONGEST_WAIT:]
    return bool(((shown >= decoded - RESTART_SECONDS) & (shown <= latest + RESTART_SECONDS)).all())
