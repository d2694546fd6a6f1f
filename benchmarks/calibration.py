"""The false matches and misses that a threshold gives among people it was not fitted on."""

from typing import Any

import numpy as np

from benchmarks.inputs import Inputs
from resight import Embeddings
from resight.evaluation.protocol import Protocol
from resight.evaluation.threshold import Nearest, fit_threshold, nearest_distances
from resight.ranking.distances import Space

ASKED, DRAWS = 0.01, 100


def calibration(inputs: Inputs) -> dict[str, Any]:
    """Fitted on random sets from 250 of Market-1501's test people, and checked on 50 or 500 of the rest."""
    embeddings, random = Embeddings.load(inputs.embedded(None)), np.random.default_rng(0)
    pool, others = np.split(random.permutation(sorted(set(embeddings.identities) - {"0000"})), [250])

    def among(people: np.ndarray) -> Nearest:
        own = embeddings.rows(np.isin(embeddings.identities, people))
        return nearest_distances(Space(own.vectors), Protocol.of(own.identities, own.cameras))

    galleries, results = [among(others[:50]), among(others)], {}
    for count in (4, 10, 25, 100):
        fits = [fit_threshold(among(random.choice(pool, count, replace=False)), ASKED) for _ in range(DRAWS)]
        for gallery in galleries:
            limits = np.array([fit.at(gallery.strangers) for fit in fits])[:, None]
            false = (gallery.stranger <= limits).mean(axis=1)
            results[f"{count} people, {gallery.strangers} pictures"] = {
                "false matches": false.mean(),
                "ninth decile": np.quantile(false, 0.9),
                "misses": (gallery.match > limits).mean(),
            }
    return results
