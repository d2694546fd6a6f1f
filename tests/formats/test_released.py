"""Files as the first release wrote them, of drawn figures. They must open whole in every later one."""

import shutil
from pathlib import Path

import pytest
from footage import person

import resight


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version-1.zip"), tmp_path)
    return tmp_path


def test_a_version_1_store_keeps_its_model_items_calibration_and_removals(released):
    store = resight.Gallery(released / "store")
    track, picture = resight.search(person(3), store)
    assert (track.item.camera, track.item.when, track.match) == (
        "door",
        "2026-05-04 09:00:00–09:00:00 UTC",
        True,
    )
    assert (Path(picture.path).name, picture.match) == ("a.png", False)
    assert store.add(released / "removed.png").kept_out == 1
    assert store.reindex() == 2


def test_version_1_embeddings_and_their_model(released):
    scores = resight.evaluate(released / "vectors.npz", model=released / "store" / "data-1" / "model")
    assert (scores.queries, scores.gallery, scores.protocol, scores.rank1) == (4, 12, "cross-camera", 1)
