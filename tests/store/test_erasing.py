import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

import resight
from resight import ResightError
from resight.store import maintenance
from resight.store.store import Store


def traces(store, entry):
    """Which of an item's bytes are somewhere in the store's folder."""
    disk = b"".join(path.read_bytes() for path in store.path.rglob("*") if path.is_file())
    marks = {"crop": entry.crops[0][200:232], "vector": entry.vectors.tobytes()[:32], "name": b"secret"}
    return {name for name, mark in marks.items() if mark in disk}


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret.png"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(128, 64, 3), dtype=np.uint8)).save(path)
    return path


@pytest.mark.parametrize("merged", [False, True])
def test_removed_bytes_leave_the_disk(store, secret, merged):
    store.add(secret)
    store.add(secret, camera="door")
    if merged:
        maintenance.compact(Store(store.path).table)
    entry = Store(store.path).entry(store.items(source=secret)[0].id)
    assert traces(store, entry) == {"crop", "vector", "name"}
    assert store.remove(entry.item.id) == 1
    assert traces(store, entry) == set()
    assert store.info()["items"] == 40


def test_a_replaced_picture_leaves_the_disk_too(store, secret, query):
    store.add(secret)
    entry = Store(store.path).entry(store.items(source=secret)[0].id)
    store.add(shutil.copy(query, secret))
    assert traces(store, entry) == {"name"}


def test_removing_a_folder_removes_what_its_links_led_to(store, secret, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "a.png").symlink_to(secret)
    store.add(tmp_path / "links")
    assert store.remove(source=tmp_path / "links") == 1


def test_an_interrupted_removal_is_finished_by_the_same_command(store, secret, monkeypatch):
    store.add(secret)
    entry = Store(store.path).entry(store.items(source=secret)[0].id)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(maintenance, "compact", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        store.remove(entry.item.id)
    assert traces(store, entry)
    assert store.remove(entry.item.id) == 1
    assert not traces(store, entry)


def test_a_removed_picture_stays_out_under_any_name_until_restored(store, gallery, tmp_path):
    gone = store.items()[0]
    store.remove(gone.id)
    copy = shutil.copy(gone.source, tmp_path / "renamed.jpg")
    assert store.add([gallery, copy]).kept_out == 2
    assert store.info()["items"] == 39
    assert store.add(gallery, restore=True).added == 1


def test_removal_by_source_spares_a_folder_with_a_longer_name(store, query, tmp_path):
    for name in ("o'brien%", "o'brien%2", "o'brien%.d"):
        (tmp_path / name).mkdir()
        store.add(shutil.copy(query, tmp_path / name))
    assert store.remove(source=tmp_path / "o'brien%") == 1
    assert store.remove(source=tmp_path) == 2


def test_age_counts_from_an_items_time_or_else_from_its_entry(store, query):
    store.add(query, start=datetime.now(UTC) - timedelta(days=31))
    assert [store.remove(older_than=age) for age in ("5w", "30d", "1h", "0h")] == [0, 1, 0, 40]
    assert not resight.search(query, store)
    assert store.add(query).kept_out == 1


@pytest.mark.parametrize(
    "options", [{}, {"items": ["nobody"]}, {"source": ""}, {"source": "/nowhere"}, {"older_than": "30"}]
)
def test_a_removal_that_names_nothing_is_refused(store, options):
    with pytest.raises(ResightError):
        store.remove(**options)
    assert store.info()["items"] == 40
