import numpy as np
import pytest

from resight.evaluation.threshold import fit_threshold
from resight.ranking.distances import unit


@pytest.mark.parametrize("size", [200, 8000])
def test_the_rate_holds_for_strangers_as_the_gallery_grows(size):
    random = np.random.default_rng(0)

    def nearest(queries, gallery):
        asked, stored = (unit(random.normal(size=(n, 12)).astype(np.float32)) for n in (queries, gallery))
        return 1 - (asked @ stored.T).max(axis=1)

    threshold = fit_threshold(nearest(3000, 200), 200, 0.05)
    distances = nearest(3000, size)
    assert 0.02 < (distances <= threshold.at(size)).mean() < 0.07
    assert size == 200 or (distances <= threshold.at(200)).mean() > 0.5
    assert threshold.at(1) == threshold.at(200)
