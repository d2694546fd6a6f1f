"""Scoring and re-ranking, on OSNet's 512-value vectors of Market-1501 and on generated ones."""

from typing import Any
from unittest.mock import patch

import numpy as np

import resight
from benchmarks.generated import people
from benchmarks.inputs import Inputs
from benchmarks.measuring import RESIGHT, agree, headline, job, race, run
from resight.data.splits import spread_sample
from resight.formats.embeddings import Embeddings
from resight.ranking import neighbours
from resight.ranking.distances import Space
from resight.ranking.shortlist import nearest_items

RERANK = ("--rerank", "k-reciprocal", "--json")
RERANKERS = (None, "k-reciprocal", "camera-aware", "query-expansion")
SEARCHES, RESULTS = 300, 100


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
    random, count, path = np.random.default_rng(0), inputs.vectors, inputs.work / "generated.npz"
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
        "market, shortlisted": _shortlisting_loss(seeds),
    }


def _shortlisting_loss(embeddings: Embeddings) -> dict[str, Any]:
    """What the approximate neighbour search costs on real vectors, though they are too few to need it."""
    space, found, scores = Space(embeddings.vectors), [], {}
    for name, most_exact in (("exact", len(space)), ("shortlisted", 0)):
        with patch.object(neighbours, "MOST_EXACT", most_exact):
            found.append(neighbours.nearest_to_each(space, 21)[0])
            scores[name] = resight.evaluate(embeddings, rerank="k-reciprocal").mAP
    return {"recall": neighbours.recall(*found), "mAP": scores}


def rerankers(inputs: Inputs) -> dict[str, Any]:
    """What each re-ranker gains with the bundled model."""
    embeddings = resight.Embeddings.load(inputs.embedded(None))
    return {name or "none": headline(resight.evaluate(embeddings, rerank=name)) for name in RERANKERS}


def search_rerank(inputs: Inputs) -> dict[str, Any]:
    """What each re-ranker gains in `search`, where the gallery is all that a query has to go on."""
    market = Embeddings.load(inputs.embedded(None))
    queries, gallery = (np.flatnonzero(market.splits == split) for split in ("query", "gallery"))
    shuffled = np.random.default_rng(0).permutation(gallery)
    cases = {"market": (market, queries, gallery)}
    for count in (2, 5):
        cases[f"market, {count} pictures a person"] = (market, queries, _first_each(market, shuffled, count))
    for name, site in inputs.unseen_sets(None).items():
        training = np.flatnonzero(site.splits == "train")
        first = _first_each(site, training, 1)
        cases[name] = (site, first, np.setdiff1d(training, first))
    return {
        name: {rerank or "none": _search_scores(*case, rerank) for rerank in RERANKERS}
        for name, case in cases.items()
    }


def _first_each(embeddings: Embeddings, rows: Any, count: int) -> Any:
    """The first `count` of `rows` that show each person."""
    identities = embeddings.identities[rows]
    return np.concatenate([rows[identities == person][:count] for person in np.unique(identities)])


def _search_scores(
    embeddings: Embeddings, queries: Any, gallery: Any, rerank: str | None
) -> dict[str, float]:
    """Cross-camera rank-1 and mAP of separate searches. A match past the last result counts as missed."""
    queries = np.array(spread_sample(queries, SEARCHES))
    rows, identities, cameras = np.append(gallery, queries), embeddings.identities, embeddings.cameras
    space, info = Space(embeddings.vectors[rows]), resight.load().info
    searches = nearest_items(space, len(gallery), RESULTS, rerank, info, cameras[rows])
    firsts, precisions = [], []
    for query, (found, _) in zip(queries, searches, strict=True):
        same = identities[gallery] == identities[query]
        counts = ~same | (cameras[gallery] != cameras[query])
        if matches := np.count_nonzero(same & counts):
            ranks = np.flatnonzero(same[found[counts[found]]]) + 1
            firsts.append(1 in ranks)
            precisions.append((np.arange(1, len(ranks) + 1) / ranks).sum() / matches)
    return {"rank1": float(np.mean(firsts)), "mAP": float(np.mean(precisions))}
