"""Run the examples of docs/trackers.md against the real libraries, and time one frame's boxes."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np

import resight
from benchmarks.inputs import Inputs
from benchmarks.pets import true_tracks
from benchmarks.track_scores import score_tracks
from resight.video.frames import read_frames

PAGE = Path(__file__).parents[2] / "docs" / "trackers.md"
# What turns each example's use of appearance off.
WITHOUT_APPEARANCE = {
    "ultralytics": ("with_reid=True", "with_reid=False"),
    "boxmot": ("use_embeddings=True", "use_embeddings=False"),
    "supervision": ("APPEARANCE = 0.5", "APPEARANCE = 0.0"),
}
# A frame's tracked boxes, as rows of corners and the track's number.
Tracked = Iterator[Any]


def trackers(inputs: Inputs) -> dict[str, Any]:
    """IDF1 on every frame of PETS, for each library and model, from the same detections."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")  # It would report its use.
    return {library: compare_models(inputs, library) for library in WITHOUT_APPEARANCE}


def compare_models(inputs: Inputs, library: str) -> dict[str, Any]:
    """The scores of one library's example with each model, and with none."""
    blocks = re.findall(r"```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    example = next(code for code in blocks if re.search(f"(from|import) {library}", code))
    changes = {
        "bundled": ('"bundled"', '"bundled"'),
        "osnet": ('"bundled"', repr(str(inputs.imported_osnet().resolve()))),
        "no appearance": WITHOUT_APPEARANCE[library],
    }
    run = {"ultralytics": _ultralytics, "boxmot": _boxmot, "supervision": _supervision}[library]
    video, detections, truth, scores = inputs.video.resolve(), _detections(inputs), true_tracks(inputs), {}
    for name, (old, new) in changes.items():
        if old not in example:
            raise SystemExit(f"The example for {library} no longer holds {old}.")
        names, found = {}, defaultdict(dict)
        with chdir(inputs.work):
            exec(example.replace(old, new), names)
            for number, rows in enumerate(run(names["track"], video, detections), start=1):
                for *corners, track in rows:
                    found[int(track)][number] = corners
        scores[name] = score_tracks(found, truth, range(1, len(detections) + 1))
    return scores


def _detections(inputs: Inputs) -> list[Any]:
    """For each frame, rows of corners, score and class, from one pass of `--detector`."""
    if not (target := inputs.work / f"pets-{inputs.detector.stem}.npz").exists():
        detector = resight.load_detector(inputs.detector)
        found = (detector.detect(frame.image(), scale=0.5) for frame in read_frames(inputs.video))
        np.savez(target, *(np.column_stack([*boxes, np.zeros_like(boxes.scores)]) for boxes in found))
    with np.load(target) as frames:
        return [rows.astype(np.float32) for rows in frames.values()]


def _bgr_frames(video: Path) -> Iterator[Any]:
    import supervision

    return supervision.get_video_frames_generator(str(video))


def _ultralytics(track: Any, video: Path, detections: list[Any]) -> Tracked:
    """An untrained YOLO carries the frames, and its boxes are replaced before the tracker sees them."""
    import torch
    from ultralytics import YOLO

    detector, waiting = YOLO("yolo26n.yaml"), iter(detections)
    detector.overrides["imgsz"] = 32
    detector.add_callback(
        "on_predict_postprocess_end",
        lambda predictor: predictor.results[0].update(boxes=torch.tensor(next(waiting))),
    )
    for result in track(detector, str(video)):
        yield result.boxes.data[:, :5].tolist() if result.boxes.is_track else []


def _boxmot(track: Any, video: Path, detections: list[Any]) -> Tracked:
    for frame, rows in zip(_bgr_frames(video), detections, strict=True):
        yield np.asarray(track(frame, rows))[:, :5]


def _supervision(track: Any, video: Path, detections: list[Any]) -> Tracked:
    import supervision

    for frame, rows in zip(_bgr_frames(video), detections, strict=True):
        tracked = track(frame, supervision.Detections(rows[:, :4], confidence=rows[:, 4]))
        yield np.column_stack([tracked.xyxy, tracked.tracker_id])


def box_latency(inputs: Inputs) -> dict[str, Any]:
    """The median milliseconds of `embed_boxes`, for people of 100×250 pixels in a 1080p BGR frame."""
    random = np.random.default_rng(0)
    frame = random.integers(256, size=(1080, 1920, 3), dtype=np.uint8)
    models = {
        "bundled": resight.load(device="cpu"),
        "bundled, openvino": resight.load(device="openvino"),
        "osnet": resight.load(inputs.imported_osnet(), device="cpu"),
    }
    results: dict[str, Any] = defaultdict(dict)
    for name, model in models.items():
        for count in (1, 5, 20):
            seconds = []
            for corners in random.uniform(0, (1820, 830), size=(max(200 // count, 15), count, 2)):
                began = time.perf_counter()
                model.embed_boxes(frame, np.hstack([corners, corners + np.array([100, 250])]), color="bgr")
                seconds.append(time.perf_counter() - began)
            results[name][count] = 1000 * np.median(seconds)
    return results
