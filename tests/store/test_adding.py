import os
import shutil
from dataclasses import astuple

import pytest
from PIL import ExifTags, Image
from tiny import toy_model

import resight
from resight import Gallery, ResightError


@pytest.fixture
def crops(gallery, tmp_path):
    folder = tmp_path / "crops"
    folder.mkdir()
    for name, source in zip("abc", sorted(gallery.iterdir())[::5], strict=False):
        shutil.copy(source, folder / f"{name}.jpg")
    return folder


@pytest.fixture
def small(crops, toy, tmp_path):
    made = Gallery(tmp_path / "small")
    made.add(crops, model=toy)
    return made


def counts(tally):
    return astuple(tally)[:4]


def test_adding_again_embeds_nothing_by_any_name(small, crops, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(crops)
    os.utime(crops / "a.jpg", (0, 0))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(resight.Model, "_run", lambda *_: pytest.fail("a picture was embedded again"))
    assert counts(small.add(["crops", "link", crops / "b.jpg"])) == (0, 0, 3, 0)
    assert small.info()["items"] == 3


def test_a_changed_file_replaces_its_item_and_a_new_one_joins(small, crops, query):
    small.add(crops, camera="door")
    for name in ("a.jpg", "d.jpg"):
        shutil.copy(query, crops / name)
    assert counts(small.add(crops)) == (1, 1, 2, 0)
    hits = resight.search(query, small)
    assert [(hit.distance < 1e-6, hit.item.camera) for hit in hits[:3]] == [
        (True, "door"),
        (True, ""),
        (False, "door"),
    ]
    assert len(hits) == 4


def test_a_moved_folder_keeps_its_items(small, crops, tmp_path):
    ids = [item.id for item in small.items()]
    assert counts(small.add(crops.rename(tmp_path / "moved"))) == (0, 3, 0, 0)
    assert [item.id for item in small.items(source=tmp_path / "moved")] == ids


def test_labels_come_from_options_names_and_exif_with_a_zone(query, toy, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:05:04 09:30:00"
    Image.open(query).save(tmp_path / "local.jpg", exif=exif)
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.OffsetTimeOriginal] = "+02:00"
    Image.open(query).save(tmp_path / "zoned_c12.jpg", exif=exif)
    store = Gallery(tmp_path / "store")
    store.add(tmp_path, model=toy)
    assert [(item.camera, item.when) for item in store.items()] == [
        ("", ""),
        ("12", "2026-05-04 07:30:00 UTC"),
    ]
    assert counts(store.add(tmp_path / "local.jpg", camera="gate", start="2026-01-01T00:00-05:00")) == (
        0,
        1,
        0,
        0,
    )
    assert [item.when for item in store.items(camera="gate")] == ["2026-01-01 05:00:00 UTC"]


def test_a_bad_file_is_skipped_and_listed(small, crops, query):
    (crops / "cut.jpg").write_bytes(query.read_bytes()[:900])
    (crops / "cut.mp4").write_bytes(b"not a video")
    assert [message.split()[0] for message in small.add(crops).skipped] == [
        f"{crops}/cut.jpg",
        f"{crops}/cut.mp4",
    ]
    with pytest.raises(ResightError, match="None of the files can be read"):
        small.add(crops / "cut.jpg")


def test_a_folder_of_other_files_does_not_become_a_store(crops, gallery):
    with pytest.raises(ResightError, match="is not a store"):
        Gallery(crops).add(gallery)
    assert sorted(path.name for path in crops.iterdir()) == ["a.jpg", "b.jpg", "c.jpg"]


def test_a_store_outlives_its_model_file_and_refuses_another(crops, query, tmp_path):
    model, other = toy_model(tmp_path, 4), toy_model(tmp_path, 2)
    store = Gallery(tmp_path / "store")
    store.add(crops, model=model)
    model.unlink()
    assert store.add(query).added == 1
    assert store.path.stat().st_mode & 0o077 == 0
    for attempt in (lambda: store.add(crops, model=other), lambda: resight.search(query, store, model=other)):
        with pytest.raises(ResightError, match="filled by another model"):
            attempt()


def test_a_reindexed_store_equals_a_new_one_without_its_sources(small, crops, query, tmp_path):
    other, fresh = toy_model(tmp_path, 4), Gallery(tmp_path / "fresh")
    fresh.add(crops, model=other)
    shutil.rmtree(crops)
    assert small.reindex(other) == 3
    moved, new = ([(hit.path, hit.distance) for hit in resight.search(query, s)] for s in (small, fresh))
    assert moved == new
    assert [path.name for path in small.path.glob("data-*")] == ["data-2"]


def test_a_newer_format_is_refused_by_name(small):
    (small.path / "resight-store.json").write_text('{"format_version": 2}')
    with pytest.raises(ResightError, match="store format version 2"):
        small.info()
