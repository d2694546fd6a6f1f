import re
import zipfile
from datetime import UTC, datetime

import pytest
from filmed import ODD_NAME, clip_frames, drawn_box, filmed_store, ids_of, table_rows
from footage import film
from hypothesis import given
from hypothesis import strategies as st

import resight
from resight.cases import case as case_module
from resight.cases.moments import clip_period
from resight.store.items import Item


@pytest.fixture
def site(toy, tmp_path):
    return filmed_store(tmp_path, toy)


def test_a_case_holds_all_that_is_confirmed_and_refers_only_to_itself(site, cli, tmp_path):
    ids, out = ids_of(site, 2), tmp_path / "out" / "case"
    resight.People(site.path).same(ids[::-1])
    answer = cli(
        "case", site.path, ids[1], "-o", out, "--title", "<b>Two</b>", "--timezone", "Asia/Tokyo", "--json"
    )
    assert [sighting["item"] for sighting in answer.json["sightings"]] == ids
    rows = table_rows((out / "sightings.csv").read_bytes())
    assert [row["camera"] for row in rows] == ["door", f"'{ODD_NAME}", "yard"]
    assert (rows[0]["time"], rows[0]["offset"]) == ("2026-05-04T16:30:00.300000+09:00", "0:00.3")
    frames = clip_frames((out / rows[0]["clip"]).read_bytes())
    assert drawn_box(frames[0][1]) is None
    assert drawn_box(frames[3][1]) == pytest.approx([98, 14, 166, 146], abs=2)
    summary = (out / "index.html").read_text("utf-8")
    assert "&lt;b&gt;Two&lt;/b&gt;" in summary and ODD_NAME not in summary
    assert "16:30:00–16:30:01" in summary
    linked = set(re.findall(r'(?:src|href)="(?!data:|#)([^"]*)"', summary))
    files = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    assert linked | {"index.html"} == files


def test_suggested_sightings_are_marked_and_a_zip_holds_the_same_files(site, tmp_path):
    first, *others = ids_of(site, 1)
    result = resight.export_case(site, first, tmp_path / "case.ZIP", suggested=True)
    assert [(each.item.id, each.confirmed) for each in result.sightings] == [
        (first, True),
        *((other, False) for other in others),
    ]
    with zipfile.ZipFile(result.path) as archive:
        assert [row["confirmed"] for row in table_rows(archive.read("sightings.csv"))] == [
            "True",
            "False",
            "False",
        ]
        assert "clips/03-yard-unconfirmed.mp4" in archive.namelist()
        assert b"1 confirmed sighting and 2 unconfirmed" in archive.read("index.html")


def test_an_overwritten_recording_gives_crops_and_a_note_instead_of_a_clip(site, cli, tmp_path):
    film(tmp_path / "0.mp4", {7: (1, 15)})
    outcome = cli("case", site.path, *ids_of(site, 1), "--out", tmp_path / "case")
    assert "overwritten" in outcome.err and "Clips: 2" in outcome.out
    row = table_rows((tmp_path / "case" / "sightings.csv").read_bytes())[0]
    assert (row["clip"], "overwritten" in row["note"]) == ("", True)
    assert (tmp_path / "case" / row["crop"]).exists()


def test_a_case_of_one_item_points_to_the_suggested_ones(site, cli, tmp_path):
    assert "--suggested" in cli("case", site.path, ids_of(site, 1)[0], "-o", tmp_path / "case").err


def test_a_clip_that_is_cut_short_says_so(site, tmp_path, monkeypatch):
    monkeypatch.setattr(case_module, "CLIP_SECONDS", 0.45)
    (sighting,) = resight.export_case(site, ids_of(site, 1)[0], tmp_path / "case").sightings
    assert "The clip shows only" in sighting.note
    assert len(clip_frames((tmp_path / "case" / sighting.clip).read_bytes())) <= 5


def test_mistakes_write_nothing(site, cli, tmp_path):
    one, two = ids_of(site, 1)[0], ids_of(site, 2)[0]
    resight.People(site.path).different([one], [two])
    (tmp_path / "old.zip").write_text("earlier")
    before = sorted(tmp_path.iterdir())
    for arguments, cause in [
        ([one, "-o", tmp_path / "old.zip"], "already exists"),
        ([one, "-o", tmp_path], "already exists"),
        ([one, "nobody", "-o", tmp_path / "new"], "has no item 'nobody'"),
        ([one, two, "-o", tmp_path / "new"], "different people"),
        ([one, "-o", tmp_path / "new", "--timezone", "Mars"], "Mars"),
    ]:
        outcome = cli("case", site.path, *arguments)
        assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "old.zip").read_text() == "earlier"


@pytest.mark.parametrize("name", ["case", "case.zip"])
def test_a_failed_export_leaves_no_partial_case(site, tmp_path, monkeypatch, name):
    def fail(*_):
        raise OSError("No space left")

    monkeypatch.setattr(case_module, "to_csv", fail)
    with pytest.raises(OSError, match="No space"):
        resight.export_case(site, ids_of(site, 1)[0], tmp_path / "out" / name)
    assert not list((tmp_path / "out").iterdir())


@given(st.lists(st.floats(0, 1e5), min_size=3, max_size=3).map(sorted))
def test_a_clip_is_bounded_and_holds_the_best_crop_and_all_of_a_short_track(seconds):
    first, best, last = seconds
    item = Item("id", "a.mp4", "", None, datetime.now(UTC), [0, 0, 1, 1], 1, first, best, last)
    start, end = clip_period(item, 20)
    assert 0 <= start <= best <= end <= start + 20
    if last - first <= 18:
        assert start <= first and last <= end
