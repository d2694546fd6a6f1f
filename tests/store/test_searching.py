import shutil

import pytest

import resight
from resight import Gallery, ResightError
from resight.ranking import camera_norm
from resight.search import store as searching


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


@pytest.mark.parametrize(
    "options", [{}, {"metric": "correlation"}, {"query_camera": "1"}, {"rerank": "k-reciprocal"}]
)
def test_many_queries_get_the_results_that_each_gets_alone(store, figures, monkeypatch, options):
    monkeypatch.setattr(searching, "SEARCHED_AT_ONCE", 3)
    monkeypatch.setattr(camera_norm, "FEWEST_VECTORS", 10)
    pictures = sorted((figures / "query").iterdir())[:4]
    for picture, hits in zip(pictures, resight.search_each(pictures, store, **options), strict=True):
        alone = resight.search(picture, store, **options)
        assert [hit.item.id for hit in hits] == [hit.item.id for hit in alone]
        assert [hit.distance for hit in hits] == pytest.approx([hit.distance for hit in alone], abs=1e-5)
