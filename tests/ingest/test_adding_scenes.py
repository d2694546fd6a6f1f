"""Adding whole frames and videos with a detector."""

import pytest
from scenes import outline_detector, record, scene

from resight import Gallery
from resight.ingest import extract
from resight.store.writer import open_or_create


@pytest.fixture
def store(toy, tmp_path):
    return Gallery(open_or_create(tmp_path / "store", toy).folder)


@pytest.fixture
def detector(tmp_path):
    return outline_detector(tmp_path / "outlines.onnx")


@pytest.fixture
def pair(tmp_path):
    scene({0: (20, 40), 1: (200, 60)}).save(tmp_path / "pair.png")
    return tmp_path / "pair.png"


def test_a_scene_gives_an_item_for_each_person(store, pair, detector):
    assert store.add(pair, detector=detector).added == 2
    assert [item.box for item in store.items()] == [
        pytest.approx([20, 40, 64, 128], abs=3),
        pytest.approx([200, 60, 64, 128], abs=3),
    ]
    assert store.add(pair).unchanged == 2


def test_one_person_removed_from_a_scene_stays_out_under_another_detector(store, pair, detector, tmp_path):
    store.add(pair, detector=detector)
    removed, kept = store.items()
    store.remove(removed.id)
    assert store.add(pair, detector=outline_detector(tmp_path / "other.onnx", side=256)).kept_out == 1
    assert store.add(pair, pictures="crops").kept_out == 1
    assert [item.id for item in store.items()] == [kept.id]
    assert store.add(pair, detector=detector, restore=True).added == 1


def test_a_scene_that_was_taken_for_a_crop_can_be_read_again(store, pair, detector):
    assert store.add(pair, pictures="crops").added == store.add(pair, detector=detector).unchanged == 1
    result = store.add(pair, pictures="scenes", detector=detector)
    assert (result.added, result.replaced) == (2, 1)


def test_an_empty_scene_is_listed_and_not_looked_at_again(store, detector, tmp_path):
    scene({}).save(tmp_path / "empty.png")
    (message,) = store.add(tmp_path / "empty.png", detector=detector).skipped
    assert "finds nobody" in message
    assert store.add(tmp_path / "empty.png").skipped == []


@pytest.mark.parametrize("seconds_per_batch", [0, 10])
def test_a_detected_video_that_grows_ends_with_a_track_for_each_person(
    store, detector, tmp_path, monkeypatch, seconds_per_batch
):
    monkeypatch.setattr(extract, "SECONDS_PER_BATCH", seconds_per_batch)
    frames = [scene({0: (10 + 4 * n, 20)} | ({1: (240 - 3 * n, 90)} if n > 14 else {})) for n in range(20)]
    store.add(record(tmp_path / "door.avi", frames[:12]), detector=detector)
    (first,) = store.items()
    store.add(record(tmp_path / "door.avi", frames), detector=detector)
    assert [(item.id == first.id, item.first, item.last) for item in store.items()] == [
        (True, 0, 9.5),
        (False, 7.5, 9.5),
    ]
