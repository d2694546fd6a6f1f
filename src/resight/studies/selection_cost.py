"""The work that hard sample selection is meant to shorten, as jobs to time."""

from collections.abc import Callable
from pathlib import Path

import torch

from resight.networks.network import Features
from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe
from resight.recipes.schema import Recipe
from resight.training.losses.objective import Objective
from resight.training.losses.p2g import walk_losses


def selection_jobs(recipe_file: Path) -> dict[str, Callable[[], None]]:
    """Forward and backward passes of the walk alone, and of all the losses, with and without selection."""
    jobs: dict[str, Callable[[], None]] = {}
    for samples, hard in (("all samples", False), ("hard samples", True)):
        walk, losses = _jobs(resolve_recipe(recipe_file, {"p2g.hard_samples": hard}))
        jobs |= {f"Walk on {samples}: ms per step": walk, f"All losses with {samples}: ms per step": losses}
    return jobs


def _jobs(recipe: Recipe) -> tuple[Callable[[], None], Callable[[], None]]:
    with torch.device("meta"):
        parts = build_network(recipe.network, pretrained=False).parts
    labels = torch.arange(recipe.batch.identities).repeat_interleave(recipe.batch.images)
    vectors = [torch.randn(len(labels), part.stop - part.start, requires_grad=True) for part in parts]
    objective = Objective(recipe, parts, recipe.batch.identities)
    scorer = objective.scorer
    assert scorer is not None
    logits = scorer(vectors).detach().requires_grad_()

    def walk() -> None:
        torch.autograd.backward(
            [*walk_losses(logits, labels, recipe.batch.images, scorer, recipe.p2g).values()]
        )

    def losses() -> None:
        torch.autograd.backward([*objective(Features(vectors), labels, 2).values()])

    return walk, losses
