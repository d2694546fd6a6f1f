"""The cost of a change follows the size of the change, not of the store."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

from resight import Gallery
from resight.store import packs
from resight.store.store import Store

COUNTERS = Path("/proc/self/io")
needs_counters = pytest.mark.skipif(not COUNTERS.exists(), reason="the system does not count written bytes")
PICTURES = 1500


def written():
    return int(dict(line.split(": ") for line in COUNTERS.read_text().splitlines())["wchar"])


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def filled(toy, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("costs"), np.random.default_rng(0)
    (folder / "crops").mkdir()
    for number in range(PICTURES):
        pixels = random.integers(256, size=(64, 32, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / "crops" / f"{number}.jpg")
    Gallery(folder / "store").add(folder / "crops", model=toy)
    return folder


@pytest.fixture
def large(filled, tmp_path):
    return Gallery(shutil.copytree(filled / "store", tmp_path / "store"))


def test_a_jpeg_crop_takes_its_file_its_vector_and_under_a_kilobyte(filled):
    assert size(filled / "store") < size(filled / "crops") + PICTURES * (4 * 24 + 1000)


def test_a_jpeg_is_stored_without_its_metadata(store, query, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "somebody"
    Image.open(query).save(tmp_path / "a.jpg", exif=exif)
    store.add(tmp_path / "a.jpg")
    (crop,) = Store(store.path).crops(store.items(limit=1)[0].id)
    assert (b"somebody" in crop, crop[-500:]) == (False, (tmp_path / "a.jpg").read_bytes()[-500:])


@needs_counters
def test_adding_or_removing_one_item_writes_little(large, query):
    item = large.items()[700].id
    for change in (lambda: large.remove(item), lambda: large.add(query).added):
        before = written()
        assert change() == 1
        assert written() - before < 250_000 < size(large.path) / 10


@needs_counters
def test_adding_again_writes_nothing(large, filled):
    before = written()
    assert large.add(filled / "crops").unchanged == PICTURES
    assert written() - before < 100


def test_removal_copies_no_crops_when_the_disk_is_nearly_full(large, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.setattr(packs.Packs, "append", lambda *_: pytest.fail("crops were copied"))
    assert large.remove([item.id for item in large.items()[:1100]]) == 1100


def test_removing_everything_gives_the_room_back(large, filled):
    assert large.remove(source=filled) == PICTURES
    assert size(Store(large.path).data) < 2000
