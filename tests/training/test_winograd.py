import pytest
import torch
from torch import nn

from resight.recipes.schema import Recipe
from resight.training.acceleration import winograd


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
    ("changes", "side", "used"),
    [
        ({}, 4, True),
        ({}, 6, True),
        ({}, 7, False),
        ({"stride": 2}, 4, False),
        ({"groups": 2}, 4, False),
        ({"bias": True}, 4, False),
    ],
)
def test_only_the_layers_that_fit_use_it_and_none_changes(monkeypatch, changes, side, used):
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *both: calls.append(1) or convolve(*both))
    torch.manual_seed(0)
    layer, maps = (
        nn.Conv2d(128, 8, 3, **{"padding": 1, "bias": False} | changes),
        torch.randn(2, 128, side, side),
    )
    with winograd.WinogradMode():
        fast = layer(maps)
    torch.testing.assert_close(fast, layer(maps), atol=1e-4, rtol=1e-4)
    assert len(calls) == used


@pytest.mark.parametrize(
    ("precision", "kind", "asked", "used"),
    [
        (torch.float32, "groups", None, True),
        (torch.float32, "groups", False, False),
        (torch.float32, "custom", None, False),
        (torch.bfloat16, "groups", None, False),
        (torch.bfloat16, "groups", True, True),
    ],
)
def test_a_recipe_is_obeyed_and_unset_means_built_in_networks_in_float32(
    monkeypatch, precision, kind, asked, used
):
    monkeypatch.setattr("resight.training.acceleration.precision.fast_precision", lambda _: precision)
    recipe = Recipe(optimizer={"winograd": asked}, network={"kind": kind})
    context = winograd.fast_convolutions(recipe, torch.device("cpu"))
    assert isinstance(context, winograd.WinogradMode) == used
