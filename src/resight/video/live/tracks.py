"""The tracks of a stream, each handed over early and then again as it grows, to be searched meanwhile."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from resight.arrays import FloatArray
from resight.embedding.model import Model
from resight.video.detector import Detector
from resight.video.frames import Frame
from resight.video.motion import ChangeWatcher
from resight.video.tracking import DetectedTracks, shows_a_person
from resight.video.tracks import Checkpoint, Track, gather

# Someone who stays in view is handed over again after as long as they had been there, within these seconds.
SOONEST_UPDATE, LATEST_UPDATE = 2.0, 10.0
# Looks that are this many seconds apart may well see a person only once.
SPARSE_LOOKS = 0.99


@dataclass
class _HandedOver:
    """A track as it was last handed over: its last second, and its crops' vectors by their seconds."""

    last: float
    vectors: dict[float, FloatArray] = field(default_factory=dict)


def live_tracks(frames: Iterable[Frame], model: Model, detector: Detector) -> Iterator[Checkpoint]:
    """A checkpoint after each frame and one at the end, with the tracks that are new, longer or over."""
    handed_over: dict[int, _HandedOver] = {}
    ended: list[Track] = []
    reached, frequent_looks = 0.0, True

    def embedded(track: Track) -> Track:
        known = handed_over.get(track.number, _HandedOver(0)).vectors
        if new := [each for each in track.crops if each.seconds not in known]:
            vectors = model.embed(each.image for each in new)
            known = known | dict(zip((each.seconds for each in new), vectors, strict=True))
        kept = {each.seconds: known[each.seconds] for each in track.crops}
        handed_over[track.number] = _HandedOver(track.last, kept)
        return replace(track, vectors=np.array(list(kept.values())))

    source = DetectedTracks(ChangeWatcher(detector), detector.device, detector.threads)
    for event in gather(frames, source, checkpoint_due=lambda: True):
        if isinstance(event, Track):
            ended.append(event)
            continue
        if event.seconds > reached:
            reached, frequent_looks = event.seconds, event.seconds - reached < SPARSE_LOOKS
        due = [
            embedded(track)
            for track in (*ended, *event.in_view)
            if _is_due(track, handed_over.get(track.number), reached, is_over=any(track is e for e in ended))
            and (track.number in handed_over or shows_a_person(track, frequent_looks))
        ]
        for track in ended:
            handed_over.pop(track.number, None)
        ended = []
        yield Checkpoint(reached, due)


def _is_due(track: Track, earlier: _HandedOver | None, now: float, is_over: bool) -> bool:
    """The tracker waits some seconds for a person who has vanished, but their track is handed over sooner."""
    if earlier is None or track.last == earlier.last:
        return earlier is None
    has_vanished = now - track.last >= SPARSE_LOOKS
    wait = min(max(earlier.last - track.first, SOONEST_UPDATE), LATEST_UPDATE)
    return is_over or has_vanished or track.last - earlier.last >= wait
