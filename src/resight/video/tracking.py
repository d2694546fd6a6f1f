"""From a video to its finished tracks: detect, link, gather the crops, and embed them."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from resight.arrays import FloatArray
from resight.data.images import crop
from resight.embedding.files import ONNX_NAME, model_file, open_onnx
from resight.embedding.model import Model
from resight.ranking.distances import unit
from resight.video.detections import BoxSource, Detections, Look, centres, heights
from resight.video.detector import Detector
from resight.video.frames import Frame, read_frames
from resight.video.motion import ChangeWatcher
from resight.video.timeline import read_timeline
from resight.video.tracker import Tracker
from resight.video.tracks import Checkpoint, Track, gather

LOOKS_PER_SECOND, LOOKS_AHEAD = 2, 6
# Something that never moves by this many of its heights must once get this score, or it is an object.
MOVED, CONVINCING = 0.3, 0.6
# The tracker's thresholds are this model's.
LINKING_MODEL = model_file("bundled", ONNX_NAME)


@cache
def linking_model(device: str = "auto", threads: int | None = None) -> Model:
    """The model by which tracks are linked, whatever the store's model is."""
    return open_onnx(LINKING_MODEL, device, threads, shares_cores=True)


class DetectedTracks:
    """A source of boxes that finds them with a detector, and links them. It serves one video."""

    def __init__(self, watcher: ChangeWatcher, device: str = "auto", threads: int | None = None):
        self._model = linking_model(device, threads)
        self._watcher, self._tracker = watcher, Tracker()
        self._looks: dict[int, Look] = {}

    def looking_ahead(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """The same frames, decoded and looked at in another thread while earlier ones are being linked."""

        def advance() -> Frame | None:
            if frame := next(frames, None):
                self._looks[frame.number] = self._watcher.look(frame)
            return frame

        worker = ThreadPoolExecutor(1)
        try:
            coming = deque(worker.submit(advance) for _ in range(LOOKS_AHEAD))
            while frame := coming.popleft().result():
                coming.append(worker.submit(advance))
                yield frame
        finally:
            worker.shutdown(cancel_futures=True)

    def update(self, frame: Frame) -> Detections:
        def embed(corners: FloatArray) -> FloatArray:
            return unit(self._model.embed(crop(frame.image(), tuple(box)) for box in corners))

        look = self._looks.pop(frame.number, None) or self._watcher.look(frame)
        return self._tracker.update(frame.seconds, look, frame.size, embed)

    def is_over(self, track: int) -> bool:
        return track not in self._tracker.targets


def read_tracks(
    path: Path,
    model: Model,
    people: Detector | BoxSource,
    *,
    after: float | None = None,
    checkpoint_due: Callable[[], bool] = lambda: False,
) -> Iterator[Track | Checkpoint]:
    """Each track of a video as soon as it has ended, with its crops embedded by `model`.

    Args:
        people: A detector, or boxes that were tracked elsewhere.
        after: The second at which to start.
        checkpoint_due: Asked after each frame that is looked at. A checkpoint also follows the last frame.
    """
    if isinstance(people, Detector):
        detected = DetectedTracks(ChangeWatcher(people), people.device, people.threads)
        frames = detected.looking_ahead(read_frames(path, start=after or 0.0, per_second=LOOKS_PER_SECOND))
        source: BoxSource = detected
        timeline = read_timeline(path)
        frequent_looks = timeline.step < 0.99 and timeline.seconds[-1] >= 1 / LOOKS_PER_SECOND
    else:
        frames, source = read_frames(path, start=after or 0.0, only=getattr(people, "frames", None)), people

    def embedded(tracks: list[Track]) -> list[Track]:
        return [
            replace(track, vectors=model.embed(each.image for each in track.crops))
            for track in tracks
            if source is people or shows_a_person(track, frequent_looks)
        ]

    for event in gather(frames, source, checkpoint_due):
        if isinstance(event, Checkpoint):
            yield Checkpoint(event.seconds, embedded(event.in_view))
        else:
            yield from embedded([event])


def shows_a_person(track: Track, frequent_looks: bool) -> bool:
    """False for a detector's slip: a box in one of many frequent looks, or a doubtful one that stays put."""
    if len(track.path) == 1:
        return not frequent_looks
    boxes = track.path[:, 1:]
    moved = np.ptp(centres(boxes), axis=0).max() > MOVED * np.median(heights(boxes))
    return bool(moved or track.confidence >= CONVINCING)
