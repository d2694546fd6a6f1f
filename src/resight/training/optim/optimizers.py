"""A recipe's optimisers, with a learning rate for each group of layers."""

from typing import Any

import torch
from torch import nn

from resight.networks.backbone import stages_of
from resight.networks.network import Network
from resight.recipes.schema import Recipe
from resight.training.losses.objective import Objective
from resight.training.optim.muon import Muon, suits_muon


def make_optimizers(
    recipe: Recipe, network: Network, objective: Objective, precision: torch.dtype, decay_all: bool = False
) -> dict[str, torch.optim.Optimizer]:
    """Adam or one of its variants, and Muon for the kernels if the recipe asks, by their checkpoint keys.

    Each parameter group has a `base_rate`, which the schedule's factor multiplies.

    Args:
        decay_all: Group the parameters as releases up to 0.4.0 did, to read their checkpoints.
    """
    settings = recipe.optimizer
    factors = dict.fromkeys([*network.parameters(), *objective.parameters()], 1.0)
    for module, factor in (
        (nn.ModuleList(stages_of(network, ("conv5",))), settings.conv5_factor),
        (objective.classifiers, settings.classifier_factor),
        (objective.scorer or nn.Identity(), recipe.p2g.scorer_factor),
    ):
        factors |= dict.fromkeys(module.parameters(), factor)

    def groups(parameters: list[nn.Parameter]) -> list[dict[str, Any]]:
        return [
            {"params": [p for p in parameters if factors[p] == factor], "base_rate": settings.rate * factor}
            for factor in sorted(set(factors.values()))
        ]

    kernels = {p for p in network.parameters() if settings.kind == "muon" and suits_muon(p)}
    decays_in_gradient = settings.kind in ("adam", "amsgrad")
    # Adam adds the decay to the gradient and normalises the sum. A scale that the loss barely depends on,
    # such as a neck's or the bilinear γ, would then fall to zero at the full learning rate.
    spared = [p for p in factors if p.ndim <= 1 and decays_in_gradient and not decay_all]
    spared_groups = [group | {"weight_decay": 0.0} for group in groups(spared)] if spared else []
    elsewhere = kernels.union(spared)
    adam = (torch.optim.Adam if decays_in_gradient else torch.optim.AdamW)(
        groups([p for p in factors if p not in elsewhere]) + spared_groups,
        weight_decay=settings.weight_decay,
        amsgrad=settings.kind == "amsgrad",
        fused=True,
    )
    if not kernels:
        return {"optimizer": adam}
    # Small gradients would vanish in fp16.
    muon_precision = torch.bfloat16 if precision == torch.bfloat16 else torch.float32
    muon = Muon(groups([p for p in factors if p in kernels]), settings.weight_decay, muon_precision)
    return {"optimizer": adam, "muon": muon}
