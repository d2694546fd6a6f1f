"""From videos of drawn figures to tracks, with a detector that counts the pixels it is shown."""

import numpy as np
import pytest
from PIL import ImageDraw
from scenes import OUTLINES, record, scene

import resight
from resight.video.detections import Boxes
from resight.video.detector import Detector
from resight.video.tracking import read_tracks
from resight.video.tracks import Checkpoint, Track


class Outlines:
    """A network of any input size that boxes the outlines. Like a real one, it misses tiny people."""

    size, fixed = (480, 480), False

    def __init__(self, scores=(0.9, 0.9, 0.9)):
        self.shown, self._scores = [], scores

    def __call__(self, image):
        scale = min(1, 480 / max(image.size))
        pixels = np.asarray(image.resize((round(image.width * scale), round(image.height * scale))), np.int16)
        self.shown.append(pixels.size // 3)
        found = []
        for colour, score in zip(OUTLINES, self._scores, strict=True):
            rows, columns = np.nonzero(abs(pixels - colour).max(axis=2) < 70)
            if len(rows) and np.ptp(rows) >= 25:
                corners = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
                found.append(Boxes(corners / scale, np.array([score])))
        return Boxes.join(found)


@pytest.fixture
def follow(tmp_path, toy):
    def run(images, rate=2, network=None, **options):
        video = record(tmp_path / "v.mp4", images, rate)
        events = read_tracks(video, resight.load(toy), Detector(network or Outlines()), **options)
        return sorted((each for each in events if isinstance(each, Track)), key=lambda each: each.number)

    return run


def periods(tracks):
    return [(track.first, track.last) for track in tracks]


def outlines(track):
    """The figures that a track's crops show, by their outlines."""
    edges = [np.asarray(crop.image, int)[crop.image.height // 2, 2] for crop in track.crops]
    return {int(abs(np.array(OUTLINES) - edge).sum(axis=1).argmin()) for edge in edges}


def test_each_person_is_one_track_from_two_looks_a_second(follow):
    images = [scene({0: (10 + 2 * n, 20)} | ({1: (230, 100 - n)} if n >= 10 else {})) for n in range(30)]
    first, second = follow(images, rate=10)
    assert periods([first, second]) == [(0, 2.5), (1, 2.5)]
    np.testing.assert_allclose(first.path[2], [1, 30, 20, 94, 148], atol=2)
    assert len(first.vectors) == len(first.crops) == 6


@pytest.mark.parametrize("rate", [1, 0.5])
def test_time_lapse_keeps_people_apart_who_swap_places_and_one_who_is_seen_once(follow, rate):
    left, right = (20, 50), (230, 50)
    places = [{0: left, 1: right}, {0: right, 1: left}, {0: left, 1: right}, {2: (120, 60)}]
    tracks = follow(map(scene, places), rate)
    assert sorted(map(sorted, map(outlines, tracks))) == [[0], [1], [2]]


def test_a_person_is_rejoined_after_an_occlusion(follow):
    images = [scene({} if 3 <= n < 9 else {0: (10 + 18 * n, 50)}) for n in range(12)]
    assert periods(follow(images)) == [(0, 5.5)]


def test_a_stranger_who_comes_out_in_their_place_is_not(follow):
    images = [scene({} if 3 <= n < 9 else {int(n > 5): (10 + 18 * n, 50)}) for n in range(12)]
    assert periods(follow(images)) == [(0, 1), (4.5, 5.5)]


def test_a_box_in_one_look_is_dropped_unless_the_video_has_no_other(follow):
    assert not follow([scene({}), scene({0: (50, 50)}), scene({})])
    assert len(follow([scene({0: (50, 50)})] * 3, rate=10)) == 1


def test_a_doubtful_thing_is_dropped_only_if_it_never_moves(follow):
    images = [scene({0: (10, 50), 1: (90 + 15 * n, 50), 2: (250, 50)}) for n in range(5)]
    tracks = follow(images, network=Outlines(scores=(0.55, 0.55, 0.9)))
    assert sorted(map(sorted, map(outlines, tracks))) == [[1], [2]]


def test_someone_who_stands_still_is_kept_without_the_detector(follow):
    network = Outlines()
    assert periods(follow([scene({0: (50, 50)})] * 20, network=network)) == [(0, 9.5)]
    assert len(network.shown) == 1


def test_only_the_place_that_changed_is_looked_at(follow):
    network = Outlines()
    images = [scene({0: (700, 50)} | ({1: (20 * n, 380)} if n else {}), (960, 540)) for n in range(6)]
    assert periods(follow(images, network=network)) == [(0, 2.5), (0.5, 2.5)]
    assert max(network.shown[-5:]) < 960 * 540 / 6


def test_a_clock_is_soon_ignored_but_not_someone_who_passes_it(follow):
    images, network = [scene({0: (n - 28, 0)} if n >= 28 else {}, (480, 360)) for n in range(30)], Outlines()
    for n, image in enumerate(images[:28]):
        ImageDraw.Draw(image).rectangle((16, 16, 48, 40), "white" if n % 2 else "black")
    assert periods(follow(images, network=network)) == [(14, 14.5)]
    assert len(network.shown) < len(images) / 3


def test_someone_who_was_missed_as_they_came_to_rest_is_found_later(follow, monkeypatch):
    class Blinking(Outlines):
        def __call__(self, image):
            found = super().__call__(image)
            return Boxes.join([]) if len(self.shown) == 2 else found

    monkeypatch.setattr("resight.video.motion.CHECK_EVERY", 4)
    assert periods(follow([scene({})] + [scene({0: (50, 50)})] * 7, network=Blinking())) == [(2, 3.5)]


def test_small_people_in_a_4k_frame_are_found_still_or_moving(follow):
    places = [{0: (3000, 1500)} | ({1: (300 + 40 * n, 200)} if n else {}) for n in range(3)]
    tracks = follow(scene(each, (3840, 2160), height=96) for each in places)
    assert periods(tracks) == [(0, 1), (0.5, 1)]
    np.testing.assert_allclose(tracks[0].crops[0].box, [3000, 1500, 3048, 1596], atol=4)


def test_the_tiles_box_replaces_a_misplaced_one_from_the_whole_frame():
    class Rough(Outlines):
        def __call__(self, image):
            found = super().__call__(image)
            return Boxes(found.corners + 30, found.scores) if image.width > 480 else found

    found = Detector(Rough()).detect(scene({0: (500, 300)}, (1280, 720), height=100))
    np.testing.assert_allclose(found.corners, [[500, 300, 550, 400]], atol=2)


def test_the_halves_of_a_large_person_in_tiles_are_not_people():
    class StopsShort(Outlines):
        def __call__(self, image):
            found = super().__call__(image)
            return Boxes(found.corners.clip(8, np.tile(image.size, 2) - 8), found.scores)

    found = Detector(StopsShort()).detect(scene({0: (700, 100)}, (1920, 1080), height=800))
    np.testing.assert_allclose(found.corners, [[700, 100, 1100, 900]], atol=5)


def test_someone_whom_every_tile_cuts_is_found():
    found = Detector(Outlines()).detect(scene({0: (800, 1000)}, (3840, 2160), height=170))
    np.testing.assert_allclose(found.corners, [[800, 1000, 885, 1170]], atol=3)


def test_a_small_still_person_is_found_after_a_fade_from_black(follow):
    view = scene({0: (1500, 700)}, (1920, 1080), height=56)
    assert periods(follow([view.point(lambda _: 0), view, view, view])) == [(1, 1.5)]


def test_time_lapse_keeps_someone_through_a_missed_look_or_minutes_of_standing(follow):
    places = [{0: (20, 50)}, {0: (40, 50)}, {}, {0: (80, 50)}]
    assert periods(follow(map(scene, places), rate=0.25)) == [(0, 12)]
    assert periods(follow([scene({0: (20, 50)})] * 3, rate=1 / 128)) == [(0, 256)]


def test_a_moving_camera_keeps_its_people(follow):
    world = scene({0: (200, 60), 1: (290, 70)}, (640, 240))
    for left in [*range(0, 200, 24), *range(360, 640, 24)]:
        ImageDraw.Draw(world).rectangle((left, 0, left + 11, 240), (60, 70, 60))
    tracks = follow(world.crop((shift, 0, shift + 320, 240)) for shift in (40, 76, 112, 172, 136))
    assert periods(tracks) == [(0, 2)] * 2
    assert sorted(map(sorted, map(outlines, tracks))) == [[0], [1]]


def test_reading_resumes_and_a_checkpoint_holds_who_is_in_view(tmp_path, toy):
    video = record(tmp_path / "v.mp4", [scene({0: (10 * n, 50)}) for n in range(6)])
    *points, track, last = read_tracks(
        video, resight.load(toy), Detector(Outlines()), after=1.0, checkpoint_due=lambda: True
    )
    assert [(each.seconds, periods(each.in_view)) for each in points[-2:]] == [
        (2, [(1, 2)]),
        (2.5, [(1, 2.5)]),
    ]
    assert periods([track]) == [(1, 2.5)]
    assert last == Checkpoint(2.5, [])
