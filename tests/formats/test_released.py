"""Files as release 0.3.0 wrote them, of drawn figures. They must open whole in every later one.

`version-1-site.zip` holds a store, its sources and a paused run. `door.mp4` and `kept.jpg` are in the store.
The second track of `door.mp4` was removed, and so were `removed.jpg`, `removed.mp4` and `black.mp4`, which
opens on 31 seconds of black. `items.json` is what that release listed.
"""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from footage import person
from recorder import both, boxes, record
from tiny import TINY

import resight
from resight.store import version1
from resight.video.identity import version1_hashes


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version-1.zip"), tmp_path)
    return tmp_path


@pytest.fixture
def site(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version-1-site.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return resight.Gallery(tmp_path / "store")


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def listing(store):
    return [
        {key: value for key, value in item.to_json().items() if key not in ("gone", "live")}
        for item in store.items()
    ]


def test_a_version_1_store_keeps_its_model_items_calibration_and_removals(released):
    store = resight.Gallery(released / "store")
    track, picture = resight.search(person(3), store)
    assert (track.item.camera, track.item.time.isoformat(), track.match) == (
        "door",
        "2026-05-04T09:00:00+00:00",
        True,
    )
    assert (Path(picture.path).name, picture.match) == ("a.png", False)
    assert store.add(released / "removed.png").kept_out == 1
    assert store.reindex() == 2


def test_version_1_embeddings_and_their_model(released):
    scores = resight.evaluate(released / "vectors.npz", model=released / "store" / "data-1" / "model")
    assert (scores.queries, scores.gallery, scores.protocol, scores.rank1) == (4, 12, "cross-camera", 1)


def test_migration_keeps_ids_and_labels_and_leaves_no_old_table(site):
    calibration = Path("store/data-1/calibration.json").read_bytes()
    assert listing(site) == json.loads(Path("items.json").read_text())
    assert (site.info()["format_version"], list(site.path.rglob("*.lance"))) == (2, [])
    assert Path("store/data-1/calibration.json").read_bytes() == calibration


def test_migrated_files_are_known_again_without_being_embedded(site, monkeypatch):
    ids = [item.id for item in site.items()]
    monkeypatch.setattr(resight.Model, "embed", lambda *_: pytest.fail("something was embedded again"))
    assert site.add("door.mp4", boxes="boxes.txt").updated == site.add("kept.jpg").updated == 1
    assert [(item.id, item.gone) for item in site.items()] == [(each, False) for each in ids]


def test_version_1_removals_still_hold(site, tmp_path):
    late = boxes(tmp_path / "late.txt", (5, 2, 41, 80))
    assert site.add("removed.jpg").kept_out == 1
    assert site.add("removed.mp4", boxes="boxes.txt").added == 0
    assert site.add("black.mp4", boxes="black.txt").kept_out == 2
    assert site.add("door.mp4", boxes=both(tmp_path / "other.txt", 18)).kept_out == 1
    assert site.info()["items"] == 2
    assert site.add(record(tmp_path / "new.mp4", (7, 8), 80), boxes=late).added == 1
    assert site.add("removed.mp4", boxes="boxes.txt", restore=True).added == 2


def test_a_removed_file_that_is_still_in_its_place_stays_out_under_another_decoder(site, tmp_path):
    ledger = json.loads((site.path / "ledger.json").read_text())
    ledger["removed"] = {key[::-1]: places for key, places in ledger["removed"].items()}
    sampled_bytes = version1_hashes(tmp_path / "removed.mp4").sampled_bytes
    # The store was written with its sources in another folder.
    written, here = (
        version1.finished_key(f"{at}/removed.mp4", sampled_bytes) for at in ("/tmp/site", tmp_path)
    )
    ledger["videos"][here] = ledger["videos"].pop(written)
    (site.path / "ledger.json").write_text(json.dumps(ledger))
    assert site.add("removed.mp4", boxes="boxes.txt").added == 0
    assert site.add("removed.mp4", boxes="boxes.txt", restore=True).added == 2


@pytest.mark.parametrize("how", ["read-only", "no room", "forbidden"])
def test_a_version_1_store_that_cannot_be_migrated_can_be_searched(site, tmp_path, monkeypatch, how):
    migrated = resight.search(person(1), shutil.copytree(site.path, tmp_path / "copy"))
    before = files(site.path)
    if how == "read-only":
        site.path.chmod(0o500)
    elif how == "no room":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    else:
        version1.forbid_migration(site.path)
    assert resight.search(person(1), site, report=tmp_path / "report.html") == migrated
    assert len(resight.search(person(1), site, camera="gate")) == 1
    assert (site.info()["format_version"], files(site.path)) == (1, before)
    site.path.chmod(0o700)


def test_a_migration_with_no_room_says_how_much_it_needs(site, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(resight.ResightError, match=r"Free \d+ MB more"):
        site.add("kept.jpg")


def test_a_version_1_paused_run_goes_on(site):
    pytest.importorskip("torch")
    run = resight.train(
        "figures", out="run", overrides=TINY | {"network.frozen_stages": 5}, steps=3, stop_after=0
    )
    assert run.steps == 2
