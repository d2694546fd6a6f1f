"""The outcomes of calibrated searches among Market-1501's test people, who are never those calibrated on."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.labelled import Sighting, as_pictures, as_tracks, fill, scored_people
from resight import Embeddings
from resight.data.splits import spread_sample
from resight.evaluation.calibration import Calibration, fit_calibration
from resight.evaluation.protocol import Protocol
from resight.evaluation.verdicts import measure_rates
from resight.search.store import StoreSearch
from resight.store.catalog import CALIBRATION

FALSE_MATCH_RATE, MISS_RATE = 0.01, 0.1
SPLITS, QUERIES = 4, 250
DRAWS = {8: 20, 25: 20, 100: 20, 200: 20}


def _of(rows: Embeddings, people: np.ndarray) -> Embeddings:
    return rows.rows(np.isin(rows.identities, people))


def _labelled(rows: Embeddings) -> tuple[np.ndarray, Protocol]:
    return rows.vectors, Protocol.of(rows.identities, rows.cameras)


def _calibrated(inputs: Inputs, calibration: Calibration, stored: list[Sighting]) -> StoreSearch:
    store = StoreSearch(fill(inputs.work / "verdicts", stored))
    (store.data / CALIBRATION).write_text(json.dumps(asdict(calibration)))
    return store


def _track_outcomes(
    inputs: Inputs, calibration: Calibration, tracks: list[Sighting]
) -> dict[str, Counter[str]]:
    """Search from stored tracks, with their people's tracks in other cameras and without them."""
    store, counts = _calibrated(inputs, calibration, tracks), defaultdict(Counter)
    for number in spread_sample(range(len(tracks)), QUERIES):
        own = [str(other) for other, track in enumerate(tracks) if track.identity == tracks[number].identity]
        entry = store.entry(str(number))
        for case, left_out in {"in other cameras only": [], "absent": own}.items():
            counts[case][store.search("", entry.vectors[:0], like=[entry], unlike=left_out).outcome] += 1
    return counts


def _outcomes(
    inputs: Inputs, calibration: Calibration, stored: list[Sighting], queries: list[Sighting]
) -> dict[str, Counter[str]]:
    """Search a store as it is, without the person's items in the query's camera, and without any of them."""
    store = _calibrated(inputs, calibration, stored)
    items, counts = defaultdict(dict), defaultdict(Counter)
    for number, sighting in enumerate(stored):
        items[sighting.identity][str(number)] = sighting.camera
    for identity, camera, vectors, _ in queries:
        same_camera = [item for item, seen_by in items[identity].items() if seen_by == camera]
        cases = {"present": [], "in other cameras only": same_camera, "absent": list(items[identity])}
        for case, left_out in cases.items():
            counts[case][store.search("", vectors, unlike=left_out).outcome] += 1
    return counts


def verdicts(inputs: Inputs) -> dict[str, Any]:
    """Half of the people calibrate. A store holds the others' gallery, and their query pictures ask."""
    rows, random = scored_people(inputs.embedded(None)), np.random.default_rng(0)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for _ in range(SPLITS):
        labelled, others = np.array_split(random.permutation(np.unique(rows.identities)), 2)
        calibration = fit_calibration(*_labelled(_of(rows, labelled)), FALSE_MATCH_RATE, MISS_RATE)
        site = _of(rows, others)
        gallery, queries = site.rows(site.splits != "query"), as_pictures(site.rows(site.splits == "query"))
        asked = [queries[row] for row in random.choice(len(queries), QUERIES, replace=False)]
        stores = {
            "pictures": as_pictures(gallery),
            "tracks": as_tracks(gallery),
            "one picture": as_tracks(gallery, 1),
        }
        for kind, stored in stores.items():
            for case, counts in _outcomes(inputs, calibration, stored, asked).items():
                totals[f"{kind}, {case}"] += counts
        for case, counts in _track_outcomes(inputs, calibration, stores["tracks"]).items():
            totals[f"from a stored track, {case}"] += counts
    return {
        name: {outcome: round(count / counts.total(), 3) for outcome, count in sorted(counts.items())}
        for name, counts in totals.items()
    }


def calibration(inputs: Inputs) -> dict[str, Any]:
    """Calibrations on few people, each measured across cameras among the pictures of 250 others."""
    rows, random = scored_people(inputs.embedded(None)), np.random.default_rng(0)
    results = {}
    for count, draws in DRAWS.items():
        measured = []
        for _ in range(draws):
            people = random.permutation(np.unique(rows.identities))
            fitted = fit_calibration(*_labelled(_of(rows, people[:count])), FALSE_MATCH_RATE, MISS_RATE)
            measured.append(asdict(measure_rates(fitted, *_labelled(_of(rows, people[-250:])), limit=1500)))
        rates = {
            name: np.array([each[name] for each in measured]) for name in measured[0] if name != "searches"
        }
        results[f"{count} people"] = {name: round(values.mean(), 4) for name, values in rates.items()} | {
            "draws": draws,
            "over the false-match rate": int(np.count_nonzero(rates["false_matches"] > FALSE_MATCH_RATE)),
            "over the miss rate": int(np.count_nonzero(rates["missed"] > MISS_RATE)),
        }
    return results
