from pathlib import Path

import pytest
from footage import film, person
from PIL import ExifTags, Image

from resight.formats.times import parse_zone
from resight.ingest.discovery import Found, discover
from resight.ingest.labels import label_picture, label_videos

BERLIN = parse_zone("Europe/Berlin")
TAGGED = {"creation_time": "2026-05-04T07:30:00Z"}


def labels_of(*names, zone=None):
    """The labels of videos at these places in a folder. They do not exist, and so have no tags."""
    paths = list(map(Path, names))
    return list(label_videos(Found(paths, subfolders={p: p.parent.parts for p in paths}), zone).values())


def written(labels):
    return labels.start and labels.start.isoformat(), labels.start_from


@pytest.mark.parametrize(
    "date",
    [
        *(
            "2026-05-04",
            "20260504",
            "2026/05/04",
            "2026/05/04/09",
            "04.05.2026",
            "5-4-26",
            "2026-05",
            "260504",
        ),
        *("2026-05-04T09", "2026_05_04/0930", "May 2026", "4th May", "Monday", "export_20260504", "week 19"),
        *("2026-05-04_to_2026-05-05", "2026-05-04 09.30 AM", "date=2026-05-04/hour=09", "2026-05-04/AM"),
        *("2026Y05M04D09H", "2026年05月04日", "4 Mai 2026"),
    ],
)
def test_a_date_is_never_a_camera(date):
    found = labels_of(f"{date}/a.mp4", f"{date}/door/a.mp4", f"yard/{date}/a.mp4")
    assert [labels.camera for labels in found] == ["", "door", "yard"]


@pytest.mark.parametrize(
    ("name", "camera", "origin"),
    [
        ("door/ch1_0001.mp4", "door", "folder"),
        ("door/c2_0001.mp4", "2", "file name"),
        ("NVR_CH03_main.dav", "ch3", "file name"),
        ("door/recordings/main/a.mp4", "door", "folder"),
        ("main/a.mp4", "main", "folder"),
        ("cam1_04-05-2026/a.mp4", "cam1", "folder"),
        ("192.168.1.64/a.mp4", "192.168.1.64", "folder"),
        ("10.0.0.12/a.mp4", "10.0.0.12", "folder"),
        ("0002/a.mp4", "0002", "folder"),
        ("market/a.mp4", "market", "folder"),
        ("DCIM/100MEDIA/a.mp4", "", ""),
    ],
)
def test_where_a_camera_comes_from(name, camera, origin):
    assert [(labels.camera, labels.camera_from) for labels in labels_of(name)] == [(camera, origin)]


def test_cameras_of_one_name_at_two_sites_stay_apart():
    found = labels_of("north/door/a.mp4", "south/door/a.mp4", "south/yard/a.mp4")
    assert [labels.camera for labels in found] == ["north/door", "south/door", "yard"]


@pytest.mark.parametrize(
    "name",
    [
        "ch1_20260504093000_20260504094000.dav",
        "door-2026-05-04_09-30-00.mp4",
        "VID_20260504_093000.mp4",
        "Door 2026-05-04 at 09.30.00 AM.mov",
        "192.168.1.64_01_20260504093000000.mp4",
        "2026-05-04/093000.mp4",
        "2026/05/04/09/30.00.mp4",
        "2026-05-04/09/door/30.00.mp4",
        "door/2026-05-04/001/dav/09/09.30.00-09.31.00[M][0@0][0].dav",
    ],
)
def test_a_time_in_a_name_needs_a_zone(name):
    assert written(*labels_of(name, zone=BERLIN)) == ("2026-05-04T09:30:00+02:00", "file name")
    assert written(*labels_of(name)) == (None, "the time in the file name has no zone: give --timezone")


@pytest.mark.parametrize(
    "name",
    ["04-05-2026_09-30-00.mp4", "20261304093000.mp4", "2026-05-04/000001.mp4", "20260504_170000/1.mp4"],
)
def test_doubtful_names_give_no_time(name):
    assert written(*labels_of(name, zone=BERLIN)) == (None, "")


@pytest.mark.parametrize(
    ("ending", "offset"),
    [("T093000-0400", "-04"), ("_093000+0530", "+05"), ("_093000 UTC-5", "-05"), ("_093000-0400", "+02")],
)
def test_an_offset_in_a_name_goes_before_the_given_zone(ending, offset):
    (labels,) = labels_of(f"20260504{ending}.mp4", zone=BERLIN)
    assert labels.start.isoformat().startswith(f"2026-05-04T09:30:00{offset}")


def test_names_of_six_digits_are_times_unless_they_count_up():
    times = labels_of("2026-05-04/000000.mp4", "2026-05-04/000010.mp4", zone=BERLIN)
    assert [labels.start.second for labels in times] == [0, 10]
    counts = labels_of("2026-05-04/001200.mp4", "2026-05-04/001201.mp4", zone=BERLIN)
    assert [labels.start for labels in counts] == [None, None]


def test_numbered_parts_do_not_all_start_with_their_recording():
    parts = labels_of("door/20260504093000_1.mp4", "door/20260504093000_2.mp4", zone=BERLIN)
    assert [labels.start for labels in parts] == [None, None]
    assert "segments state the same start" in parts[0].start_from
    streams = labels_of("door/20260504093000_main.mp4", "door/20260504093000_sub.mp4", zone=BERLIN)
    assert [labels.start.hour for labels in streams] == [9, 9]


def test_a_name_may_state_its_own_zone_and_the_repeated_hour_is_not_guessed():
    stated, repeated = labels_of("20260504T073000Z.ts", "20261025_023000.ts", zone=BERLIN)
    assert written(stated) == ("2026-05-04T07:30:00+00:00", "file name")
    assert repeated.start is None
    assert "clocks change" in repeated.start_from


def test_a_tag_gives_the_start_unless_the_name_can_be_read(tmp_path):
    film(tmp_path / "20260504_090000.mkv", {1: (1, 2)}, tags=TAGGED)
    found = discover([tmp_path])
    assert written(*label_videos(found).values()) == ("2026-05-04T07:30:00+00:00", "creation_time")
    assert written(*label_videos(found, BERLIN).values()) == ("2026-05-04T09:00:00+02:00", "file name")


def test_a_clock_that_was_never_set_gives_no_time(tmp_path):
    film(tmp_path / "a.mp4", {1: (1, 2)}, tags={"creation_time": "2000-01-01T00:03:00Z"})
    assert written(*label_videos(discover([tmp_path])).values()) == (None, "")


def test_a_tag_that_was_copied_to_every_segment_is_not_their_start(tmp_path):
    for name in ("door/0.mp4", "door/1.mp4", "yard/0.mp4"):
        film(tmp_path / name, {1: (1, 2)}, tags=TAGGED)
    found = discover([tmp_path])
    assert [labels.start is None for labels in label_videos(found).values()] == [True, True, False]
    assert [labels.start for labels in label_videos(found, only=[tmp_path / "door/1.mp4"]).values()] == [None]


def test_only_folders_named_side_by_side_are_cameras_themselves(tmp_path):
    for name in ("door/a.mp4", "yard/a.mp4"):
        film(tmp_path / name, {1: (1, 2)})
    for folders, cameras in [(["door", "yard"], ["door", "yard"]), (["door"], [""])]:
        found = discover([tmp_path / folder for folder in folders])
        assert [labels.camera for labels in label_videos(found).values()] == cameras


@pytest.mark.parametrize(("offset", "zone"), [("+02:00", None), ("", BERLIN), ("   :  ", BERLIN)])
def test_a_pictures_time_comes_from_exif(tmp_path, offset, zone):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal], tags[ExifTags.Base.OffsetTimeOriginal] = (
        "2026:05:04 09:30:00",
        offset,
    )
    person(1).save(tmp_path / "a.jpg", exif=exif)
    assert written(label_picture(tmp_path / "a.jpg", zone)) == ("2026-05-04T09:30:00+02:00", "EXIF")
    assert (label_picture(tmp_path / "a.jpg").start is None) == bool(zone)
