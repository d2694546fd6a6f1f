import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from outfits import ids_by_person, outfit, wardrobe
from PIL import Image
from tiny import toy_model

import resight
from resight import Gallery, ResightError
from resight.search.store import StoreSearch
from resight.store.items import Entry, embed_entries, encode_crop
from resight.store.writer import writing
from resight.workflows.people import People


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return wardrobe(tmp_path_factory.mktemp("labelled"), range(50))


@pytest.fixture
def people(toy, tmp_path):
    store = Gallery(tmp_path / "store")
    store.add(wardrobe(tmp_path / "seen", range(100, 110)), model=toy)
    return store


def test_a_present_person_matches_and_another_is_absent(people, labelled, tmp_path, cli):
    outfit(999, 3).save(tmp_path / "absent.png")
    assert resight.search(tmp_path / "absent.png", people).outcome is None
    result = cli("calibrate", people.path, labelled, "--json").json
    assert [result[key] for key in ("fitted_identities", "checked_identities", "checked_searches")] == [
        25,
        25,
        100,
    ]
    assert (result["miss_rate"], result["measured_false_match_rate"], result["absent_rate"]) == (0, 0, 1)
    assert [hit.match for hit in resight.search(outfit(103, 3), people, top=6)] == [True] * 4 + [False] * 2
    assert resight.search(outfit(103, 3), people, top=1).verdict.startswith("4 matches among 40 items. Ask")
    (search,) = cli("search", tmp_path / "absent.png", people.path, "--json").json["searches"]
    assert (search["outcome"], search["found"], search["matches"]) == ("absent", False, 0)
    people.add(labelled)
    assert resight.search(tmp_path / "absent.png", people).threshold < result["threshold"]
    people.reindex(toy_model(tmp_path, 4))
    assert resight.search(tmp_path / "absent.png", people).found is None


def test_few_labelled_people_leave_a_search_uncertain(people, tmp_path, cli):
    assert (
        "no search can end in absent"
        in cli("calibrate", people.path, wardrobe(tmp_path / "few", range(10))).out
    )
    hits = resight.search(outfit(999, 3), people)
    assert (hits.outcome, hits.found, hits.verdict.startswith("Uncertain")) == ("uncertain", False, True)


def test_a_calibration_of_the_last_release_matches_and_never_says_absent(people):
    old = {"false_match_rate": 0.01, "scale": 0.2, "shape": 5.0, "strangers": 100}
    (StoreSearch(people.path).data / "calibration.json").write_text(json.dumps(old))
    present, absent = (resight.search(outfit(person, 3), people) for person in (103, 999))
    assert (present.outcome, present.matches, absent.outcome) == ("match", 4, "uncertain")
    assert present.threshold == pytest.approx(0.2 * (-np.log(0.99)) ** 0.2)


def test_a_further_picture_or_a_confirmed_item_never_loses_a_match(people, labelled):
    resight.calibrate(people, labelled)
    blends = (Image.blend(outfit(103, 3), outfit(999, 3), share) for share in np.linspace(1, 0, 200))
    store = StoreSearch(people.path)
    faint = next(vector[None] for vector in store.model.embed(blends) if store.search("", vector[None]).found)
    alone = store.search("", faint)
    matched = {hit.item.id for hit in alone if hit.match}
    joined = store.search("", np.vstack([faint, store.model.embed([outfit(998, 1)] * 3)]), top=40)
    assert matched <= {hit.item.id for hit in joined if hit.match}
    confirmed = store.search("", faint, like=[store.entry(item) for item in ids_by_person(people)[103]])
    assert (confirmed.outcome, confirmed.matches, len(confirmed.confirmed)) == ("match", 4, 4)


def test_an_item_is_not_its_own_match_and_rejected_items_are_none(people, labelled):
    resight.calibrate(people, labelled)
    store, (first, *others) = StoreSearch(people.path), ids_by_person(people)[103]
    entry = store.entry(first)
    assert store.search("", entry.vectors[:0], like=[entry]).matches == 3
    assert store.search("", entry.vectors[:0], like=[entry], unlike=others).outcome == "absent"


def test_a_search_of_nothing_does_not_say_absent(people, labelled):
    resight.calibrate(people, labelled)
    people.remove([item.id for item in people.items()])
    hits = resight.search(outfit(103, 3), people)
    assert (hits.outcome, hits.verdict) == ("uncertain", "Uncertain: nothing was searched.")


def test_a_track_matches_by_its_nearest_crop(people, labelled):
    resight.calibrate(people, labelled)
    crops = [encode_crop(outfit(person, 1)) for person in range(201, 207)]
    track = Entry(replace(people.items()[0], id="t", track=1), None, crops)
    with writing(people.path) as writer:
        writer.put(embed_entries(writer.store.model, [track]))
    hits = resight.search(outfit(201, 2), people, top=41)
    assert [(hit.item.id, hit.distance > hits.threshold) for hit in hits if hit.match] == [("t", True)]


def test_confirmed_people_calibrate_as_their_export_does(people, labelled, tmp_path, cli):
    people.add(labelled)
    assert "has no confirmed people" in cli("calibrate", people.path).err
    for person, ids in ids_by_person(people).items():
        if person < 30:
            People(people).same(ids)
    People(people).export(tmp_path / "out")
    exported, direct = resight.calibrate(people, tmp_path / "out"), resight.calibrate(people)
    assert direct.threshold == pytest.approx(exported.threshold, rel=1e-3)
    assert resight.search(outfit(103, 3), people).matches == 4


def test_crops_of_one_track_are_not_each_others_matches(people, tmp_path):
    tracks = wardrobe(tmp_path / "tracks", range(10), "t{person:016x}_{shot}.png", cameras=[1])
    with pytest.raises(ResightError, match="no query has a match"):
        resight.calibrate(people, tracks)


@pytest.mark.parametrize("option", ["--false-match-rate", "--miss-rate"])
def test_a_rate_in_per_cent_is_refused(people, labelled, cli, option):
    assert f"{option} is 5.0" in cli("calibrate", people.path, labelled, option, 5).err


def test_people_that_the_model_was_trained_on_are_left_out(figures, query, mgac_run, tmp_path):
    store = Gallery(tmp_path / "store")
    store.add(query, model=mgac_run)
    result = resight.calibrate(store, figures)
    assert result.fitted_identities + result.checked_identities == 8
    trained_on = shutil.copytree(figures / "bounding_box_train", tmp_path / "moved")
    with pytest.raises(ResightError, match="has 0 people that the model was not trained on"):
        resight.calibrate(store, trained_on)
