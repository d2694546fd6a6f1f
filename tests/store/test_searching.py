import shutil
from dataclasses import replace

import numpy as np
import pytest

import resight
from resight import Gallery, ResightError
from resight.search.store import StoreSearch
from resight.store import index, nearest
from resight.store.items import Entry
from resight.store.store import Store
from resight.store.writer import writing


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "euclidean"},
        {"metric": "mahalanobis"},
        {"rerank": "k-reciprocal"},
        {"rerank": "camera-aware"},
    ],
)
def test_a_store_ranks_as_its_folder_does(store, figures, gallery, toy, options):
    pictures = sorted((figures / "query").iterdir())[:2]
    stored, loose = (resight.search(pictures, where, model=toy, **options) for where in (store, gallery))
    assert [hit.path for hit in stored] == [hit.path for hit in loose]
    assert [hit.distance for hit in stored] == pytest.approx([hit.distance for hit in loose], abs=1e-4)
    assert (stored.found, stored[0].match) == (None, None)


def test_filters_apply_before_the_nearest_are_chosen(store, query, tmp_path):
    cameras = ["o'brien", "x' OR '1'='1", '"\\']
    for hour, camera in enumerate(cameras):
        store.add(
            shutil.copy(query, tmp_path / f"{hour}.jpg"), camera=camera, start=f"2026-05-04T1{hour}:00+02:00"
        )

    def seen(**filters):
        hits = resight.search(query, store, **filters)
        assert len(hits) == min(hits.searched, 10)
        return [hit.item.camera for hit in hits]

    assert seen(camera="2") == ["2"] * 10
    assert [seen(camera=camera) for camera in cameras] == [[camera] for camera in cameras]
    assert seen(after="2026-05-04T09:00Z") == cameras[1:]
    assert seen(after="2026-05-04T07:00Z", before="2026-05-04T08:30Z") == cameras[:1]
    assert seen(before="2020-01-01T00:00Z") == []


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"camera": "dor"}, "no camera 'dor'"),
        ({"after": "2026-05-04T09:00"}, "no time zone"),
        ({"after": "2026-05-04T09:00Z"}, "No item .* has a time"),
        ({"after": "2026-05-05T00:00Z", "before": "2026-05-04T00:00Z"}, "ends before it begins"),
    ],
)
def test_a_filter_that_could_match_nothing_is_an_error(store, query, filters, cause):
    with pytest.raises(ResightError, match=cause):
        resight.search(query, store, **filters)


def test_a_report_shows_the_stored_crops_of_files_that_are_gone(query, toy, tmp_path):
    store = Gallery(tmp_path / "store")
    store.add(shutil.copy(query, tmp_path / "a.jpg"), camera="<script>", model=toy)
    (tmp_path / "a.jpg").unlink()
    resight.search(query, store, report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (page.count("<img"), "<script>" in page, "&lt;script&gt;" in page) == (2, False, True)


def test_past_the_limit_an_index_is_built_used_and_erased_from(store, query, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "EXACT_UP_TO", 500)
    monkeypatch.setattr(index, "FEWEST_AXES", 8)
    monkeypatch.setattr(index, "MOST_AXES", 8)
    assert not store.info()["indexed"]
    item, _, crops, _ = Store(store.path).entry(store.items()[0].id)
    vectors = np.random.default_rng(0).normal(size=(1000, 24)).astype(np.float32)
    with writing(store.path) as writer:
        cameras = ["rare" if n % 3 == 0 else "usual" for n in range(1000)]
        writer.put(
            [Entry(replace(item, id=str(n), camera=cameras[n]), vectors[[n]], crops) for n in range(1000)]
        )
    opened = StoreSearch(store.path)

    def found(number, **options):
        return [hit.item.id for hit in opened.search("", vectors[[number]], **options)]

    assert [found(n, camera=cameras[n])[0] for n in range(20)] == list(map(str, range(20)))
    store.add(query)
    assert resight.search(query, store)[0].path == str(query)
    assert len(found(0, top=1000)) == 1000
    exact = set(found(0, top=1041)[:10])
    with monkeypatch.context() as patch:
        patch.setattr(nearest, "FEWEST_MEASURED", 0)
        assert set(found(0)) != exact
    halves = {file.path: file.read(np.array([47])).tobytes() for file in opened.index.files}
    store.remove(["7", "8"])
    assert not any(half in path.read_bytes() for path, half in halves.items())
    assert (found(7)[0] != "7", found(999)[0], store.info()["indexed"]) == (True, "999", True)
    store.remove(list(map(str, range(100, 1000))))
    assert (list(store.path.rglob("index-*")), found(9)[0]) == ([], "9")
