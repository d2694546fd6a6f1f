import numpy as np
from footage import film
from PIL import Image

from resight.video.detections import Detections
from resight.video.frames import read_frames
from resight.video.mot import BoxFile
from resight.video.tracks import GrowingTrack, gather, qualities


class CountingFrame:
    conversions = 0

    def __init__(self, seconds):
        self.seconds = seconds

    def image(self):
        CountingFrame.conversions += 1
        return Image.new("RGB", (8, 8))


def test_a_track_is_given_up_as_it_ends(tmp_path):
    boxes, read = film(tmp_path / "v.mp4", {1: (1, 3), 2: (2, 9)}), []
    frames = (read.append(frame.number) or frame for frame in read_frames(tmp_path / "v.mp4"))
    tracks = gather(frames, BoxFile(boxes, tmp_path / "v.mp4"))
    assert [(track.number, read[-1]) for track in tracks] == [(1, 3), (2, 9)]


def test_a_long_track_keeps_a_few_crops_from_all_over_and_converts_few_frames():
    growing, scores = GrowingTrack(1, 0), np.random.default_rng(0).random(3000)
    for step, quality in enumerate(scores):
        growing.add(CountingFrame(step / 10), (0, 0, 4, 4), 1, quality)
    track = growing.as_track()
    assert track.crops[0].quality == scores.max()
    assert sorted(int(crop.seconds // 64) for crop in track.crops) == [0, 1, 2, 3, 4]
    assert (track.first, track.last, len(track.path)) == (0, 299.9, 3000)
    assert CountingFrame.conversions < 150


def test_a_clear_box_beats_one_that_is_covered_or_cut():
    boxes = np.array(
        [[5.0, 5, 15, 25], [20, 5, 30, 27], [24, 5, 34, 27], [95, 5, 105, 27], [94, 40, 99.5, 70]]
    )
    assert qualities(Detections(np.arange(5), boxes, np.ones(5)), (100, 200)).argmax() == 0
