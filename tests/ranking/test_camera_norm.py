import numpy as np
import pytest

from resight.ranking.camera_norm import camera_biases, camera_normalised, remove_biases
from resight.ranking.distances import unit


def site(people, cameras=("door", "yard"), pictures=1, seed=0):
    """Vectors, identities and cameras, where a camera shifts a vector further than a person does."""
    random = np.random.default_rng(seed)
    looks, shifts = random.normal(size=(people, 64)), 2 * random.normal(size=(len(cameras), 64))
    identity, camera, _ = np.indices((people, len(cameras), pictures)).reshape(3, -1)
    vectors = looks[identity] + shifts[camera] + 0.3 * random.normal(size=(len(identity), 64))
    return vectors.astype(np.float32), identity, np.array(cameras)[camera]


def rank1(vectors, identities):
    similarity = unit(vectors) @ unit(vectors).T
    np.fill_diagonal(similarity, -1)
    return (identities[similarity.argmax(axis=1)] == identities).mean()


def test_a_person_becomes_nearer_than_strangers_on_the_same_camera():
    vectors, identities, cameras = site(200)
    assert rank1(vectors, identities) < 0.05
    assert rank1(camera_normalised(vectors, cameras), identities) > 0.95


@pytest.mark.parametrize(
    ("people", "cameras"), [(200, ["door"]), (200, ["door", ""]), (40, ["door", "yard"])]
)
def test_one_camera_or_a_small_site_has_no_biases(people, cameras):
    vectors, _, cameras = site(people, cameras)
    assert camera_biases(vectors, cameras) == {}


def test_someone_who_passes_again_and_again_is_not_taken_for_the_cameras_bias():
    vectors, identities, cameras = site(60, pictures=100)
    once = np.arange(len(vectors)) % 100 == 0
    regular = once | ((identities == 0) & (cameras == "door"))
    usual, swayed = (camera_biases(vectors[rows], cameras[rows])["door"] for rows in (once, regular))
    assert np.linalg.norm(swayed - usual) < 0.02 * np.linalg.norm(usual)


def test_a_camera_that_saw_one_person_is_treated_almost_as_an_unknown_one():
    vectors, identities, cameras = site(60, ("door", "yard", "booth"), pictures=20)
    keep = (cameras != "booth") | (identities == 0)
    biases = camera_biases(vectors[keep], cameras[keep])
    assert np.linalg.norm(biases["booth"] - biases[""]) < 0.1 < np.linalg.norm(biases["door"] - biases[""])
    unknown, new = (remove_biases(vectors[:1], np.array([name]), biases) for name in ("", "lift"))
    np.testing.assert_array_equal(unknown, new)
