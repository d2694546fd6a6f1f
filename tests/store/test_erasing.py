import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

import resight
from resight import Gallery, ResightError
from resight.store import erasure, packs
from resight.store.items import Entry, Item
from resight.store.recordings import Recording
from resight.store.store import Store
from resight.store.writer import open_or_create, writing


def traces(store, entry):
    """Which of an item's bytes are somewhere in the store's folder."""
    disk = b"".join(path.read_bytes() for path in store.path.rglob("*") if path.is_file())
    marks = {"crop": entry.crops[0][200:232], "vector": entry.vectors.tobytes()[:32], "name": b"secret"}
    return {name for name, mark in marks.items() if mark in disk}


def contents(entries):
    return [(entry.item, entry.vectors.tolist(), entry.crops) for entry in entries]


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret.png"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(128, 64, 3), dtype=np.uint8)).save(path)
    return path


@pytest.mark.parametrize("later_items", [False, True])
def test_removed_bytes_leave_the_disk(store, secret, figures, later_items):
    store.add(secret)
    store.add(secret, camera="door")
    if later_items:
        store.add(figures / "query")
    others = [entry for batch in Store(store.path).entries() for entry in batch]
    entry = others.pop(40)
    assert traces(store, entry) == {"crop", "vector", "name"}
    assert store.remove(entry.item.id) == 1
    assert traces(store, entry) == set()
    assert contents(entry for batch in Store(store.path).entries() for entry in batch) == contents(others)


def test_a_file_that_moved_leaves_neither_name_behind(store, secret):
    store.add(secret)
    store.add(moved := secret.rename(secret.with_name("secret too.png")))
    entry = Store(store.path).entry(store.items(source=moved)[0].id)
    store.remove(entry.item.id)
    assert traces(store, entry) == set()


def test_nothing_is_left_of_any_item_after_much_coming_and_going(toy, tmp_path, monkeypatch):
    """SQLite can leave stale copies of rows that it has moved, so the paths' table must never make it."""
    monkeypatch.setattr(packs, "PACK_BYTES", 4000)
    monkeypatch.setattr(erasure, "SPARE_PATHS", 0)
    random, store = np.random.default_rng(0), open_or_create(tmp_path / "store", toy)
    kept, gone = {}, []
    for round_ in range(8):
        with writing(store) as writer:
            for _ in range(300):
                mark, vector = random.bytes(8).hex(), random.normal(size=(1, 24)).astype(np.float32)
                file = f"/{mark}" + "x" * random.integers(300)
                recording = writer.recordings.save(Recording("picture", file))
                item = Item(mark[::-1], file, "", None, datetime.now(UTC), [0, 0, 1, 1], recording=recording)
                kept[item.id] = Entry(item, vector, [mark.encode() * random.integers(1, 9)])
            writer.put(list(kept.values())[-300:])
        doomed = random.permutation(list(kept))[: len(kept) * (1 + round_ % 3) // 4].tolist()
        Gallery(store.folder).remove(doomed)
        gone += map(kept.pop, doomed)
        disk = b"".join(path.read_bytes() for path in store.folder.rglob("*") if path.is_file())
        assert not [e for e in gone[-len(doomed) :] if e.crops[0][:16] in disk or e.vectors.tobytes() in disk]
    assert contents(entry for batch in store.entries() for entry in batch) == contents(kept.values())
    in_packs = sum(path.stat().st_size for path in store.data.glob("*.pack"))
    assert in_packs <= 2 * sum(len(entry.crops[0]) + 4 for entry in kept.values())


def test_removing_a_folder_removes_what_its_links_led_to(store, secret, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "a.png").symlink_to(secret)
    store.add(tmp_path / "links")
    assert store.remove(source=tmp_path / "links") == 1


def test_an_interrupted_removal_is_finished_by_the_same_command(store, secret, monkeypatch):
    store.add(secret)
    entry = Store(store.path).entry(store.items(source=secret)[0].id)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(packs.Packs, "erase", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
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
