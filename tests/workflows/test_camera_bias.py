import numpy as np
import pytest
from outfits import ids_by_person, outfit, wardrobe

import resight
from resight import Gallery
from resight.ranking.camera_norm import camera_normalised
from resight.search import bias
from resight.search.store import StoreSearch
from resight.store import index

CAST = 60


@pytest.fixture(scope="module")
def tinted(toy, tmp_path_factory):
    """Cameras whose colours differ more than the people's do."""
    folder = tmp_path_factory.mktemp("tinted")
    store = Gallery(folder / "store")
    store.add(wardrobe(folder / "seen", range(60), shots=1, cast=CAST), model=toy)
    return store


def found(hits):
    return [int(hit.path.split("/")[-2]) for hit in hits]


def test_a_stored_item_finds_its_person_in_the_other_camera(tinted):
    store, ids = StoreSearch(tinted.path), ids_by_person(tinted)
    plain, unbiased = [], []
    for person in range(20):
        entry = store.entry(ids[person][0])
        plain += found(store.search("", entry.vectors, top=1, unlike=[entry.item.id]))
        unbiased += found(store.search("", entry.vectors[:0], top=1, like=[entry]))
    assert np.mean(plain == np.arange(20)) < 0.2
    assert np.mean(unbiased == np.arange(20)) > 0.7


def test_the_distances_are_those_of_camera_normalisation(tinted):
    store = StoreSearch(tinted.path)
    columns = store.columns()
    points, entry = (
        camera_normalised(store.vectors(columns.slots), columns.cameras),
        store.entry(columns.ids[0]),
    )
    hits = store.search("", entry.vectors[:0], like=[entry])
    assert [hit.distance for hit in hits] == pytest.approx(sorted(1 - points[1:] @ points[0])[:10], abs=1e-4)


def test_naming_the_querys_camera_removes_the_biases(tinted, tmp_path, cli):
    outfit(5, 1, 3, CAST).save(tmp_path / "query.png")
    options = ["search", tmp_path / "query.png", tinted.path, "--top", 2, "--json"]
    plain, named = (
        cli(*options, *more).json["searches"][0]["results"] for more in ([], ["--query-camera", "01"])
    )
    assert [[hit["camera"] for hit in results] for results in (plain, named)] == [["1", "1"], ["1", "2"]]
    assert "has no camera 'dor'" in cli(*options, "--query-camera", "dor").err
    assert cli("search", tmp_path / "query.png", tmp_path, "--query-camera", "1").status == 2


def test_a_large_store_finds_the_same_from_a_shortlist(tinted, monkeypatch):
    store = StoreSearch(tinted.path)
    vectors = store.model.embed([outfit(5, 1, 3, CAST)])
    exact = found(store.search("", vectors, top=2, query_camera="1"))
    monkeypatch.setattr(index, "EXACT_UP_TO", 10)
    monkeypatch.setattr(bias, "SPARE_CANDIDATES", 80)
    assert found(store.search("", vectors, top=2, query_camera="1")) == exact == [5, 5]


def test_a_query_from_an_unknown_camera_is_searched_as_it_is(tinted, toy):
    picture = outfit(5, 3, cast=CAST)
    plain = [hit.path for hit in resight.search(picture, tinted.path.with_name("seen"), model=toy)]
    assert [hit.path for hit in resight.search(picture, tinted)] == plain
    assert [hit.path for hit in resight.search(picture, tinted, query_camera="3")] == plain


def test_erased_items_leave_the_statistics(toy, tmp_path):
    seen, more = wardrobe(tmp_path / "seen", range(30), cast=CAST), wardrobe(tmp_path / "more", range(30, 40))
    gallery = Gallery(tmp_path / "store")
    gallery.add(seen, model=toy)
    store = StoreSearch(gallery.path)

    def distances():
        hits = store.search("", store.model.embed([outfit(5, 1, 3, CAST)]), top=4, query_camera="1")
        return [hit.distance for hit in hits]

    before = distances()
    gallery.add(more)
    assert distances() != pytest.approx(before, abs=1e-5)
    gallery.remove(source=more)
    assert distances() == pytest.approx(before, abs=1e-5)
