import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from tiny import toy_model

import resight
from resight import Gallery, ResightError
from resight.store.items import Entry, embed_entries, encode_crop
from resight.store.writer import writing


def outfit(person, camera, shot=0):
    """Eight bands of colour, as the toy model sees a person."""
    bands = np.random.default_rng(person).integers(20, 235, (8, 1, 3))
    noise = np.random.default_rng([person, camera, shot]).integers(-8, 9, (8, 1, 3))
    return Image.fromarray((bands + noise).astype(np.uint8)).resize((16, 32), Image.Resampling.NEAREST)


def cast(folder, people, name="c{camera}_{shot}.png", cameras=(1, 2)):
    for person in people:
        (folder / str(person)).mkdir(parents=True)
        for camera in cameras:
            for shot in range(2):
                file = name.format(person=person, camera=camera, shot=shot)
                outfit(person, camera, shot).save(folder / str(person) / file)
    return folder


@pytest.fixture
def people(toy, tmp_path):
    store = Gallery(tmp_path / "store")
    store.add(cast(tmp_path / "seen", range(100, 110)), model=toy)
    return store


def test_matches_are_marked_and_an_absent_person_is_not_found(people, tmp_path, cli):
    outfit(999, 3).save(tmp_path / "absent.png")
    assert resight.search(tmp_path / "absent.png", people).found is None
    result = cli("calibrate", people.path, cast(tmp_path / "labelled", range(40)), "--json").json
    assert (result["fitted_identities"], result["checked_identities"], result["checked_searches"]) == (
        20,
        20,
        80,
    )
    assert result["miss_rate"] == 0
    assert [hit.match for hit in resight.search(outfit(103, 3), people, top=6)] == [True] * 4 + [False] * 2
    assert resight.search(outfit(103, 3), people, top=1).verdict.startswith("4 matches among 40 items. Ask")
    assert "No match among 40 items." in cli("search", tmp_path / "absent.png", people.path).out
    people.add(tmp_path / "labelled")
    assert resight.search(tmp_path / "absent.png", people).threshold < result["threshold"]
    people.reindex(toy_model(tmp_path, 4))
    assert resight.search(tmp_path / "absent.png", people).found is None


def test_a_track_matches_by_its_nearest_crop(people, tmp_path):
    resight.calibrate(people, cast(tmp_path / "labelled", range(40)))
    crops = [encode_crop(outfit(person, 1)) for person in range(201, 207)]
    with writing(people.path) as writer:
        writer.put(
            embed_entries(
                writer.store.model, [Entry(replace(people.items()[0], id="t", track=1), None, crops)]
            )
        )
    hits = resight.search(outfit(201, 2), people, top=41)
    assert [(hit.item.id, hit.distance > hits.threshold) for hit in hits if hit.match] == [("t", True)]


def test_crops_of_one_track_are_not_each_others_matches(people, tmp_path):
    tracks = cast(tmp_path / "tracks", range(10), "t{person:016x}_{shot}.png", cameras=[1])
    with pytest.raises(ResightError, match="no query has a match"):
        resight.calibrate(people, tracks)


def test_people_that_the_model_was_trained_on_are_left_out(figures, query, mgac_run, tmp_path):
    store = Gallery(tmp_path / "store")
    store.add(query, model=mgac_run)
    result = resight.calibrate(store, figures)
    assert result.fitted_identities + result.checked_identities == 8
    trained_on = shutil.copytree(figures / "bounding_box_train", tmp_path / "moved")
    with pytest.raises(ResightError, match="has 0 people that the model was not trained on"):
        resight.calibrate(store, trained_on)
