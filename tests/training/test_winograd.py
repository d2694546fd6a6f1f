from copy import deepcopy

import pytest
import torch
from torch import nn

from resight.networks.network import CustomNetwork
from resight.recipes.schema import Recipe
from resight.training import learner, winograd
from resight.training.losses.objective import Objective


@pytest.mark.parametrize("shape", [(1, 3, 4, 4), (2, 5, 8, 4), (3, 2, 12, 16), (2, 3, 12, 6), (2, 3, 9, 3)])
def test_values_and_gradients_equal_the_direct_convolution(shape):
    torch.manual_seed(0)
    maps, kernels = torch.randn(shape, requires_grad=True), torch.randn(4, shape[1], 3, 3, requires_grad=True)
    wanted, found = nn.functional.conv2d(maps, kernels, padding=1), winograd.convolve(maps, kernels)
    upstream = torch.randn_like(wanted)
    gradients = [torch.autograd.grad(output, (maps, kernels), upstream) for output in (wanted, found)]
    torch.testing.assert_close((found, *gradients[1]), (wanted, *gradients[0]), atol=5e-4, rtol=1e-4)


@pytest.mark.parametrize("sides", [(12, 6), (24, 12)])
def test_in_bf16_the_error_is_about_two_percent(sides):
    torch.manual_seed(0)
    maps, kernels = torch.randn(2, 128, *sides).relu(), torch.randn(8, 128, 3, 3)
    wanted = nn.functional.conv2d(maps, kernels, padding=1)
    with torch.autocast("cpu", torch.bfloat16):
        found = winograd.convolve(maps, kernels)
    assert (found - wanted).norm() < 0.03 * wanted.norm()


@pytest.mark.parametrize(
    ("changes", "side", "training", "used"),
    [
        ({}, 4, True, True),
        ({}, 4, False, False),
        ({}, 6, True, True),
        ({}, 7, True, False),
        ({"stride": 2}, 4, True, False),
        ({"groups": 2}, 4, True, False),
        ({"bias": True}, 4, True, False),
    ],
)
def test_only_the_layers_that_fit_use_it_and_none_changes(monkeypatch, changes, side, training, used):
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *both: calls.append(1) or convolve(*both))
    torch.manual_seed(0)
    plain = nn.Conv2d(128, 8, 3, **{"padding": 1, "bias": False} | changes).train(training)
    fast, maps = deepcopy(plain), torch.randn(2, 128, side, side)
    winograd.accelerate(fast)
    torch.testing.assert_close(fast(maps), plain(maps), atol=1e-4, rtol=1e-4)
    assert bool(calls) == used


@pytest.mark.parametrize(
    ("precision", "asked", "used"),
    [(torch.float32, False, True), (torch.bfloat16, False, False), (torch.bfloat16, True, True)],
)
def test_in_bf16_only_a_recipe_that_asks_uses_it(monkeypatch, precision, asked, used):
    accelerated = []
    monkeypatch.setattr(learner, "accelerate", accelerated.append)
    monkeypatch.setattr(learner, "best_device", lambda: torch.device("cpu"))
    monkeypatch.setattr(learner, "fast_precision", lambda _: precision)
    recipe, network = Recipe(optimizer={"winograd": asked}), CustomNetwork(nn.Flatten(), (2, 2))
    learner.Learner(recipe, network, Objective(recipe, network.parts, 2))
    assert bool(accelerated) == used
