"""What a run starts from: its recipe, and either a backbone's weights or a trained model's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from resight.embedding.files import PACKAGED, weights_file
from resight.errors import ResightError
from resight.formats.model_info import ModelInfo
from resight.networks.backbone import backbone_normalisation
from resight.networks.network import CustomNetwork, Network
from resight.networks.settings import NetworkSettings
from resight.networks.weights import (
    build_network,
    is_resight_model,
    load_weights,
    read_weights,
    stored_settings,
)
from resight.progress import log
from resight.recipes.files import layered, read_recipe, recipe_names, resolve_recipe
from resight.recipes.schema import Recipe
from resight.training.data.augmentation import IMAGENET, Normalisation
from resight.training.run import Run

# These recipes are schedules for whatever network they are given.
FOR_ANY_NETWORK = ("quick", "adapt")
# The parts of a network for which the other built-in recipes are named.
DEFINING_KEYS = ("kind", "gate", "bottleneck")


@dataclass(frozen=True)
class StartingModel:
    """A trained model to fine-tune. With `stages_only`, another network takes just its trunk's stages."""

    path: Path
    weights: Mapping[str, Tensor]
    info: ModelInfo
    stages_only: bool = False

    @classmethod
    def read(cls, source: str | Path) -> StartingModel:
        path = weights_file(source)
        return cls(path, *read_weights(path))

    @classmethod
    def for_backbone(cls, settings: NetworkSettings, run: Run) -> StartingModel | None:
        """The Resight model that `network.weights` names, or None if it names timm's weights."""
        source = settings.weights
        if source in ("pretrained", "random") or settings.kind == "custom":
            return None
        if source in PACKAGED or Path(source).is_dir() or is_resight_model(Path(source)):
            return replace(cls.read(run.source("starting model", source)), stages_only=True)
        return None

    @torch.no_grad()
    def average_into(self, network: Network, share: float) -> None:
        """Move a fine-tuned network's weights this share of the way back to this model's (WiSE-FT).

        It keeps most of what was learned, and regains much of what was lost on other cameras.
        """
        if not self.stages_only:
            for name, tensor in network.state_dict().items():
                if tensor.is_floating_point():
                    tensor.lerp_(self.weights[name].to(tensor), share)


def recipe_for(
    source: str | Path,
    overrides: Sequence[Mapping[str, Any]],
    start: StartingModel | None,
    custom_network: bool = False,
) -> Recipe:
    """The recipe of a run. A starting model brings its own `[network]` table, but for what is frozen."""
    network = {}
    if start:
        network = stored_settings(start.info, start.path).model_dump(exclude={"frozen_stages"})
        asked = read_recipe(source)
        if source not in recipe_names():  # What a user's own file states, holds.
            network = {key: value for key, value in network.items() if f"network.{key}" not in asked}
        elif source not in FOR_ANY_NETWORK:
            _check_same_design(str(source), layered(asked, *overrides), network, start.path)
    if custom_network:
        network |= {"kind": "custom", "gate": False}
    recipe = resolve_recipe(source, {"network": network}, *overrides)
    if start and start.info.scorer and not recipe.p2g.share:
        log.warning("This recipe has no [p2g] stage, so the new model will have no pair scorer.")
    if recipe.schedule.keep_start and not start:
        log.warning("This recipe is for fine-tuning, and schedule.keep_start does nothing without --from.")
    if recipe.network.members and not start:
        raise ResightError("A joined network is made by `resight export --join`. Give that file with --from.")
    if recipe.p2g.share == 1 and recipe.p2g.freeze_trunk and not start:
        raise ResightError(
            "The second stage alone, on a frozen trunk, needs a trained one. Give --from MODEL."
        )
    return recipe


def _check_same_design(name: str, asked: Mapping[str, Any], found: Mapping[str, Any], path: Path) -> None:
    """`--recipe mgac --from RUN` must not train a network with no gate because RUN has none."""
    for key in DEFINING_KEYS:
        wanted = asked.get(f"network.{key}", getattr(NetworkSettings(), key))
        if wanted != found[key]:
            theirs = str(found[key]).lower()
            raise ResightError(
                f"The recipe {name} has network.{key} = {str(wanted).lower()}, and {path} has {theirs}. "
                f"Leave out --from or --recipe, or keep the model's with --set network.{key}={theirs}."
            )


def initial_network(
    recipe: Recipe, start: StartingModel | None, resuming: bool, custom: nn.Module | None = None
) -> Network:
    """A backbone's pretrained weights are fetched only if no checkpoint or model will replace them."""
    if start and start.stages_only:
        return build_network(recipe.network, pretrained=False, trained=start.weights)
    network: Network
    if custom is None:
        network = build_network(recipe.network, pretrained=not (resuming or start))
    else:
        network = CustomNetwork(custom, recipe.network.size)
    if start:
        load_weights(network, start.weights, start.path)
    return network


def initial_normalisation(recipe: Recipe, start: StartingModel | None) -> Normalisation:
    """The scaling of pixels that the starting weights were trained with."""
    if start:
        return Normalisation(start.info.mean, start.info.std)
    if recipe.network.kind == "custom":
        return IMAGENET
    return Normalisation(*backbone_normalisation(recipe.network.backbone))
