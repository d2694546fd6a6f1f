import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
from generated import put

from resight import Gallery
from resight.store import memo
from resight.store.selection import EVERYTHING, Selection
from resight.store.store import Store
from resight.store.writer import open_or_create, writing

VECTORS = np.random.default_rng(0).normal(size=(1200, 24)).astype(np.float32)
FILTERS = (EVERYTHING, Selection(cameras=("a",)), Selection(after=datetime(2026, 1, 1, tzinfo=UTC)))


def remembered(store):
    return [(store.slots(where).tolist(), store.pictures(where)) for where in FILTERS]


def counted(store):
    rows = (store._select("slot, crops", where, rest="ORDER BY slot") for where in FILTERS)
    return [([slot for slot, _ in own], sum(crops for _, crops in own)) for own in rows]


@pytest.mark.parametrize("kept_changes", [3, 10_000])
def test_filters_follow_every_kind_of_change(toy, tmp_path, monkeypatch, kept_changes):
    monkeypatch.setattr(
        memo, "CHANGE_LOG", [sql.replace("10000", str(kept_changes)) for sql in memo.CHANGE_LOG]
    )
    random, gallery = np.random.default_rng(0), Gallery(tmp_path / "store")
    put(open_or_create(gallery.path, toy), VECTORS[:30])
    store = Store(gallery.path)
    for step in range(1, 25):
        some = random.choice(store.columns().ids, 1 + step % 3, replace=False).tolist()
        match step % 5:
            case 0:
                put(gallery.path, VECTORS[:4], 100 * step)
            case 1:
                gallery.remove(some)
            case 2:
                gallery.relabel(some, camera="ab"[step % 2])
            case 3:
                gallery.relabel(some, start="2026-05-04T09:00Z")
            case 4:
                put(gallery.path, VECTORS[:1], int(some[0]), cameras="a")
        assert remembered(store) == counted(store)


def test_a_change_that_was_rolled_back_is_forgotten(toy, tmp_path):
    store = open_or_create(tmp_path / "store", toy)
    put(store, VECTORS[:10])
    put(store, VECTORS[:10], 10)
    remembered(store)
    with pytest.raises(KeyboardInterrupt), writing(store) as writer:
        writer.label(["1"], camera="a")
        assert remembered(store) == counted(store)
        raise KeyboardInterrupt
    Gallery(store.folder).relabel("3", camera="a")
    assert remembered(store) == counted(store)


def test_a_reader_sees_a_backup_that_takes_its_stores_place(toy, tmp_path):
    store = open_or_create(tmp_path / "store", toy)
    put(store, VECTORS[:10])
    shutil.copytree(store.folder, tmp_path / "backup")
    put(store, VECTORS[:10], 10)
    assert store.count() == 20
    (tmp_path / "backup" / "catalog.sqlite").replace(store.folder / "catalog.sqlite")
    assert (store.count(), remembered(store)) == (10, counted(store))


def test_a_statistic_outlasts_small_changes_but_not_the_erasure_of_an_item_in_its_sample(toy, tmp_path):
    gallery = Gallery(tmp_path / "store")
    store = open_or_create(gallery.path, toy)
    put(store, VECTORS[:-1])
    put(store, VECTORS[-1:], 1199)

    def count(sample):
        sample.add(np.array([5]))
        return store.count()

    def estimate():
        with store.reading():
            return store.memo.estimate("count", store.count(), count)

    assert estimate() == 1200
    put(store, VECTORS[:3], 2000)
    gallery.remove("6")
    assert estimate() == 1200
    gallery.remove("5")
    assert estimate() == 1201
    put(store, VECTORS[:13], 3000)
    assert estimate() == 1214
