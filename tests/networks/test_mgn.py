import pytest
import torch
from tiny import TINY

import resight
from resight.errors import ResightError
from resight.networks.network import Descriptor
from resight.networks.pooling import Pooling
from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe
from resight.training.losses.objective import Objective


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def full_size(name):
    recipe = resolve_recipe(name)
    with torch.device("meta"):
        network = build_network(recipe.network, pretrained=False)
        return network, Objective(recipe, network.parts, 751)


def test_parameter_counts():
    (mgn, classifiers), (mga, _) = full_size("mgn"), full_size("mgac")
    assert count(mgn) == 68_807_744
    assert count(mgn) + count(classifiers) == 70_351_800
    assert count(mga) - count(mgn) == 1_673_864


def test_shapes_at_the_papers_size():
    network, _ = full_size("mgac")
    images = torch.zeros(2, 3, 384, 128, device="meta")
    shared = network.trunk(images)
    assert shared.shape[1:] == (1024, 24, 8)
    assert [branch(shared).shape[2:] for branch in network.branches] == [(12, 4), (24, 8), (24, 8)]
    assert network.gate.weigh.out_features == 8
    assert torch.cat(full_size("mgn")[0](images).parts, 1).shape == (2, 2048)


def test_stripes_are_pooled_top_first():
    rows = torch.arange(24.0).reshape(1, 1, 24, 1)
    spans = [(0, 1), (0, 1 / 3), (1 / 3, 2 / 3), (2 / 3, 1)]
    assert [z.item() for z in Pooling("max")(rows, spans)] == [23, 7, 15, 23]
    assert [z.item() for z in Pooling("average")(rows, spans)] == [11.5, 3.5, 11.5, 19.5]


def first_losses(name, overrides=None):
    images = torch.randn(8, 3, 64, 32, generator=torch.Generator().manual_seed(0))
    torch.manual_seed(0)
    recipe = resolve_recipe(name, TINY, overrides or {})
    network = build_network(recipe.network)
    objective = Objective(recipe, network.parts, 2, teacher_width=network.parts[-1].stop)
    return network, objective(network(images), torch.arange(8) // 4, stage=1)


def test_mga_starts_as_mgn_and_only_its_own_loss_trains_the_gate():
    (_, ungated), (network, terms) = first_losses("mgn"), first_losses("mgac")
    gate_loss = terms.pop("gate")
    assert terms == ungated
    sum(terms.values()).backward(retain_graph=True)
    assert network.gate.weigh.bias.grad is None
    gate_loss.backward()
    # The loss is scale-free: it moves the weights against each other, and not all together.
    gradient = network.gate.weigh.bias.grad
    assert gradient.all() and gradient.sum().abs() < 1e-3 * gradient.abs().sum()


def test_a_recipe_with_the_pairwise_loss_does_not_get_it_again_for_its_gate():
    (_, ungated), (network, terms) = (first_losses(name, {"loss.pairwise": 0.5}) for name in ("mgn", "mgac"))
    assert terms == ungated
    terms["pairwise"].backward()
    assert network.gate.weigh.bias.grad.all()


def test_a_run_without_labels_has_no_gate_loss():
    assert first_losses("mgac", {"loss.identity": 0, "loss.triplet": 0})[1] == {}


def test_trained_weights_stay_away_from_0_and_1_and_differ_between_pictures(mgac_run, gallery):
    weights = resight.load(mgac_run).outputs(sorted(gallery.iterdir()))["gate"]
    assert 0.02 < weights.min() < weights.max() < 0.98
    assert weights.std(axis=0).max() > 0.005


def test_the_gate_scales_each_part_in_float32():
    network, images = first_losses("mgac")[0], torch.randn(8, 3, 64, 32)
    torch.nn.init.normal_(network.gate.weigh.weight)
    with torch.autocast("cpu", torch.bfloat16):
        assert (
            network.gate([torch.randn(2, network.gate.reductions[0][0].in_features)] * 3).dtype
            == torch.float32
        )
    vector, weights = Descriptor(network)(images)
    network.gate = None
    (ungated,) = Descriptor(network)(images)
    torch.testing.assert_close(vector, ungated * weights.repeat_interleave(16, dim=1))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"network.backbone": "resnet5O"}, "timm has no model"),
        ({"network.weights": "missing.safetensors"}, "does not exist"),
        ({"network.weights": __file__}, "could not be loaded"),
        ({"network.bottleneck": "bilinear"}, "replaces bottleneck blocks"),
    ],
)
def test_a_backbone_that_cannot_be_had_is_an_error(overrides, cause):
    with pytest.raises(ResightError, match=cause):
        build_network(resolve_recipe("quick", TINY, overrides).network)
