from copy import deepcopy
from functools import partial

import pytest
import torch
from tiny import TINY

from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe
from resight.training import step
from resight.training.data.batches import Batch
from resight.training.losses.objective import Objective
from resight.training.optim.muon import Muon, orthogonalise, suits_muon


@pytest.mark.parametrize("wide", [True, False])
def test_singular_values_that_differ_twentyfold_end_near_one_and_keep_their_vectors(wide):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn((8, 30) if wide else (30, 8)), full_matrices=False)
    values = left.T @ orthogonalise(left * torch.logspace(-5, -6.3, 8) @ right) @ right.T
    assert 0.6 < values.diag().min() <= values.diag().max() < 1.3
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)


def stepped(gradient, layout=torch.contiguous_format):
    weights = torch.ones_like(gradient, memory_format=layout).requires_grad_()
    weights.grad = gradient.contiguous(memory_format=layout)
    Muon([{"params": [weights], "lr": 0.1}], weight_decay=0.5, precision=torch.float32).step()
    return weights.detach()


def test_a_step_goes_downhill_by_a_size_that_the_rate_alone_decides_in_any_layout():
    torch.manual_seed(0)
    gradient = torch.randn(6, 5, 3, 3)
    moved = stepped(gradient) - 0.95
    assert moved.square().mean().sqrt().item() == pytest.approx(0.02, rel=1e-3)
    assert torch.cosine_similarity(moved.flatten(), gradient.flatten(), dim=0) < -0.9
    torch.testing.assert_close(stepped(1e4 * gradient, torch.channels_last) - 0.95, moved)


def test_a_zero_gradient_leaves_only_the_decay():
    torch.testing.assert_close(stepped(torch.zeros(4, 4)), torch.full((4, 4), 0.95))


def test_stems_depthwise_kernels_and_norms_are_left_to_adam():
    shapes = [(64, 64, 3, 3), (16, 512), (64, 3, 7, 7), (64, 1, 3, 3), (64,), ()]
    assert [suits_muon(torch.empty(shape)) for shape in shapes] == [True, True, False, False, False, False]


def test_under_fp16s_scaler_the_scorer_learns_while_the_frozen_trunk_stays(monkeypatch):
    monkeypatch.setattr(step, "training_precision", lambda *_: torch.float16)
    monkeypatch.setattr(torch.amp, "GradScaler", partial(torch.amp.GradScaler, init_scale=8))
    overrides = {"augment.splice": 0, "p2g.share": 0.5, "p2g.freeze_trunk": True, "p2g.dropout": 0}
    recipe = resolve_recipe("compact", TINY | overrides)
    torch.manual_seed(0)
    network = build_network(recipe.network)
    take_step = step.TrainStep(recipe, network, Objective(recipe, network.parts, 4))
    trunk, scorer = deepcopy((network.state_dict(), take_step.objective.scorer))
    batch = Batch(torch.randint(256, (16, 64, 32, 3), dtype=torch.uint8), torch.arange(16) // 4)
    losses = []
    for _ in range(4):
        torch.manual_seed(0)
        losses.append(take_step(batch, 2, 1.0)["pair"])
    assert losses[-1] < losses[0]
    assert not take_step.objective.scorer.fusion.weight.equal(scorer.fusion.weight)
    torch.testing.assert_close(network.state_dict(), trunk, rtol=0, atol=0)
