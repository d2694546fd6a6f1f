"""From raw video to tracks: their quality beside ByteTrack's, and the speed of the whole command."""

import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import av
import numpy as np

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT, run
from benchmarks.pets import true_tracks
from benchmarks.quiet_video import quiet_video
from benchmarks.track_scores import SAME_BOX, Tracks, score_tracks
from resight.video.detections import Look, overlaps
from resight.video.detector import CONFIDENT, Detector, load_detector
from resight.video.frames import Frame, read_frames
from resight.video.motion import ChangeWatcher
from resight.video.timeline import read_timeline
from resight.video.tracking import LOOKS_PER_SECOND, DetectedTracks, shows_a_person
from resight.video.tracks import gather

MOT15_RATES = {"ETH-Sunnyday": 14, "TUD-Campus": 25, "TUD-Stadtmitte": 25}
BYTETRACK = {
    "ByteTrack": {},
    # Resight's threshold and its patience of five seconds, with no delay before a track counts.
    "ByteTrack, adjusted": {
        "lost_track_buffer": 150,
        "track_activation_threshold": CONFIDENT,
        "high_conf_det_threshold": CONFIDENT,
        "minimum_consecutive_frames": 1,
        "minimum_iou_threshold": 0.01,
    },
}


class RecordingWatcher(ChangeWatcher):
    """A watcher that keeps its looks, so that ByteTrack can be given the same detections."""

    def __init__(self, detector: Detector):
        super().__init__(detector)
        self.looks: list[tuple[int, float, Look]] = []

    def look(self, frame: Frame) -> Look:
        self.looks.append((frame.number, frame.seconds, look := super().look(frame)))
        return look


def tracking(inputs: Inputs) -> dict[str, Any]:
    """IDF1, tracks and mixed tracks, for each detector, sequence and tracker."""
    sequences = {"PETS": (inputs.video, true_tracks(inputs))}
    sequences |= {name: _mot_sequence(inputs.mot15 / name, inputs.work) for name in MOT15_RATES}
    detectors = {"default": load_detector(), "YOLOX-nano": load_detector(inputs.detector)}
    return {
        label: {name: compare_trackers(detector, *sequence) for name, sequence in sequences.items()}
        for label, detector in detectors.items()
    }


def compare_trackers(detector: Detector, video: Path, truth: Tracks) -> dict[str, Any]:
    watcher = RecordingWatcher(detector)
    tracks = list(gather(read_frames(video, per_second=LOOKS_PER_SECOND), DetectedTracks(watcher)))
    numbers = {seconds: number for number, seconds, _ in watcher.looks}
    found = {
        "Resight": {
            track.number: {numbers[row[0]]: row[1:] for row in track.path}
            for track in tracks
            if shows_a_person(track, frequent_looks=True)
        }
    }
    found |= {name: _bytetrack(watcher, options) for name, options in BYTETRACK.items()}
    return {name: score_tracks(each, truth, [*numbers.values()]) for name, each in found.items()}


def video_speed(inputs: Inputs) -> dict[str, Any]:
    """The seconds that `gallery add` takes, and the people that it stores from PETS."""
    quiet, busy = quiet_video(inputs.video, inputs.work)
    load_detector()  # The conversion is not timed.
    results: dict[str, Any] = {"decoding the quiet video": decoding_seconds(quiet)}
    for label, options in {"default": [], "YOLOX-nano": ["--detector", inputs.detector]}.items():
        results[label] = {}
        for name, video in {"quiet": quiet, "busy": busy, "PETS": inputs.video}.items():
            shutil.rmtree(store := inputs.work / "detected", ignore_errors=True)
            added = run(*RESIGHT, "gallery", "add", store, video, *options, "--json")
            results[label][name] = {"seconds": added.seconds, "tracks": added.answer["added"]}
        results[label]["PETS"] |= people_found(store, inputs.video, true_tracks(inputs))
    return results


def decoding_seconds(video: Path) -> float:
    began = time.perf_counter()
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass
    return time.perf_counter() - began


def people_found(store: Path, video: Path, truth: Tracks) -> dict[str, int]:
    """A stored track is the person whose true box overlaps its best box by half or more; or it is false."""
    timeline, people = read_timeline(video), Counter()
    for item in resight.Gallery(store).items():
        number = int(timeline.numbers[np.abs(timeline.seconds - item.best).argmin()])
        present = {person: boxes[number] for person, boxes in truth.items() if number in boxes}
        x, y, width, height = item.box
        (shared,) = overlaps(np.array([[x, y, x + width, y + height]]), np.array([*present.values()]))
        people[[*present][shared.argmax()] if shared.max() >= SAME_BOX else None] += 1
    return {"false": people.pop(None, 0), "found": len(people)}


def _bytetrack(watcher: RecordingWatcher, options: dict[str, Any]) -> Tracks:
    import supervision
    from trackers import ByteTrackTracker

    tracker, tracks = ByteTrackTracker(frame_rate=LOOKS_PER_SECOND, **options), defaultdict(dict)
    for number, seconds, (boxes, *_) in watcher.looks:
        linked = tracker.update(
            supervision.Detections(boxes.corners, confidence=boxes.scores), timestamp=seconds
        )
        for box, track in zip(linked.xyxy, linked.tracker_id if len(linked) else (), strict=True):
            if track >= 0:
                tracks[track][number] = box
    return tracks


def _mot_sequence(folder: Path, work: Path) -> tuple[Path, Tracks]:
    """The sequence's pictures, copied into a video at its frame rate, and its true tracks."""
    video, rate = work / f"{folder.name}.avi", MOT15_RATES[folder.name]
    pictures = av.open(str(folder / "img1" / "%06d.jpg"), container_options={"framerate": str(rate)})
    with pictures, av.open(video, "w") as container:
        stream = container.add_stream_from_template(pictures.streams.video[0])
        stream.time_base = pictures.streams.video[0].time_base
        for packet in pictures.demux():
            if packet.size:
                packet.stream = stream
                container.mux(packet)
    truth: dict[int, dict[int, tuple[float, ...]]] = defaultdict(dict)
    for frame, person, x, y, width, height, counts, *_ in np.loadtxt(folder / "gt" / "gt.txt", delimiter=","):
        if counts:
            truth[int(person)][int(frame)] = (x, y, x + width, y + height)
    return video, truth
