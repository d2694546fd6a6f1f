import pytest
from footage import film
from outfits import ids_by_person, outfit, wardrobe
from tiny import toy_model

import resight
from resight import Gallery, ResightError
from resight.workflows.people import People


@pytest.fixture
def site(toy, tmp_path):
    store = Gallery(tmp_path / "store")
    store.add(wardrobe(tmp_path / "seen", range(6), cameras=(1, 2, 3), shots=1), model=toy)
    return store


def groups(store):
    return {frozenset(item.id for item in person.items) for person in People(store).list()}


def test_every_item_is_in_one_suggested_person(site, cli):
    people = cli("people", site.path, "--json").json["people"]
    assert sorted(sorted(person["items"]) for person in people) == sorted(
        map(sorted, ids_by_person(site).values())
    )
    assert {person["status"] for person in people} == {"suggested"}
    assert "6 people: 0 confirmed, 6 suggested" in cli("people", site.path).out


def test_a_lagging_grouping_misses_only_new_items_that_nobody_asks_about(site, tmp_path, monkeypatch):
    def add(shot):
        outfit(1, 1, shot).save(tmp_path / f"{shot}.png")
        site.add(tmp_path / f"{shot}.png")
        return next(item.id for item in site.items() if item.file.endswith(f"/{shot}.png"))

    def grouped():
        return {item.id for person in people.list() for item in person.items}

    monkeypatch.setattr("resight.workflows.people.LAGS_FROM", 1)
    people = People(site.path, lag=1e6)
    first, second, *_ = grouped()
    assert (new := add(5)) not in grouped()
    assert new in {item.id for item in people.of(new).items}
    people.same([first, new := add(6)])
    assert new in grouped()
    site.remove([second])
    assert second not in grouped()


def test_a_path_lists_cameras_and_times_in_order(toy, tmp_path):
    store = Gallery(tmp_path / "store")
    seen = [
        ("door", "10:30:00"),
        ("yard", "09:05:00"),
        ("door", "09:00:00"),
        ("door", "09:00:20"),
        ("door", "12:00:00"),
    ]
    for shot, (camera, time) in enumerate(seen):
        outfit(1, 1, shot).save(tmp_path / f"{shot}.png")
        store.add(tmp_path / f"{shot}.png", camera=camera, start=f"2026-05-04T{time}Z", model=toy)
    (person,) = People(store).list()
    path = [(visit.camera, f"{visit.time:%H:%M}", len(visit.items)) for visit in person.path]
    assert path == [("door", "09:00", 2), ("yard", "09:05", 1), ("door", "10:30", 1), ("door", "12:00", 1)]
    assert People(store).list(camera="yard") == [person]
    assert People(store).list(camera="yard", after="2026-05-04T10:00Z") == []


def test_twins_in_view_at_once_are_two_people(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("footage.person", lambda *_: outfit(1, 1).resize((64, 128)))
    counts = []
    for name, walks in {"together": {1: (1, 8), 2: (4, 12)}, "in-turn": {1: (1, 5), 2: (8, 12)}}.items():
        store = Gallery(tmp_path / name)
        store.add(tmp_path / f"{name}.mp4", boxes=film(tmp_path / f"{name}.mp4", walks), model=toy)
        counts.append(len(People(store).list()))
    assert counts == [2, 1]


def test_listed_tracks_on_one_cameras_clock_at_once_are_two_people(toy, tmp_path):
    rows = ["path,camera,track,time"]
    for track, seconds in enumerate([(0, 9), (5, 14), (30, 39)]):
        for second in seconds:
            outfit(1, 1, second).save(tmp_path / f"{second}.png")
            rows.append(f"{second}.png,door,{track},2026-05-04T09:00:{second:02}Z")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    store = Gallery(tmp_path / "store")
    store.add(tmp_path / "list.csv", model=toy)
    first, second = People(store).list()
    assert (first.items[0].time.second, second.items[0].time.second) == (0, 5)


def test_decisions_are_obeyed_and_outlast_adding_and_reindex(site, tmp_path, cli):
    ids, people = ids_by_person(site), People(site)
    assert cli("decide", "same", site.path, *ids[0], *ids[1]).status == 0
    assert (
        cli("decide", "different", site.path, ids[2][0], "--from", ids[2][1], "--from", ids[2][2]).status == 0
    )
    decided = {frozenset(ids[0] + ids[1]), frozenset(ids[2][:1]), frozenset(ids[2][1:])}
    assert decided <= groups(site)
    assert [people.of(item).status for item in (ids[0][0], *ids[2][:2])] == [
        "confirmed",
        "single",
        "suggested",
    ]
    site.add(wardrobe(tmp_path / "later", [7]))
    site.reindex(toy_model(tmp_path, 6))
    assert decided <= groups(site)
    assert len(people.list()) == 7
    assert cli("decide", "undo", site.path, "--json").json["others"] == ids[2][1:]
    assert len(people.of(ids[2][0]).items) == 3
    assert [each["same"] for each in cli("decide", "list", site.path, "--json").json["decisions"]] == [True]


def test_an_erased_item_leaves_the_decisions_and_the_people(site):
    ids, people = ids_by_person(site), People(site)
    people.same([ids[0][0], ids[1][0]])
    people.same([ids[1][0], ids[2][0]])
    people.of(ids[1][0])
    site.remove(ids[1][0])
    assert people.confirmed() == [[ids[0][0], ids[2][0]]]
    assert ids[1][0] not in (site.path / "decisions.json").read_text()
    with pytest.raises(ResightError, match="has no item"):
        people.of(ids[1][0])


def test_an_answered_question_is_not_asked_again(site, cli):
    def pairs():
        asked = cli("people", site.path, "--questions", 9, "--json").json["questions"]
        return [(question["first"]["item"], question["second"]["item"]) for question in asked]

    first = pairs()[0]
    People(site).same(first)
    assert not {first, first[::-1]} & set(pairs())


def test_only_confirmed_people_are_exported_as_a_dataset(site, tmp_path, cli):
    ids = ids_by_person(site)
    assert "no confirmed people" in cli("people", site.path, "--export", tmp_path / "out").err
    for person in range(4):
        People(site).same(ids[person][:2])
    assert cli("people", site.path, "--export", tmp_path / "out", "--json").json["people"] == 4
    exported = resight.embed(tmp_path / "out", model=site.path / "data-1" / "model")
    assert (len(exported.vectors), len(set(exported.identities)), set(exported.cameras)) == (8, 4, {"1", "2"})
    assert "holds other files" in cli("people", site.path, "--export", tmp_path / "out").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["same", "A", "A"], "two or more different items"),
        (["same", "A", "nobody"], "has no item 'nobody'"),
        (["different", "A", "A"], "on both sides"),
        (["different", "A"], "exactly two items"),
        (["undo"], "no decision to undo"),
    ],
)
def test_a_slip_records_nothing(site, cli, arguments, cause):
    command, *items = [site.items()[0].id if word == "A" else word for word in arguments]
    outcome = cli("decide", command, site.path, *items)
    assert (outcome.status, cause in outcome.err, People(site).decisions()) == (2, True, [])


def test_an_emptied_store_has_nobody(site, cli):
    site.remove([item.id for item in site.items()])
    assert cli("people", site.path, "--json").json["people"] == []
    assert People(site).questions() == []
