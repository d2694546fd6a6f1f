import numpy as np
import pytest
import torch

from resight.adaptation.check import compare_models
from resight.adaptation.linking import cross_camera_scores, join_within_cameras, link_across_cameras
from resight.adaptation.proxies import OWN_CAMERA_WEIGHT, TEMPERATURE, ProxyLoss

NO_PAIRS = np.empty((0, 2), int)


def site(people, cameras, noise, seed=0):
    """Vectors of these people as these cameras see them. Each camera shifts its own."""
    centres, shifts = np.random.default_rng(0).standard_normal((2, 500, 64))
    errors = np.random.default_rng(seed).standard_normal((len(people), 64))
    return (centres[people] + 2 * shifts[cameras] + noise * errors).astype(np.float32), cameras.astype(str)


def test_links_follow_people_and_skip_cameras_that_share_nobody():
    people, numbers = np.repeat(np.arange(120), 2), np.tile([0, 1], 120) + np.repeat([0, 2], 120)
    vectors, cameras = site(people, numbers, 0.7)
    links = link_across_cameras(cross_camera_scores(vectors, cameras), cameras)
    assert len(links) >= 115
    assert (people[links[:, 0]] == people[links[:, 1]]).all()


def test_someone_who_passes_three_cameras_can_have_several_links():
    people, numbers = np.repeat(np.arange(60), 3), np.tile([0, 1, 2], 60)
    vectors, cameras = site(people, numbers, 0.3)
    links = link_across_cameras(cross_camera_scores(vectors, cameras), cameras)
    assert len(links) > 60
    assert (people[links[:, 0]] == people[links[:, 1]]).all()


@pytest.mark.parametrize("repeats", [1, 4])
def test_loose_crops_are_grouped_only_where_people_repeat(repeats):
    people = np.repeat(np.arange(80), repeats)
    groups = join_within_cameras(*site(people, 0 * people, 0.5), np.ones_like(people), NO_PAIRS)
    together = (groups[:, None] == groups)[people[:, None] == people]
    assert together.all()
    assert len(set(groups)) >= 76


def test_confirmed_tracks_are_joined_within_a_camera_only():
    people, numbers = np.arange(40), np.arange(40) % 2
    groups = join_within_cameras(*site(people, numbers, 0.5), np.full(40, 3), np.array([[0, 2], [0, 1]]))
    assert groups[0] == groups[2]
    assert len(set(groups)) == 39


def test_the_loss_on_a_worked_case():
    loss = ProxyLoss(np.float32([[1, 0], [0, 1], [0, 1], [1, 0]]), np.array(["a", "a", "b", "b"]))
    right, wrong = np.log1p(np.exp([-1 / TEMPERATURE, 1 / TEMPERATURE]))
    crop, track = torch.tensor([[3.0, 0]]), torch.tensor([0])
    assert loss(crop, track).item() == pytest.approx(OWN_CAMERA_WEIGHT * right, abs=1e-5)
    loss.set_links(np.array([[0, 2], [0, 3]]))
    assert loss(crop, track).item() == pytest.approx(OWN_CAMERA_WEIGHT * right + wrong, abs=1e-4)
    loss(torch.tensor([[0, 2.0]]), track)
    assert loss.proxies[0].tolist() == pytest.approx([0.5**0.5] * 2)


@pytest.mark.parametrize(("noise", "verdict"), [(0.8, "better"), (3.0, "worse"), (None, "uncertain")])
def test_the_check_tells_the_less_noisy_model(noise, verdict):
    people, numbers = np.repeat(np.arange(400), 2), np.tile([0, 1], 400)
    before, cameras = site(people, numbers, 1.5)
    after = before if noise is None else site(people, numbers, noise, seed=1)[0]
    assert compare_models(before, after, cameras, np.arange(800) % 7 == 0).verdict == verdict
