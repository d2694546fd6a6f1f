"""Scoring and re-ranking, on OSNet's 512-value vectors of Market-1501 and on generated ones."""

from typing import Any

import numpy as np

import resight
from benchmarks.generated import people
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT, agree, headline, job, race, run

RERANK = ("--rerank", "k-reciprocal", "--json")


def scoring(inputs: Inputs) -> dict[str, Any]:
    from benchmarks import peers

    embeddings, scorer = (
        resight.Embeddings.load(inputs.embedded(inputs.imported_osnet())),
        peers.cython_scorer(),
    )
    seconds, scores = race(
        {"resight": lambda: resight.evaluate(embeddings), "peer": lambda: peers.score(embeddings, scorer)}
    )
    agree(scores["resight"].to_json(), scores["peer"], 1e-4)
    return {
        "seconds": seconds,
        "ratio": seconds["peer"] / seconds["resight"],
        "osnet": headline(scores["resight"]),
    }


def reranking(inputs: Inputs) -> dict[str, Any]:
    path = inputs.embedded(inputs.imported_osnet())
    peer, ours = job("peers", "rerank", path), min(run(*RESIGHT, "evaluate", path, *RERANK) for _ in range(3))
    agree(ours.answer, peer.answer["scores"], 5e-4)
    return {
        "seconds": {"resight": ours.seconds, "peer": peer.answer["seconds"]},
        "gigabytes": {"resight": ours.gigabytes, "peer": peer.gigabytes},
        "ratio": peer.answer["seconds"] / ours.seconds,
        "scores": {"resight": headline(ours.answer), "peer": headline(peer.answer["scores"])},
    }


def reranking_at_scale(inputs: Inputs) -> dict[str, Any]:
    random, count, path = np.random.default_rng(0), 190_000, inputs.work / "generated.npz"
    seeds = resight.Embeddings.load(inputs.embedded(inputs.imported_osnet()))
    vectors, identities = next(people(seeds, count, count))
    splits = np.where(random.random(count) < 0.175, "query", "gallery")
    np.savez(
        path, embeddings=vectors, identities=identities, cameras=random.integers(6, size=count), splits=splits
    )
    ours = run(*RESIGHT, "evaluate", path, *RERANK)
    path.unlink()
    return {
        "seconds": ours.seconds,
        "gigabytes": ours.gigabytes,
        "mAP": [r["mAP"] for r in ours.answer["results"]],
    }


def rerankers(inputs: Inputs) -> dict[str, Any]:
    """What each re-ranker gains with the bundled model."""
    embeddings = resight.Embeddings.load(inputs.embedded(None))
    names = (None, "k-reciprocal", "camera-aware", "query-expansion")
    return {name or "none": headline(resight.evaluate(embeddings, rerank=name)) for name in names}
