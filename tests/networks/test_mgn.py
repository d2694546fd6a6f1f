import pytest
import torch
from tiny import TINY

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
    parts, gate = network(images)
    assert (torch.cat(parts, 1).shape, gate.shape) == ((2, 2048), (2, 8))


def test_stripes_are_pooled_top_first():
    rows = torch.arange(24.0).reshape(1, 1, 24, 1)
    spans = [(0, 1), (0, 1 / 3), (1 / 3, 2 / 3), (2 / 3, 1)]
    assert [z.item() for z in Pooling("max")(rows, spans)] == [23, 7, 15, 23]
    assert [z.item() for z in Pooling("average")(rows, spans)] == [11.5, 3.5, 11.5, 19.5]


def test_the_gate_scales_each_part_and_every_weight_gets_a_gradient():
    torch.manual_seed(0)
    recipe = resolve_recipe("mgac", TINY)
    network, images = build_network(recipe.network), torch.randn(8, 3, 64, 32)
    terms = Objective(recipe, network.parts, 2)(network(images), torch.arange(8) // 4, stage=1)
    terms["triplet"].backward(retain_graph=True)
    assert network.gate.weigh.bias.grad is None
    terms["identity"].backward()
    assert all(parameter.grad.any() for parameter in network.gate.parameters())
    assert network.gate.weigh.bias.grad.all()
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
