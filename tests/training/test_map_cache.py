import pytest
import torch
from tiny import TINY

from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe
from resight.training.acceleration.map_cache import cached_maps, shared_map_cache


def network_of(recipe, seed):
    torch.manual_seed(seed)
    return build_network(resolve_recipe(recipe, TINY).network).eval()


@pytest.mark.parametrize("recipe", ["quick", "mgn"])
@torch.no_grad()
def test_frozen_stages_run_once_for_the_same_weights_and_pictures(recipe):
    first, twin, other = network_of(recipe, 0), network_of(recipe, 0), network_of(recipe, 1)
    images, other_images = torch.randn(2, 2, 3, 64, 32)
    for parameter in twin.trunk.conv4.parameters():  # This stage is not frozen.
        parameter.add_(0.1)
    calls = [(first, images), (twin, images), (other, images), (twin, other_images)]
    wanted, ran = [network(pictures).parts for network, pictures in calls], []
    for network in (first, twin, other):
        network.trunk.stem.register_forward_hook(lambda stem, *_: ran.append(stem))
    with shared_map_cache():
        for (network, pictures), parts in zip(calls, wanted, strict=True):
            with cached_maps(network, frozen_stages=3):
                torch.testing.assert_close(network(pictures).parts, parts, rtol=0, atol=0)
    first(images)
    assert ran == [network.trunk.stem for network in (first, other, twin, first)]
