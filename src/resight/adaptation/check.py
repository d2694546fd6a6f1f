"""Judge without labels whether an adapted model is better than the one it started from.

Two models joined are more often right than either. So the links that their summed scores give stand in for
the truth, and each model is scored by how high it ranks them. Only tracks that were not trained on are asked.
"""

from dataclasses import dataclass

import numpy as np

from resight.adaptation.linking import cross_camera_scores, link_across_cameras
from resight.arrays import BoolArray, FloatArray, TextArray

FEWEST_LINKS = 10


@dataclass(frozen=True)
class Check:
    """The outcome of the check.

    Attributes:
        verdict: `better` or `worse` if the gap is larger than its standard error, or else `uncertain`.
        before, after: Each model's mean reciprocal rank of the links, from 0 to 1.
        links: How many links of held-out tracks there were.
    """

    verdict: str
    before: float
    after: float
    links: int


def compare_models(before: FloatArray, after: FloatArray, cameras: TextArray, held_out: BoolArray) -> Check:
    """Compare two models by their vectors (T, D) of the same tracks."""
    scores = [cross_camera_scores(vectors, cameras) for vectors in (before, after)]
    spreads = [each.std(where=np.isfinite(each)) + 1e-9 for each in scores]
    # Each model has an equal say, on the scale of the first.
    links = link_across_cameras((scores[0] + scores[1] * (spreads[0] / spreads[1])) / 2, cameras)
    links = np.concatenate([links, links[:, ::-1]])
    queries, partners = links[held_out[links[:, 0]]].T
    if not len(queries):
        return Check("uncertain", 0.0, 0.0, 0)
    old, new = (1 / (each[queries] >= each[queries, partners][:, None]).sum(axis=1) for each in scores)
    gains = new - old
    verdict = "uncertain"
    if len(gains) >= FEWEST_LINKS and abs(gains.mean()) > gains.std() / np.sqrt(len(gains)):
        verdict = "better" if gains.mean() > 0 else "worse"
    return Check(verdict, float(old.mean()), float(new.mean()), len(gains))
