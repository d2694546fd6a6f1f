import pytest
import torch
from tiny import TINY

from resight.networks.bilinear import ChannelFusion
from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe
from resight.training.data.augmentation import augment
from resight.training.data.batches import Batch
from resight.training.losses.objective import Objective
from resight.training.optim.optimizers import make_optimizers
from resight.training.step import TrainStep

BOTTLENECKS = TINY | {"network.conv5_width": 4, "network.width": 0, "network.size": [64, 32]}


def new_step(overrides):
    torch.manual_seed(0)
    recipe = resolve_recipe("bilinear-p2g", BOTTLENECKS, overrides)
    network = build_network(recipe.network)
    return TrainStep(recipe, network, Objective(recipe, network.parts, 2))


def batch():
    return Batch(torch.randint(256, (8, 64, 32, 3), dtype=torch.uint8), torch.arange(8) // 4)


@pytest.mark.parametrize(("identity_parts", "decay"), [("global", 5e-4), ("all", 0.05)])
def test_no_part_of_a_trained_vector_is_dead(identity_parts, decay):
    """If scales decayed too, these steps would leave every local group a spread under 0.06."""
    step = new_step(
        {"loss.identity_parts": identity_parts, "optimizer.rate": 0.03, "optimizer.weight_decay": decay}
    )
    for rate in [1.0] * 40 + [0.0] * 20:  # The last steps let the norms' running statistics settle.
        step(batch(), stage=1, rate=rate)
    images = augment(torch.cat([batch().pixels for _ in range(4)]), step.recipe.augment, step.normalisation)
    # In training mode, a neck's batch norm would stretch even a dead trunk's output to unit spread.
    for part in step.network.eval()(images).parts:
        assert part.std(dim=0).median() > 0.2


def test_the_bilinear_gamma_does_not_decay():
    step = new_step({})
    (gamma,) = (layer.gamma for layer in step.network.modules() if isinstance(layer, ChannelFusion))
    adam = make_optimizers(step.recipe, step.network, step.objective, torch.float32)["optimizer"]
    kernel, before = step.network.trunk.conv5[0].expand[0].weight, gamma.item()
    kernel_norm = kernel.norm().item()
    gamma.grad, kernel.grad = torch.zeros_like(gamma), torch.zeros_like(kernel)
    adam.step()
    assert gamma.item() == before
    assert kernel.norm().item() < kernel_norm


def test_a_checkpoint_from_when_everything_decayed_keeps_its_moments():
    old, new = new_step({}), new_step({})
    old._optimizers = make_optimizers(old.recipe, old.network, old.objective, torch.float32, decay_all=True)
    old(batch(), stage=1, rate=1.0)
    new.load_state_dict(old.state_dict())
    before, after = (step._optimizers["optimizer"] for step in (old, new))
    for earlier, later in zip(old.network.parameters(), new.network.parameters(), strict=True):
        torch.testing.assert_close(after.state[later], before.state[earlier])
    assert {group["weight_decay"] for group in after.param_groups} == {0, 5e-4}
