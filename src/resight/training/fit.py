"""From a recipe and labelled datasets to a run folder with a model in it."""

import sys
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import Module

from resight.data.images import check_images
from resight.data.samples import Dataset
from resight.embedding.files import weights_file
from resight.errors import ResightError
from resight.progress import log
from resight.recipes.schema import Recipe
from resight.training.code_hash import code_hash
from resight.training.data.batches import BatchLoader, PixelCache
from resight.training.data.sampling import IdentitySampler
from resight.training.data.splits import TrainingData, joined_labels, prepare
from resight.training.distributed import Distributed
from resight.training.losses.objective import CustomLoss, Objective
from resight.training.losses.teacher import Teacher, width_to_learn
from resight.training.model_files import has_model, training_record, write_model_files
from resight.training.run import Position, Run, RunRecord
from resight.training.start import StartingModel, initial_network, initial_normalisation
from resight.training.step import TrainStep
from resight.training.trainer import Trainer
from resight.training.validation import validate

__all__ = ["CustomLoss", "Module", "fit"]


def fit(
    recipe: Recipe,
    datasets: Sequence[Dataset],
    run: Run,
    distributed: Distributed,
    *,
    deadline: float,
    start: StartingModel | None = None,
    teacher_model: str | Path | None = None,
    custom_network: Module | None = None,
    custom_loss: CustomLoss | None = None,
) -> tuple[bool, Position]:
    """Train until the schedule or `deadline` ends. Returns whether the run is complete, and its position."""
    if distributed.is_main:
        run.check_usable()
    teacher_file = None if teacher_model is None else weights_file(teacher_model)
    data = _prepare_each(datasets, recipe)
    paths = [sample.path for each in data for sample in each.training]
    labels, cameras, sources = joined_labels(data)
    sampler = IdentitySampler(labels, cameras, recipe.batch, recipe.seed, sources)
    loader = BatchLoader(recipe, sampler, PixelCache(paths.__getitem__, recipe.network.size), distributed)

    with run.claimed(distributed):
        teacher = Teacher(teacher_file) if teacher_file else None
        record = RunRecord(
            datasets=[dataset.root for dataset in datasets],
            inputs=_inputs(data, start, teacher, custom_network, custom_loss),
            normalisation=initial_normalisation(recipe, start),
            code=_code_hashes(custom_network, custom_loss),
        )
        normalisation = run.begin(recipe, record, distributed).normalisation

        torch.manual_seed(recipe.seed)
        network = initial_network(recipe, start, run.started, deepcopy(custom_network))
        loss = deepcopy(custom_loss) if isinstance(custom_loss, Module) else custom_loss
        teacher_width = width_to_learn(teacher, network.parts[-1].stop, recipe.loss)
        objective = Objective(recipe, network.parts, sampler.identities, loss, teacher_width)
        step = TrainStep(recipe, network, objective, distributed, teacher, normalisation)
        log.info(
            f"Training on {len(paths)} pictures of {sampler.identities} identities, validating on "
            f"{sum(len(each.validation) for each in data)}; {step.device.type}, "
            f"{str(step.precision).removeprefix('torch.')}."
        )

        validates = any(each.protocol for each in data)
        trainer = Trainer(step, loader, run, start, partial(validate, step, data) if validates else None)
        had_finished = trainer.progress >= 1 and has_model(run.folder)
        finished = trainer.train(deadline)

        if finished and not had_finished and distributed.is_main:
            training = training_record(
                _describe_data(data),
                seen=check_images(list(dict(zip(labels.tolist(), paths, strict=True)).values())),
                position=trainer.position,
                started_from=start.info if start else None,
                taught_by=teacher.info if teacher else None,
            )
            write_model_files(run.folder, step, training, paths)
        distributed.barrier()
    return finished, trainer.position


def _prepare_each(datasets: Sequence[Dataset], recipe: Recipe) -> list[TrainingData]:
    roots = [dataset.root.resolve() for dataset in datasets]
    if twice := [root for root in roots if roots.count(root) > 1]:
        raise ResightError(
            f"{twice[0]} is given twice, so its people would count as strangers. Give it once."
        )
    return [prepare(dataset, recipe.validation) for dataset in datasets]


def _inputs(
    data: Sequence[TrainingData],
    start: StartingModel | None,
    teacher: Teacher | None,
    network: Module | None,
    loss: CustomLoss | None,
) -> dict[str, str]:
    """What decides the run besides its recipe, in words that a refusal to resume can show."""
    inputs = {"training pictures": " + ".join(each.content_hash for each in data)}
    if start:
        inputs["starting model"] = start.info.fingerprint
    if teacher:
        inputs["teacher"] = teacher.info.fingerprint
    for name, custom in (("custom network", network), ("custom loss", loss)):
        if isinstance(custom, Module):
            parameters = sum(parameter.numel() for parameter in custom.parameters())
            inputs[name] = f"{type(custom).__name__} of {parameters} parameters"
        elif custom is not None:
            inputs[name] = getattr(custom, "__name__", type(custom).__name__)
    return inputs


def _code_hashes(network: Module | None, loss: CustomLoss | None) -> dict[str, str]:
    # Bytecode differs between Python's versions, so only hashes made by the same one can be compared.
    python = "Python {}.{}".format(*sys.version_info)
    given = {"network": network, "loss": loss}
    return {
        f"the custom {name}'s code ({python})": code_hash(each)
        for name, each in given.items()
        if each is not None
    }


def _describe_data(data: Sequence[TrainingData]) -> dict[str, Any]:
    datasets: list[dict[str, Any]] = [
        {
            "data": each.dataset.layout,
            "terms": each.dataset.terms,
            "images": len(each.training),
            "identities": each.identities,
        }
        for each in data
    ]
    return {
        "data": " + ".join(each["data"] for each in datasets),
        "terms": " ".join(dict.fromkeys(each["terms"] for each in datasets if each["terms"])),
        "images": sum(each["images"] for each in datasets),
        "identities": sum(each["identities"] for each in datasets),
        "datasets": datasets,
    }
