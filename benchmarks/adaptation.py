"""What `resight adapt` gains on a site's test split, given its training split without identities."""

import csv
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import headline
from resight.data.layouts import read_dataset
from resight.data.samples import Sample

Tracks = list[list[Sample]]
# Under ten minutes on two cores with bf16. A count of steps gives the same result on a busy machine.
STEPS = 1400


def whole_tracks(samples: list[Sample]) -> Tracks:
    """A track for each person and camera."""
    tracks = defaultdict(list)
    for sample in samples:
        tracks[sample.identity, sample.camera].append(sample)
    return list(tracks.values())


def broken_tracks(samples: list[Sample]) -> Tracks:
    """A third of the people pass one camera only. Tracks are cut in two, and a twentieth mix two people."""
    generator, whole = random.Random(0), whole_tracks(samples)
    generator.shuffle(whole)
    people = sorted({sample.identity for sample in samples})
    only_camera = {track[0].identity: track[0].camera for track in whole}
    seen_once = set(generator.sample(people, len(people) // 3))
    whole = [t for t in whole if t[0].identity not in seen_once or t[0].camera == only_camera[t[0].identity]]
    tracks = [half for t in whole for half in (t[: len(t) // 2], t[len(t) // 2 :]) if half]
    for _ in range(round(len(tracks) / 21)):
        first = tracks.pop(0)
        second = next(
            t for t in tracks if t[0].camera == first[0].camera and t[0].identity != first[0].identity
        )
        tracks.remove(second)
        tracks.append(first + second)
    return tracks


def loose_crops(samples: list[Sample]) -> Tracks:
    return [[sample] for sample in samples]


CASES: dict[str, tuple[str, Callable[[list[Sample]], Tracks]]] = {
    "cuhk03-tracks": ("cuhk03-np", whole_tracks),
    "cuhk03-broken": ("cuhk03-np", broken_tracks),
    "cuhk03-crops": ("cuhk03-np", loose_crops),
    "prid2011": ("prid2011", whole_tracks),
    "viper": ("viper", whole_tracks),
}


def write_tracks(table: Path, tracks: Tracks) -> None:
    """In a random order, so that no position gives an identity away."""
    random.Random(0).shuffle(tracks)
    rows = [(s.path.resolve(), s.camera, number) for number, track in enumerate(tracks) for s in track]
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "camera", "track"), *rows])


def adapt_case(inputs: Inputs, name: str) -> dict[str, Any]:
    site, make_tracks = CASES[name]
    dataset, table, run = inputs.unseen / site / "list.csv", inputs.work / f"{name}.csv", inputs.work / name
    write_tracks(table, make_tracks(read_dataset(dataset).split("train")))
    # Today's bundled model has learned from CUHK03-NP's labels, and the earlier one has not.
    options = {"from_model": "bundled-0.3", "steps": STEPS} if site == "cuhk03-np" else {}
    result = resight.adapt(table, out=run, **options)
    scores = resight.evaluate(dataset, model=run, camera_norm=True)
    return headline(scores) | {"steps": result.steps, "check": asdict(result.check)}


def adaptation(inputs: Inputs) -> dict[str, Any]:
    return {name: adapt_case(inputs, name) for name in CASES}
