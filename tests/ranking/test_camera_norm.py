import numpy as np

from resight.ranking.camera_norm import camera_biases, camera_normalised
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


def test_unknown_cameras_and_those_with_few_vectors_have_no_bias():
    vectors, _, cameras = site(100, ("door", "yard", "", "lift"))
    keep = (cameras != "lift") | (np.arange(len(cameras)) < 40)
    assert set(camera_biases(vectors[keep], cameras[keep])) == {"door", "yard"}
