import numpy as np
import pytest
from footage import film, person
from PIL import Image

from resight import ResightError
from resight.video.detections import Detections
from resight.video.frames import read_frames
from resight.video.mot import BoxFile
from resight.video.tracks import Crop, Track, gather, qualities


def test_times_come_from_the_timestamps(tmp_path):
    film(tmp_path / "v.mkv", {1: (1, 4)}, milliseconds=[500, 600, 2500, 2540])
    assert [frame.seconds for frame in read_frames(tmp_path / "v.mkv")] == [0, 0.1, 2, 2.04]


def test_time_goes_on_where_a_joined_recording_starts_again(tmp_path):
    film(tmp_path / "a.ts", {1: (1, 10)})
    (tmp_path / "joined.ts").write_bytes(2 * (tmp_path / "a.ts").read_bytes())
    assert [frame.seconds for frame in read_frames(tmp_path / "joined.ts")] == [n / 10 for n in range(20)]


@pytest.mark.parametrize("rotation", [0, 90, -90, 180])
def test_phone_video_comes_out_upright(tmp_path, rotation):
    boxes = film(tmp_path / "v.mp4", {1: (1, 2)}, rotation=rotation)
    (track,) = gather(read_frames(tmp_path / "v.mp4"), BoxFile(boxes))
    assert np.abs(np.asarray(track.crops[0].image, float) - np.asarray(person(1))).mean() < 6


def test_a_track_is_given_up_as_it_ends(tmp_path):
    boxes, read = film(tmp_path / "v.mp4", {1: (1, 3), 2: (2, 9)}), []
    frames = (read.append(frame.number) or frame for frame in read_frames(tmp_path / "v.mp4"))
    assert [(track.number, read[-1]) for track in gather(frames, BoxFile(boxes))] == [(1, 3), (2, 9)]


def test_a_long_track_keeps_a_few_shots_from_all_over_with_the_best_first():
    track, scores = Track(1, 0, 0), np.random.default_rng(0).random(3000)
    for step, quality in enumerate(scores):
        track.extend(Crop(quality, step / 10, (0, 0, 1, 1), Image.new("RGB", (1, 1))))
        assert len(track.crops) <= 6
    assert track.crops[0].quality == scores.max()
    assert len({int(shot.seconds // 64) for shot in track.crops}) == 5


def test_a_clear_box_beats_one_that_is_covered_or_cut():
    boxes = np.array(
        [[5.0, 5, 15, 25], [20, 5, 30, 27], [24, 5, 34, 27], [95, 5, 105, 27], [94, 40, 99.5, 70]]
    )
    assert qualities(Detections(np.arange(5), boxes, np.ones(5)), (100, 200)).argmax() == 0


@pytest.mark.parametrize(
    "text",
    [
        "2,7,10,20,30,40\n1,7,11,20,30,40",
        "\ufeffFrame;ID;bb_left;bb_top;bb_width;bb_height\r\n\r\n1;7;11;20;30;40\r\n2;7;10.0;20;30;40\r\n;;;;;\r\n",
        "1 7 11 20 30 40 0 -1\n2\t7\t10\t20\t30\t40\t0\t-1\n",
        "1,7,11,20,30,40,1,1,1\n2,7,10,20,30,40,1,1,1\n2,8,1,1,9,9,0,3,1\n2,7,10,20,30,40,1,1,1\n",
    ],
)
def test_box_files_as_trackers_and_spreadsheets_write_them(tmp_path, text):
    film(tmp_path / "v.mp4", {1: (1, 2)})
    (tmp_path / "b.txt").write_bytes(text.encode())
    source = BoxFile(tmp_path / "b.txt")
    seen = [source.update(frame) for frame in read_frames(tmp_path / "v.mp4")]
    assert [(each.tracks.tolist(), each.boxes.tolist()) for each in seen] == [
        ([7], [[11, 20, 41, 60]]),
        ([7], [[10, 20, 40, 60]]),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no boxes"),
        ("0,1,5,5,9,9", "frames count from 1"),
        ("1,-1,5,5,9,9", "no track number"),
        ("1,1,5,5,9,9\n1,1,6,5,9,9", "two boxes in frame 1"),
        ("1,1,0.1,0.1,0.2,0.5", "within 0–1"),
        ("1,1,5,5,9,9\n2;1;5,5;5;9;9", "line 2 is not"),
        ("frame,id,x1,y1,x2,y2\n1,1,5,5,9,9", "line 1 is not"),
        ("1,1,5,nan,9,9", "line 1 is not"),
    ],
)
def test_a_doubtful_box_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "b.txt").write_text(text)
    with pytest.raises(ResightError, match=cause):
        BoxFile(tmp_path / "b.txt")
