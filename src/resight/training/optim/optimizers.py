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
    recipe: Recipe, network: Network, objective: Objective, precision: torch.dtype
) -> dict[str, torch.optim.Optimizer]:
    """Adam or one of its variants, and Muon for the kernels if the recipe asks, by their checkpoint keys.

    Each parameter group has a `base_rate`, which the schedule's factor multiplies.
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
    adam = (torch.optim.Adam if settings.kind in ("adam", "amsgrad") else torch.optim.AdamW)(
        groups([p for p in factors if p not in kernels]),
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
