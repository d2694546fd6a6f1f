import numpy as np
import pytest
from footage import film
from scenes import figure

from resight import Gallery
from resight.ingest import relabelling
from resight.ingest.linking import Passage, continuations
from resight.store.store import Store


def walk(who, start, left, speed):
    """Two seconds of walking, from the second `start`."""
    lefts = left + speed * np.arange(5) / 2
    path = [[start + n / 2, x, 50, x + 64, 178] for n, x in enumerate(lefts)]
    return Passage(np.array(path), [figure(who)])


def test_people_who_cross_at_the_join_of_two_files_keep_their_tracks():
    earlier = [walk(0, 58, 100, 40), walk(1, 58, 280, -40)]
    later = [walk(2, 60.5, 600, 0), walk(1, 60.5, 180, -40), walk(0, 60.5, 200, 40)]
    assert sorted(continuations(earlier, later)) == [(0, 2), (1, 1)]


def test_a_stranger_a_late_return_and_an_empty_file_are_not_linked():
    earlier = [walk(0, 58, 100, 40)]
    assert continuations(earlier, [walk(1, 62, 260, 40)]) == []
    assert continuations(earlier, [walk(0, 90, 200, 40)]) == []
    assert continuations(earlier, []) == continuations([], earlier) == []


def test_a_store_of_the_bundled_model_links_by_its_stored_vectors(tmp_path, monkeypatch):
    monkeypatch.setattr(relabelling, "open_crop", lambda _: pytest.fail("a crop was embedded again"))
    store = Gallery(tmp_path / "store")
    for second, frames in enumerate((10, 11)):
        boxes = film(tmp_path / f"{second}.mp4", {1: (1, frames)})
        store.add(boxes.with_suffix(".mp4"), boxes=boxes, camera="door", start=f"2026-05-04T09:30:0{second}Z")
    assert Store(store.path).links() == [tuple(item.id for item in store.items())]
