import os
import shutil
import time
from dataclasses import astuple, replace
from datetime import UTC, datetime

import pytest
from PIL import ExifTags, Image
from tiny import toy_model

import resight
from resight import Gallery, ResightError
from resight.ingest import adding, plan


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


def retag(path, orientation=1):
    """Put EXIF tags into a JPEG file without encoding it again."""
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "somebody", orientation
    file, body = path.read_bytes(), exif.tobytes()
    path.write_bytes(
        file[:2] + b"\xff\xe1" + (len(body) + 2).to_bytes(2) + body + file[file.index(b"\xff\xe0") :]
    )


def counts(result):
    return astuple(result)[:4]


def test_adding_again_embeds_nothing_by_any_name(small, crops, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(crops)
    os.utime(crops / "a.jpg", (0, 0))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(resight.Model, "_run", lambda *_: pytest.fail("a picture was embedded again"))
    assert counts(small.add(["crops", "link", crops / "b.jpg"])) == (0, 0, 3, 0)
    assert small.info()["items"] == 3


def test_an_overwritten_picture_is_a_new_item_and_the_old_one_stays(small, crops, query):
    small.add(crops, camera="door", start="2026-05-04T09:00Z")
    shutil.copy(query, crops / "a.jpg")
    assert counts(small.add(crops)) == (1, 0, 2, 0)
    assert [(item.camera, item.time is None, item.gone) for item in small.items(source=crops / "a.jpg")] == [
        ("door", False, True),
        ("door", True, False),
    ]
    assert resight.search(query, small)[0].distance < 1e-6


@pytest.mark.parametrize("rotated", ["a.1.jpg", "z.jpg"])
def test_a_rotated_picture_keeps_its_item_and_labels(small, crops, query, rotated):
    small.add(crops / "a.jpg", camera="door", start="2026-05-04T09:00Z")
    before = small.items()[0]
    (crops / "a.jpg").rename(crops / rotated)
    shutil.copy(query, crops / "a.jpg")
    assert counts(small.add(crops)) == (1, 1, 2, 0)
    assert small.items(source=crops / rotated) == [replace(before, file=str(crops / rotated))]


def test_a_retagged_picture_is_the_same_item_and_a_turned_one_gets_a_new_crop(small, crops):
    before = small.items()[0]
    retag(crops / "a.jpg")
    assert counts(small.add(crops)) == (0, 0, 3, 0)
    retag(crops / "a.jpg", orientation=6)
    assert counts(small.add(crops, pictures="crops")) == (0, 1, 2, 0)
    assert small.items()[0] == replace(before, box=[0, 0, 128, 64])


def test_a_removed_picture_stays_out_with_other_tags(small, crops):
    small.remove(source=crops / "a.jpg")
    retag(crops / "a.jpg", orientation=3)
    assert counts(small.add(crops)) == (0, 0, 2, 1)


def test_a_folders_options_label_only_what_has_no_label(small, crops, query):
    assert counts(small.add(crops, start="2020-01-01T00:00Z")) == (0, 3, 0, 0)
    shutil.copy(query, crops / "d.jpg")
    assert counts(small.add(crops, start=datetime.now(UTC))) == (1, 0, 3, 0)
    assert small.remove(older_than="30d") == 3


def test_relabel_changes_the_chosen_items_only(small, crops, cli):
    first = small.items()[0].id
    assert small.relabel(source=crops, camera="door", start="2026-05-04 09:00", timezone="+02:00") == 3
    assert cli("gallery", "relabel", small.path, first, "--camera", "", "--json").json == {"relabelled": 1}
    assert [(item.camera, item.time.hour) for item in small.items()] == [("", 7), ("door", 7), ("door", 7)]
    for options in ({"camera": "yard"}, {"items": first}, {"items": "nobody", "camera": "yard"}):
        with pytest.raises(ResightError):
            small.relabel(**options)


def test_names_that_are_not_utf_8(crops, query, toy, tmp_path, cli):
    odd = os.fsdecode(b"caf\xe9")
    store = Gallery(tmp_path / odd)
    store.add(shutil.copy(query, tmp_path / f"{odd}.jpg"), model=toy)
    assert counts(store.add(shutil.copy(query, tmp_path / "copy.jpg"))) == (1, 0, 0, 0)
    assert counts(store.add(tmp_path / f"{odd}.jpg")) == (0, 0, 1, 0)
    assert [item["gone"] for item in cli("gallery", "list", store.path, "--json").json["items"]] == [
        False
    ] * 2
    assert len(resight.search(query, store)) == store.reindex(toy) == 2
    assert store.remove(source=tmp_path / f"{odd}.jpg") == 1


def test_the_work_for_identical_pictures_is_in_proportion(query, toy, tmp_path, monkeypatch):
    store, looks, look = Gallery(tmp_path / "store"), [], plan.is_in_place
    monkeypatch.setattr(plan, "is_in_place", lambda *arguments: looks.append(1) or look(*arguments))
    monkeypatch.setattr(adding, "PLANNED_AT_ONCE", 8)
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        for number in range(40):
            shutil.copy(query, folder / f"{number}.jpg")
        assert store.add(folder, model=toy).added == 40
    assert len(looks) == 40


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
    assert [(item.camera, item.time) for item in store.items()] == [
        ("", None),
        ("12", datetime(2026, 5, 4, 7, 30, tzinfo=UTC)),
    ]
    result = store.add(tmp_path / "zoned_c12.jpg", camera="gate", start="2026-01-01T00:00-05:00")
    assert counts(result) == (0, 1, 0, 0)
    assert [item.to_json()["time"] for item in store.items(camera="gate")] == ["2026-01-01T05:00:00+00:00"]


@pytest.mark.parametrize(
    ("zone", "shown"), [("UTC0", "2026-05-04 09:30:00+02:00"), ("EST5", "2026-05-04 02:30:00-05:00")]
)
def test_times_are_shown_in_the_users_zone_or_on_a_server_as_entered(small, crops, monkeypatch, zone, shown):
    small.add(crops, start="2026-05-04T09:30+02:00")
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            assert small.items()[0].when == shown
    finally:
        time.tzset()


def test_a_bad_file_is_skipped_and_listed(small, crops, query):
    (crops / "cut.jpg").write_bytes(query.read_bytes()[:900])
    (crops / "cut.mp4").write_bytes(b"not a video")
    assert sorted(message.split()[0] for message in small.add(crops).skipped) == [
        f"{crops}/cut.jpg",
        f"{crops}/cut.mp4",
    ]
    with pytest.raises(ResightError, match="None of the files can be read"):
        small.add(crops / "cut.jpg")


def test_a_folder_of_other_files_does_not_become_a_store(crops, gallery):
    with pytest.raises(ResightError, match="is not a store"):
        Gallery(crops).add(gallery)
    assert sorted(path.name for path in crops.iterdir()) == ["a.jpg", "b.jpg", "c.jpg"]


def test_a_folder_that_is_only_named_like_a_stores_own_is_never_deleted(small, crops, gallery, tmp_path):
    mine = shutil.copytree(crops, tmp_path / "footage" / "data-2024")
    with pytest.raises(ResightError, match="is not a store"):
        Gallery(mine.parent).add(gallery)
    mine = mine.rename(small.path / mine.name)
    small.remove(source=crops)
    assert len(list(mine.iterdir())) == 3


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
    (small.path / "resight-store.json").write_text('{"format_version": 3}')
    with pytest.raises(ResightError, match="store format version 3"):
        small.info()
