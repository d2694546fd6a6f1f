"""The model files of a finished run, and what they say about themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from resight.data.images import Picture
from resight.data.splits import spread_sample
from resight.embedding.files import ONNX_NAME, WEIGHTS_NAME
from resight.export.writing import write_model
from resight.formats.atomic import atomic_path
from resight.formats.model_info import ModelInfo, with_sources
from resight.networks.weights import fingerprint, serialise_weights
from resight.recipes.files import as_tables
from resight.training.run import Position
from resight.training.step import TrainStep

CHECK_PICTURES = 7
# The product of two larger numbers is a normal float32.
DECAYED = 1e-18


def describe(step: TrainStep) -> ModelInfo:
    """What a model file would say of the network as it stands."""
    recipe, network, scorer = step.recipe, step.network, step.objective.scorer
    tables = as_tables(recipe)
    # A model is shared, and the user's folders are not.
    tables["network"]["weights"] = Path(recipe.network.weights).name
    return ModelInfo(
        fingerprint=fingerprint(network, recipe.network),
        size=recipe.network.size,
        parts=network.parts,
        mean=step.normalisation.mean,
        std=step.normalisation.std,
        mirror=recipe.network.mirror,
        outputs=network.outputs,
        scorer=scorer.stored(recipe.p2g.walk_weight, recipe.p2g.shortlist) if scorer else None,
        recipe=tables,
    )


def training_record(
    data: Mapping[str, Any], seen: Sequence[str], position: Position, **sources: ModelInfo | None
) -> dict[str, Any]:
    """A model's `training` field. `data` says what the training data was, and gives its terms."""
    return with_sources({**data, "steps": position.step, "seconds": round(position.seconds)}, seen, **sources)


def has_model(folder: Path) -> bool:
    return (folder / ONNX_NAME).exists() and (folder / WEIGHTS_NAME).exists()


def write_model_files(
    folder: Path, step: TrainStep, training: dict[str, Any], pictures: Sequence[Picture]
) -> None:
    """Write the safetensors file, then the ONNX file, which is checked on some of `pictures`."""
    # Adam's decay takes the kernel of a unit that never fires down to denormal numbers within a few thousand
    # steps, and many CPUs are slow on those.
    for tensor in filter(torch.is_floating_point, step.tensors()):
        tensor.masked_fill_(tensor.abs() < DECAYED, 0)
    info = replace(describe(step), training=training)
    with atomic_path(folder / WEIGHTS_NAME) as scratch:
        scratch.write_bytes(serialise_weights(step.network, info, half=False))
    write_model(folder / ONNX_NAME, step.network, info, spread_sample(pictures, CHECK_PICTURES))
