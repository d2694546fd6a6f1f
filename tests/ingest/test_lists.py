import shutil

import pytest
from PIL import Image

from resight import Gallery, ResightError
from resight.store.store import Store
from resight.store.writer import open_or_create


@pytest.fixture
def listed(gallery, toy, tmp_path):
    """Adds a list of these rows to a store, beside the pictures 0.jpg to 11.jpg."""
    for number, source in enumerate(sorted(gallery.iterdir())[:12]):
        shutil.copy(source, tmp_path / f"{number}.jpg")
    open_or_create(tmp_path / "store", toy)

    def add(*rows, **options):
        (tmp_path / "list.csv").write_text("\n".join(["path,camera,track,time", *rows]))
        return add.store.add(tmp_path / "list.csv", **options)

    add.store = Gallery(tmp_path / "store")
    return add


def track(*numbers, camera="door", name=7):
    return [f"{n}.jpg,{camera},{name},2026-05-04T09:00:{n:02}+02:00" for n in numbers]


def test_the_rows_of_a_track_are_one_item(listed, tmp_path):
    Image.open(tmp_path / "1.jpg").resize((96, 192)).save(tmp_path / "1.jpg")
    assert listed(*track(2, 0, 1), *track(3, 4, camera="yard"), "5.jpg,,,", "6.jpg,gate,,").added == 4
    door, yard, bare, gate = listed.store.items()
    assert (door.source, door.camera, door.track) == (str(tmp_path / "1.jpg"), "door", 7)
    assert (f"{door.time:%T}", f"{door.end:%T}", door.best) == ("07:00:00", "07:00:02", 1)
    assert [len(Store(listed.store.path).crops(item.id)) for item in (door, yard, bare)] == [3, 2, 1]
    assert (bare.track, bare.time, gate.camera) == (None, None, "gate")


def test_a_track_that_gains_rows_stays_the_same_item(listed):
    listed(*track(1, 2))
    (before,) = listed.store.items()
    assert listed(*track(1, 2)).unchanged == 1
    assert listed(*track(*range(12))).updated == 1
    assert listed(*track(3)).unchanged == 1
    (item,) = listed.store.items()
    assert (item.id, f"{item.time:%T}", f"{item.end:%T}") == (before.id, "07:00:00", "07:00:11")
    assert len(Store(listed.store.path).crops(item.id)) == 6


def test_a_track_that_gains_rows_keeps_a_time_that_was_given_otherwise(listed):
    listed("0.jpg,door,1,", *track(5, 6), start="2020-01-01T00:00Z")
    listed.store.relabel(listed.store.items()[1].id, start="2021-01-01T00:00Z")
    assert listed("0.jpg,door,1,", "1.jpg,door,1,", *track(5, 6, 7), start="2027-01-01T00:00Z").updated == 2
    assert [item.time.year for item in listed.store.items()] == [2020, 2021]


def test_a_list_that_rolls_on_loses_nothing_and_one_that_splits_a_track_moves_its_crops(listed):
    def crops():
        return [len(Store(listed.store.path).crops(item.id)) for item in listed.store.items()]

    listed(*track(0, 1, 2))
    listed(*track(2, 3))
    (item,) = listed.store.items()
    assert (item.time.second, item.end.second, crops()) == (0, 3, [4])
    listed(*track(0, 1), *track(2, 3, name=8))
    assert crops() == [2, 2]
    for rows in ("567", "78"):
        listed(*(f"{row}.jpg,yard,1," for row in rows))
    assert crops() == [2, 2, 4]


def test_a_bad_or_missing_crop_is_listed_and_its_track_is_added(listed, tmp_path):
    (tmp_path / "1.jpg").write_bytes(b"")
    (tmp_path / "2.jpg").unlink()
    result = listed(*track(0, 1, 2, 3))
    assert (result.added, len(result.skipped)) == (1, 2)


def test_a_removed_track_stays_out_with_all_its_pictures(listed, tmp_path):
    listed(*track(0, 1, 2), *track(5, name=8))
    assert listed.store.remove(source=tmp_path / "2.jpg") == 1
    assert listed(*track(1, 2, 3, name=9)).kept_out == 1
    assert listed.store.add(tmp_path / "0.jpg").kept_out == 1
    assert listed.store.info()["items"] == 1
    assert listed(*track(0, 1, 2), restore=True).added == 1


def test_a_removed_picture_does_not_return_as_part_of_a_track(listed, tmp_path):
    listed("0.jpg,,,")
    listed.store.remove(source=tmp_path / "0.jpg")
    assert listed(*track(0)).kept_out == 1
    assert listed(*track(0, 1, 2)).added == 1
    (item,) = listed.store.items()
    assert len(Store(listed.store.path).crops(item.id)) == 2


def test_a_list_labels_only_what_has_no_label(listed):
    listed("0.jpg,door,,", "1.jpg,,,")
    assert listed("0.jpg,yard,,", "1.jpg,yard,,2026-05-04 09:00", timezone="+02:00").updated == 1
    assert [(item.camera, item.time and item.time.hour) for item in listed.store.items()] == [
        ("door", None),
        ("yard", 7),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["0.jpg,door,,2026-05-04 09:00"], "line 2.*no time zone"),
        (["0.jpg,door,,", "0.jpg,yard,,"], "line 3.*listed above"),
        (["missing.jpg,,,"], "line 2.*does not exist"),
        ([], "list.csv"),
    ],
)
def test_a_faulty_list_is_refused_before_anything_is_added(listed, rows, cause):
    with pytest.raises(ResightError, match=cause):
        listed(*rows)
    assert listed.store.items() == []
