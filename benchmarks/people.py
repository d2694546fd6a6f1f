"""Grouping tracks into people: how well on labelled sites, and at what cost for 100,000 tracks."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

import resight
from benchmarks import generated
from benchmarks.inputs import Inputs
from benchmarks.labelled import Sighting, as_tracks, fill, scored_people
from benchmarks.measuring import RESIGHT, run
from benchmarks.pets import true_tracks
from resight.workflows.people import People

ANSWERS, ASKED_AT_ONCE = 200, 20
TRACKS, CAMERAS = 100_000, 8
# PETS gives a new id to someone who returns. These are the same people, as model-labelled from their crops.
PETS_RETURNS = {19: 1, 13: 2, 11: 3, 12: 4, 9: 5, 10: 6, 14: 8, 15: 8, 18: 8}
PETS_PIECE_FRAMES = 80


def idf1(groups: Sequence[Sequence[str]], truth: Mapping[str, Any]) -> float:
    """The share of items that are right under the best one-to-one matching of groups to true people."""
    rows = [number for number, items in enumerate(groups) for _ in items]
    columns = np.unique([truth[item] for items in groups for item in items], return_inverse=True)[1]
    shared = coo_array((np.ones(len(rows)), (rows, columns))).tocsr()
    # A spare column for each group, worth next to nothing, lets it stay unmatched.
    weights = hstack([shared, 1e-9 * eye_array(len(groups))]).tocsr()
    return float(weights[min_weight_full_bipartite_matching(weights, maximize=True)].sum() / len(rows))


def _score(people: People, truth: Mapping[str, Any]) -> dict[str, Any]:
    groups = [[item.id for item in person.items] for person in people.list()]
    counts = {"tracks": len(truth), "true people": len(set(truth.values())), "people": len(groups)}
    return counts | {"IDF1": round(idf1(groups, truth), 3)}


def _site(folder: Path, embeddings: Path) -> dict[str, Any]:
    """The score before and after the labels have answered the most useful questions."""
    tracks = as_tracks(scored_people(embeddings))
    people, truth = People(fill(folder, tracks)), {str(n): track.identity for n, track in enumerate(tracks)}
    before = _score(people, truth)
    for _ in range(ANSWERS // ASKED_AT_ONCE):
        for question in people.questions(ASKED_AT_ONCE):
            first, second = question.first.id, question.second.id
            if truth[first] == truth[second]:
                people.same([first, second])
            else:
                people.different([first], [second])
    return before | {
        f"after {ANSWERS} answers": _score(people, truth)["IDF1"],
        "confirmed": len(people.confirmed()),
    }


def _pets(inputs: Inputs) -> dict[str, Any]:
    """Each true track is cut into pieces, as a tracker that loses people would leave it."""
    lines, owners = [], []
    for person, boxes in true_tracks(inputs).items():
        for piece in np.array_split(sorted(boxes), max(round(len(boxes) / PETS_PIECE_FRAMES), 2)):
            for number in piece:
                left, top, right, bottom = boxes[number]
                lines.append(f"{number},{len(owners)},{left},{top},{right - left},{bottom - top}\n")
            owners.append(person)
    (inputs.work / "pets-pieces.txt").write_text("".join(lines))
    shutil.rmtree(inputs.work / "people", ignore_errors=True)
    store = resight.Gallery(inputs.work / "people")
    store.add(inputs.video, boxes=inputs.work / "pets-pieces.txt")
    published = {item.id: owners[item.track] for item in store.items()}
    people = People(store.path)
    score = _score(people, {item: PETS_RETURNS.get(person, person) for item, person in published.items()})
    return score | {"IDF1 by the published ids": _score(people, published)["IDF1"]}


def grouping(inputs: Inputs) -> dict[str, Any]:
    """Market-1501; CUHK03-NP if the folder `--unseen` holds cuhk03-np/list.csv; PETS if it is given."""
    results = {"Market-1501": _site(inputs.work / "people", inputs.embedded(None))}
    if inputs.unseen and (table := inputs.unseen.resolve() / "cuhk03-np" / "list.csv").exists():
        if not (target := inputs.work / f"{resight.load().info.fingerprint}-cuhk03-np.npz").exists():
            resight.embed(table, target)
        results["CUHK03-NP"] = _site(inputs.work / "people", target)
    return results | ({"PETS": _pets(inputs)} if inputs.video else {})


def _passers_by(inputs: Inputs, identities: list[int]) -> Iterator[Sighting]:
    """Generated tracks, one a second. Their people are appended to `identities`."""
    real, began = scored_people(inputs.embedded(None)), datetime(2026, 5, 4, tzinfo=UTC)
    for vectors, own in generated.people(real, TRACKS, 10_000):
        for vector, identity in zip(vectors, own.tolist(), strict=True):
            number = len(identities)
            identities.append(identity)
            yield Sighting("", str(number % CAMERAS), vector[None], began + timedelta(seconds=number))


def grouping_at_scale(inputs: Inputs) -> dict[str, Any]:
    """The whole command `resight people --json`, on generated tracks."""
    identities: list[int] = []
    process = run(*RESIGHT, "people", fill(inputs.work / "people", _passers_by(inputs, identities)), "--json")
    groups = [person["items"] for person in process.answer["people"]]
    return {
        "seconds": process.seconds,
        "gigabytes": process.gigabytes,
        "true people": len(set(identities)),
        "people": len(groups),
    }
