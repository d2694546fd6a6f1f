import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tiny import TINY

import resight
from resight import ResightError
from resight.adaptation import linking, rounds, sources
from resight.adaptation.check import Check
from resight.adaptation.sources import read_footage
from resight.data.figures import draw_dataset
from resight.store.decisions import editing_log
from resight.training.run import Run

FAST = {"optimizer.rate": 5e-3, "network.frozen_stages": 0}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """60 people to adapt on, in a folder for each of two cameras, and 60 others to score."""
    root = tmp_path_factory.mktemp("site")
    draw_dataset(root / "figures", identities=120, cameras=2)
    for path in (root / "figures" / "bounding_box_train").iterdir():
        (folder := root / "cameras" / f"camera {path.name[6]}" / path.name[:4]).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(path, folder / path.name[10:])
    return root


@pytest.fixture(scope="module")
def start(figures, tmp_path_factory):
    overrides = TINY | {"network.mirror": False}
    return resight.train(figures, out=tmp_path_factory.mktemp("start"), overrides=overrides, steps=30).run


@pytest.fixture(autouse=True)
def strict_joining(monkeypatch):
    """The tiny model can hardly tell anyone apart, and would take most tracks for one person."""
    monkeypatch.setattr(linking, "TRACKS_JOIN_AT", 0.1)
    monkeypatch.setattr(linking, "CROPS_JOIN_AT", 0.01)


def test_adapting_improves_other_peoples_scores_and_resumes_exactly(site, start, tmp_path, monkeypatch):
    options = {"from_model": start, "overrides": FAST, "steps": 45}
    result = resight.adapt(site / "cameras", out=tmp_path / "whole", **options)
    before, after = (resight.evaluate(site / "figures", model=run).mAP for run in (start, result.run))
    assert after > before + 0.05
    assert result.check.verdict != "worse"
    assert resight.export(result.run, tmp_path / "m.safetensors", half=True).error < 0.02

    assert not resight.adapt(site / "cameras", out=tmp_path / "paused", stop_after=0, **options).finished
    monkeypatch.setattr(rounds, "compare_models", lambda *_: Check("worse", 0.8, 0.5, 30))
    for _ in range(2):
        with pytest.raises(ResightError, match=r"scored 0\.50, and the starting one 0\.80"):
            resight.adapt(site / "cameras", out=tmp_path / "paused", **options)
    assert not list((tmp_path / "paused").glob("model.*"))
    resumed = Run(tmp_path / "paused").restore()[0]["network"]
    torch.testing.assert_close(dict(resumed), load_file(result.run / "model.safetensors"), rtol=0, atol=1e-17)


def test_a_large_site_trusts_more_links_as_it_goes_and_keeps_its_recipe(site, start, tmp_path, monkeypatch):
    trusted, links = [], np.zeros((100, 2), int)
    monkeypatch.setattr(rounds, "SMALL_SITE_CROPS", 0)
    monkeypatch.setattr(rounds, "STEPS_PER_ROUND", 1)
    monkeypatch.setattr(rounds, "link_across_cameras", lambda *_: links)
    monkeypatch.setattr(rounds.ProxyLoss, "set_links", lambda _, pairs: trusted.append(len(pairs)))
    options = {"out": tmp_path, "from_model": start, "steps": 4, "stop_after": 0}
    # As if the built-in recipe had another value when the run began.
    resight.adapt(site / "cameras", overrides={"augment.erase": 0.3}, **options)
    for _ in range(2):
        resight.adapt(site / "cameras", **options)
    assert trusted == [35, 53, 72]


def test_a_store_is_adapted_on_and_its_owner_told_how_to_move_it(
    site, start, toy, tmp_path, cli, monkeypatch
):
    store = resight.Gallery(tmp_path / "my store")
    for folder in (site / "cameras").iterdir():
        store.add(sorted(folder.glob("*/000000_00.jpg")), camera=folder.name, model=toy)
    for pair in zip(store.items(camera="camera 1")[:10], store.items(camera="camera 2"), strict=False):
        with editing_log(store.path) as log:
            log.record([item.id for item in pair])
    footage = read_footage(store.path)
    # Some confirmed people are trained on as known links, and the others are left for calibration.
    assert len(footage.cameras) == 100 + 2 * len(footage.same_person)
    monkeypatch.setattr(rounds, "compare_models", lambda *_: Check("uncertain", 0.8, 0.8, 30))
    monkeypatch.setattr(rounds, "write_model_files", lambda *_: None)
    monkeypatch.setattr(rounds, "FEWEST_GROUPS", 50)
    (tmp_path / "run").mkdir()
    resight.adapt(store, out=tmp_path / "run", from_model=start, steps=2, stop_after=0)
    (tmp_path / "run" / "checkpoint.pt").unlink()
    (tmp_path / "run" / "check.json").write_text("of an earlier run")
    printed = cli("adapt", store.path, "--from", start, "--out", tmp_path / "run", "--steps", 1).out
    assert "do not show that the adapted model is better" in printed
    assert f"resight gallery reindex '{store.path}' --model" in printed
    assert json.loads((tmp_path / "run" / "check.json").read_text())["verdict"] == "uncertain"


def test_too_little_footage_or_one_camera_is_refused(site, gallery, tmp_path):
    with pytest.raises(ResightError, match="too little to adapt on: it has 40 tracks"):
        resight.adapt(gallery, out=tmp_path / "run")
    shutil.copytree(site / "cameras" / "camera 1", tmp_path / "one" / "door")
    with pytest.raises(ResightError, match="fewer than two known cameras"):
        resight.adapt(tmp_path / "one", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_table_gives_tracks_within_cameras_and_keeps_its_test_rows_out(gallery, tmp_path):
    rows = [
        "door,1,train",
        "DOOR,1,train",
        "yard,1,train",
        "yard,,train",
        "yard,,train",
        "yard,2,query",
    ]
    lines = [f"{path},{row}" for path, row in zip(sorted(gallery.iterdir()), rows, strict=False)]
    (tmp_path / "t.csv").write_text("\n".join(["path,camera,track,split", *lines]))
    footage = read_footage(tmp_path / "t.csv")
    assert (footage.tracks.tolist(), footage.cameras.tolist()) == ([0, 0, 1, 2, 3], ["door", *["yard"] * 3])


def test_folders_of_people_are_not_taken_for_cameras(gallery, tmp_path):
    for path in gallery.iterdir():
        (tmp_path / path.name[:4]).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.name[:4])
    assert set(read_footage(tmp_path).cameras) == {"1", "2", "3"}


def test_of_too_many_tracks_each_camera_keeps_its_last(site, monkeypatch):
    monkeypatch.setattr(sources, "MOST_TRACKS", 20)
    footage = read_footage(site / "cameras")
    assert np.unique(footage.cameras, return_counts=True)[1].tolist() == [10, 10]
    assert footage.picture(0).parent.name == "0051"
