import pytest
import torch
from safetensors.torch import save_file
from timm import create_model
from tiny import TINY

import resight
from resight import ResightError
from resight.formats.model_info import ModelInfo
from resight.networks.pooling import Pooling
from resight.networks.settings import NetworkSettings
from resight.networks.weights import build_network, stored_settings
from resight.recipes.files import resolve_recipe
from resight.studies.plan import REDUCED_ARM
from resight.training.losses.objective import Objective
from resight.training.run import Run
from resight.training.start import StartingModel, initial_network


@pytest.mark.parametrize("backbone", ["resnest14d", "test_efficientnet", "test_convnext", "test_vit"])
def test_the_best_recipe_trains_every_layer_of_any_family_from_a_local_file(backbone, tmp_path):
    source = create_model(backbone).state_dict()
    save_file(source, tmp_path / "weights.safetensors")
    settings = {"backbone": backbone, "weights": str(tmp_path / "weights.safetensors"), "size": [96, 32]}
    recipe = resolve_recipe("best", {"network": settings})
    network = build_network(recipe.network)
    first_kernel = next(weight for weight in network.parameters() if weight.ndim == 4)
    assert torch.equal(first_kernel, next(weight for weight in source.values() if weight.ndim == 4))
    features = network(torch.randn(4, 3, 96, 32))
    sum(Objective(recipe, network.parts, 2)(features, torch.tensor([0, 0, 1, 1]), 1).values()).backward()
    assert all(
        weight.grad.any() for weight in (first_kernel, network.gate.weigh.weight, network.pool.exponent)
    )


def test_stages_of_another_family_cannot_be_frozen():
    with pytest.raises(ResightError, match="no stages to replace or freeze"):
        build_network(NetworkSettings(backbone="test_vit", weights="random", frozen_stages=2))


def test_conv5_can_be_cut_to_its_first_blocks():
    whole, cut = (build_network(NetworkSettings(weights="random", conv5_blocks=n)) for n in (0, 1))
    dropped = whole.state_dict().keys() - cut.state_dict().keys()
    assert {name[: len("trunk.conv5.1")] for name in dropped} == {"trunk.conv5.1"}


def test_another_design_can_start_from_a_trained_models_stages(tmp_path):
    recipe = resolve_recipe("mgac", REDUCED_ARM)
    start = StartingModel.for_backbone(recipe.network, Run(tmp_path))
    network = initial_network(recipe, start, resuming=False)
    assert torch.equal(network.trunk.stem[0].weight, start.weights["trunk.stem.0.weight"].float())
    for branch in network.branches:
        assert torch.equal(branch.conv4[0].conv2.weight, start.weights["trunk.conv4.1.conv2.weight"].float())
        assert (branch.conv5[0].conv2.in_channels, branch.conv5[0].conv3.out_channels) == (128, 512)
    with pytest.raises(ResightError, match="bundled does not fit resnet34 at conv2"):
        initial_network(resolve_recipe("mgac", REDUCED_ARM, {"network.backbone": "resnet34"}), start, False)


def test_a_network_from_a_later_release_is_refused():
    info = ModelInfo("f", (32, 32), (), recipe={"network": {"conv6_blocks": 1}})
    with pytest.raises(ResightError, match="Upgrade Resight"):
        stored_settings(info, "later.safetensors")


def test_gem_is_the_cubic_mean_at_first():
    whole, top = Pooling("gem")(torch.tensor([[[[1.0, 2.0], [0.0, 3.0]]]]), [(0, 1), (0, 0.5)])
    assert (whole.item(), top.item()) == pytest.approx((9 ** (1 / 3), 4.5 ** (1 / 3)))


def test_a_model_names_its_starting_weights_but_not_their_folder(figures, tmp_path):
    save_file(create_model("test_resnet").state_dict(), start := tmp_path / "start.safetensors")
    run = resight.train(
        figures, out=tmp_path / "run", overrides=TINY | {"network.weights": str(start)}, steps=1
    ).run
    assert resight.load(run).info.recipe["network"]["weights"] == "start.safetensors"
