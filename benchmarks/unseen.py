"""Accuracy on sites that no model here was trained on, and what camera normalisation does to it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import resight
from benchmarks.inputs import Inputs
from benchmarks.measuring import headline
from resight.data.images import decode
from resight.data.samples import DISTRACTOR
from resight.formats.embeddings import Embeddings

DRAWS = 30


def unseen(inputs: Inputs) -> dict[str, Any]:
    """Rank-1 and mAP of each model on each unseen set, with the mean over the sets."""
    scores = {}
    for name, model in {"bundled": None, "accurate": "accurate", "osnet": inputs.imported_osnet()}.items():
        rows: dict[str, dict[str, Any]] = {}
        for site, colour in inputs.unseen_sets(model).items():
            for prefix, embeddings in (("", colour), ("grey queries, ", _grey_queries(colour, model))):
                for row, camera_norm in (("plain", False), ("camera norm", True)):
                    result = resight.evaluate(embeddings, camera_norm=camera_norm)
                    rows.setdefault(prefix + row, {})[site] = headline(result)
        scores[name] = {row: sites | {"mean": _mean(list(sites.values()))} for row, sites in rows.items()}
    return scores


def _grey_queries(embeddings: Embeddings, model: str | Path | None) -> Embeddings:
    """The same embeddings with the queries' colour taken away, as by a camera at night."""
    queries, vectors = embeddings.splits == "query", embeddings.vectors.copy()
    vectors[queries] = resight.load(model).embed(decode(p).convert("L") for p in embeddings.paths[queries])
    return replace(embeddings, vectors=vectors)


def _mean(scores: list[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([each[key] for each in scores])) for key in scores[0]}


def camera_norm_cost(inputs: Inputs) -> dict[str, Any]:
    """The change in mAP where normalisation has little to gain or to go on: parts of Market-1501."""
    market, random = Embeddings.load(inputs.embedded(None)), np.random.default_rng(0)
    people = np.setdiff1d(market.identities, [DISTRACTOR])
    dozens = [np.isin(market.identities, random.choice(people, 12, replace=False)) for _ in range(DRAWS)]
    cases = {
        "whole": [market],
        "one camera": [market.rows(market.cameras == camera) for camera in np.unique(market.cameras)],
        "a dozen people": [market.rows(rows) for rows in dozens],
        "queries from an unknown camera": [
            _unknown_query_camera(market, c) for c in np.unique(market.cameras)
        ],
    }
    changes = {
        name: [resight.evaluate(part, camera_norm=True).mAP - resight.evaluate(part).mAP for part in parts]
        for name, parts in cases.items()
    }
    return {name: {"mean": float(np.mean(each)), "worst": min(each)} for name, each in changes.items()}


def _unknown_query_camera(embeddings: Embeddings, camera: str) -> Embeddings:
    """One camera's queries, without its name, and the other cameras' gallery."""
    part = embeddings.rows((embeddings.cameras == camera) == (embeddings.splits == "query"))
    return replace(part, cameras=np.where(part.cameras == camera, "", part.cameras))
