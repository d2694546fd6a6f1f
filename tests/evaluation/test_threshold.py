import json
from dataclasses import asdict

import numpy as np
import pytest

from resight import ResightError
from resight.embedding.selection import TOLERANCES
from resight.evaluation.calibration import Calibration, fit_calibration
from resight.evaluation.protocol import Protocol
from resight.evaluation.threshold import SAME_PICTURE
from resight.evaluation.verdicts import Judge, cohort_for, measure_rates
from resight.ranking.distances import unit

RANDOM = np.random.default_rng


def crowd(random, people, each=6, noise=0.3, plain=0.0):
    """Vectors and their protocol. With `plain`, a third of the people dress much alike."""
    centres = random.normal(size=(people, 24))
    centres[::3, 0] += plain
    vectors = np.repeat(centres, each, axis=0) + noise * random.normal(size=(people * each, 24))
    identities, cameras = np.divmod(np.arange(people * each), each)
    return unit(vectors.astype(np.float32)), Protocol.of(identities.astype(str), cameras.astype(str))


def fitted(random, people, **options):
    return fit_calibration(*crowd(random, people, **options), 0.05, 0.1)


@pytest.mark.parametrize("people", [4, 12, 100])
@pytest.mark.parametrize("stored", [100, 1000])
def test_the_false_match_rate_holds_for_new_people_as_the_gallery_grows(people, stored):
    random = RANDOM(0)
    distances = 1 - (crowd(random, 300)[0] @ crowd(random, stored)[0].T).max(axis=1)
    rates = np.array([(distances <= fitted(random, people).plain.at(6 * stored)).mean() for _ in range(10)])
    assert np.count_nonzero(rates > 0.05) <= 1
    assert people < 100 or rates.mean() > 0.003


def test_most_searches_get_a_verdict_and_both_rates_hold():
    random = RANDOM(0)
    rates = measure_rates(fitted(random, 200, noise=0.45), *crowd(random, 200, noise=0.45))
    assert rates.found > 0.5 and rates.cleared > 0.5
    assert 0 < rates.false_matches < 0.05 and 0 < rates.missed < 0.1


def test_the_miss_rate_holds_where_people_are_seen_less_often_than_the_labelled_ones():
    random = RANDOM(0)
    calibration, (vectors, protocol) = fitted(random, 100, each=12), crowd(random, 200, each=2)
    true_distances = 1 - np.vecdot(vectors[::2], vectors[1::2])
    assert (true_distances > calibration.absence[0]).mean() > 0.3
    assert measure_rates(calibration, vectors, protocol).missed < 0.1


def test_normalised_distances_find_more_where_some_people_dress_alike():
    random, options = RANDOM(0), {"plain": 7, "noise": 0.4}
    calibration, gallery = fitted(random, 300, **options), crowd(random, 600, **options)
    plain = Calibration(**vars(calibration) | {"normalisation": None})
    rates = measure_rates(calibration, *gallery)
    assert rates.found > measure_rates(plain, *gallery).found + 0.1
    assert rates.false_matches < 0.05


def test_a_gallery_of_few_people_is_not_its_own_cohort():
    calibration = fitted(RANDOM(0), 150)
    few, many = crowd(RANDOM(1), 12, each=100)[0], crowd(RANDOM(1), 600, each=2)[0]
    assert cohort_for(calibration, 1200, few.__getitem__) is None
    assert cohort_for(calibration, 1200, many.__getitem__) is not None


@pytest.mark.parametrize(("people", "outcome"), [(21, "uncertain"), (22, "absent")])
def test_too_few_people_never_say_absent(people, outcome):
    assert Judge(fitted(RANDOM(0), people), 100).outcome(False, 2.0) == outcome


def test_a_small_gallery_does_not_loosen_the_threshold():
    threshold = fitted(RANDOM(0), 10).plain
    assert threshold.at(1) == threshold.at(54) > threshold.at(55)


def test_a_calibration_is_read_back_whole():
    calibration = fitted(RANDOM(0), 150)
    assert calibration.normalisation
    assert Calibration.from_json(json.loads(json.dumps(asdict(calibration)))) == calibration


def test_strangers_that_a_weak_model_puts_close_are_not_taken_for_copies():
    vectors, protocol = crowd(RANDOM(0), 40)
    assert 0 < fit_calibration(unit(vectors + 4), protocol, 0.01, 0.1).plain.at(100) < SAME_PICTURE


@pytest.mark.parametrize("device_error", [0, *sorted(set(TOLERANCES.values()))])
def test_one_picture_under_two_people_is_refused_whichever_devices_embedded_it(device_error):
    vectors, protocol = crowd(RANDOM(0), 10)
    sideways = unit(vectors[30] - vectors[30] @ vectors[0] * vectors[0])
    vectors[-1] = unit(vectors[0] + device_error * sideways)
    with pytest.raises(ResightError, match="filed under two people"):
        fit_calibration(vectors, protocol, 0.01, 0.1)
