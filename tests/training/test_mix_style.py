import numpy as np
import pytest
import torch
from tiny import TINY

import resight
from resight import ResightError
from resight.networks.network import CustomNetwork
from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe
from resight.training.data.mix_style import mix_styles, mix_styles_in_training


def styled_maps(count):
    """Picture k has mean k and deviation k + 1 in every channel."""
    torch.manual_seed(0)
    content = torch.nn.functional.instance_norm(torch.randn(count, 3, 8, 4))
    numbers = torch.arange(count)[:, None, None, None]
    return content, content * (numbers + 1) + numbers


def test_a_mixed_map_keeps_its_content_and_takes_mean_and_deviation_from_one_other():
    content, maps = styled_maps(50)
    mixed = mix_styles(maps, 1)
    deviation, mean = torch.std_mean(mixed, dim=(2, 3), correction=0)
    torch.testing.assert_close(torch.nn.functional.instance_norm(mixed), content, atol=1e-3, rtol=0)
    torch.testing.assert_close(deviation, mean + 1, atol=1e-2, rtol=0)
    assert mean.min() > -1e-3 and mean.max() < 49.001


@pytest.mark.parametrize("chance", [0, 0.5, 1])
def test_the_chance_is_that_of_a_batch(chance):
    _, maps = styled_maps(20)
    assert np.mean([not torch.equal(mix_styles(maps, chance), maps) for _ in range(200)]) == pytest.approx(
        chance, abs=0.1
    )


def test_most_maps_keep_their_style_or_take_the_others_whole():
    torch.manual_seed(0)
    maps = (torch.arange(2000) % 2.0)[:, None, None, None].expand(-1, 1, 2, 2)
    moved = (mix_styles(maps, 1) - maps).abs().mean(dim=(1, 2, 3))
    # Half of the maps meet one of their own style.
    assert (moved > 0.9).float().mean() == pytest.approx(0.22, abs=0.04)
    assert (moved < 0.1).float().mean() == pytest.approx(0.72, abs=0.04)


def test_styles_are_mixed_only_in_training():
    torch.manual_seed(0)
    network, images = build_network(resolve_recipe("quick", TINY).network), torch.randn(8, 3, 64, 32)
    for parameter in network.parameters():
        parameter.data.normal_()

    def repeats():
        return torch.equal(network(images).parts[0], network(images).parts[0])

    assert repeats()
    mix_styles_in_training(network, 1)
    assert not repeats()
    network.eval()
    assert repeats()


def test_a_run_that_mixes_styles_learns_otherwise_and_writes_a_steady_model(figures, query, tmp_path):
    for chance in (0, 1):
        resight.train(
            figures, out=tmp_path / str(chance), overrides=TINY | {"augment.mix_style": chance}, steps=2
        )
    plain, mixed = (resight.load(tmp_path / name) for name in "01")
    assert plain.info.fingerprint != mixed.info.fingerprint
    np.testing.assert_array_equal(mixed.embed([query]), mixed.embed([query]))


def test_a_network_without_resnets_stages_is_refused():
    with pytest.raises(ResightError, match="needs the stages of a ResNet"):
        mix_styles_in_training(CustomNetwork(torch.nn.Flatten(), (32, 32)), 0.5)
