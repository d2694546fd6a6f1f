import numpy as np
import pytest

from resight.evaluation.protocol import Protocol
from resight.evaluation.threshold import fit_threshold, nearest_distances, tail_shape
from resight.ranking.distances import Space, unit

RANDOM = np.random.default_rng


def pictures(random, people):
    """Eight of each person, all much alike."""
    centres = np.repeat(random.normal(size=(people, 12)), 8, axis=0)
    return unit((centres + 0.2 * random.normal(size=centres.shape)).astype(np.float32))


def fitted(random, people):
    protocol = Protocol.of(np.repeat(np.arange(people), 8).astype(str))
    return fit_threshold(nearest_distances(Space(pictures(random, people)), protocol), 0.05)


@pytest.mark.parametrize("people", [4, 10, 100])
@pytest.mark.parametrize("stored", [100, 1000])
def test_the_rate_holds_for_new_people_as_the_gallery_grows(people, stored):
    random = RANDOM(0)
    distances = 1 - (pictures(random, 300) @ pictures(random, stored).T).max(axis=1)
    rates = [(distances <= fitted(random, people).at(8 * stored)).mean() for _ in range(20)]
    assert np.mean(rates) < 0.06
    assert people < 100 or np.mean(rates) > 0.005


def test_a_small_gallery_does_not_loosen_the_threshold():
    threshold = fitted(RANDOM(0), 10)
    assert threshold.at(1) == threshold.at(72) > threshold.at(73)


def test_the_shape_is_found_from_the_tail_alone():
    distances = RANDOM(0).weibull(5, 20_000)
    assert tail_shape(np.minimum(distances, 0.8), 2000) == pytest.approx(5, rel=0.05)
