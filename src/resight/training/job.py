"""From a recipe and a dataset to a run folder with a model in it."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch.nn import Module

from resight.data.images import check_images
from resight.data.samples import Dataset
from resight.data.splits import spread_sample
from resight.embedding.files import ONNX_NAME, WEIGHTS_NAME, weights_file
from resight.errors import ResightError
from resight.export.writing import write_model
from resight.formats.atomic import atomic_path
from resight.formats.model_info import ModelInfo
from resight.networks.network import CustomNetwork, Network
from resight.networks.weights import (
    build_network,
    load_weights,
    read_weights,
    serialise_weights,
    stored_settings,
)
from resight.progress import log
from resight.recipes.files import read_recipe, recipe_names, resolve_recipe
from resight.training.data.splits import TrainingData, prepare
from resight.training.distributed import join_team
from resight.training.learner import Learner
from resight.training.loop import Loop
from resight.training.losses.objective import CustomLoss, Objective
from resight.training.losses.teacher import Teacher
from resight.training.run import Position, Run
from resight.training.validation import describe

__all__ = ["CustomLoss", "Job", "Module"]

CHECK_PICTURES = 7


class Job:
    """A resolved recipe, with the weights and the Python objects that it starts from."""

    def __init__(
        self,
        recipe: str | Path,
        overrides: Sequence[Mapping[str, Any]],
        from_model: str | Path | None,
        teacher: str | Path | None,
        network: Module | None,
        loss: CustomLoss | None,
    ):
        self._network, self._loss = deepcopy(network), deepcopy(loss) if isinstance(loss, Module) else loss
        self.team = join_team()
        self._start_file = None if from_model is None else weights_file(from_model)
        self._teacher_file = None if teacher is None else weights_file(teacher)
        self._start: ModelInfo | None = None
        inherited = {}
        if self._start_file:
            self._start_weights, self._start = read_weights(self._start_file)
            # A model brings its own architecture. What to freeze is the new recipe's choice.
            inherited = stored_settings(self._start, self._start_file).model_dump(exclude={"frozen_stages"})
        asked = read_recipe(recipe)
        if recipe not in recipe_names():  # What a user's own file states, holds.
            inherited = {key: value for key, value in inherited.items() if f"network.{key}" not in asked}
        elif self._start and recipe != "quick" and asked["network.kind"] != inherited["kind"]:
            raise ResightError(
                f"The recipe {recipe} trains a network of kind '{asked['network.kind']}', and {from_model} "
                f"is of kind '{inherited['kind']}'. Leave out --from or --recipe."
            )
        custom = {} if network is None else {"kind": "custom", "gate": False}
        self.recipe = resolve_recipe(recipe, {"network": inherited | custom}, *overrides)
        if self._start and self._start.scorer and not self.recipe.p2g.share:
            log.warning("This recipe has no [p2g] stage, so the new model will have no pair scorer.")
        if self.recipe.p2g.share == 1 and self.recipe.p2g.freeze_trunk and not self._start:
            raise ResightError(
                "The second stage alone, on a frozen trunk, needs a trained one. Give --from MODEL."
            )

    def run(self, dataset: Dataset, folder: Path, deadline: float) -> tuple[bool, Position]:
        """Returns whether the schedule is complete, and how far the run has come."""
        run, team = Run(folder), self.team
        if team.leads:
            run.check_usable()
        data = prepare(dataset, self.recipe.validation)
        # The caller's own random numbers are left as they were.
        own_generators = torch.random.fork_rng(
            [torch.cuda.current_device()] if torch.cuda.is_available() else []
        )
        with run.claimed() if team.leads else nullcontext(), own_generators:
            teacher = Teacher(self._teacher_file) if self._teacher_file else None
            if team.leads:
                run.begin(self.recipe, dataset.root, self._inputs(data, teacher))
            team.wait()
            torch.manual_seed(self.recipe.seed)
            network = self._build(resuming=run.started)
            identities = len({sample.identity for sample in data.training})
            objective = Objective(self.recipe, network.parts, identities, self._loss, taught=bool(teacher))
            learner = Learner(self.recipe, network, objective, team, teacher)
            log.info(
                "Training on %d pictures of %d identities, validating on %d; %s, %s.",
                *(len(data.training), identities, len(data.validation)),
                *(learner.device.type, str(learner.precision).removeprefix("torch.")),
            )
            loop = Loop(learner, data, run)
            had_finished = (
                loop.progress >= 1 and (folder / ONNX_NAME).exists() and (folder / WEIGHTS_NAME).exists()
            )
            finished = loop.train(deadline)
            if finished and not had_finished and team.leads:
                self._write_model(loop, dataset, identities, teacher)
            team.wait()
        return finished, loop.position

    def _inputs(self, data: TrainingData, teacher: Teacher | None) -> dict[str, str]:
        inputs = {"training pictures": data.digest}
        if self._start:
            inputs["starting model"] = self._start.fingerprint
        if teacher:
            inputs["teacher"] = teacher.info.fingerprint
        for name, custom in (("custom network", self._network), ("custom loss", self._loss)):
            if isinstance(custom, Module):
                inputs[name] = (
                    f"{type(custom).__name__} of {sum(p.numel() for p in custom.parameters())} parameters"
                )
            elif custom is not None:
                inputs[name] = getattr(custom, "__name__", type(custom).__name__)
        return inputs

    def _build(self, resuming: bool) -> Network:
        network: Network
        if self._network is None:
            network = build_network(self.recipe.network, pretrained=not (resuming or self._start))
        else:
            network = CustomNetwork(self._network, self.recipe.network.size)
        if self._start_file:
            load_weights(network, self._start_weights, self._start_file)
        return network

    def _write_model(self, loop: Loop, dataset: Dataset, identities: int, teacher: Teacher | None) -> None:
        samples, network = loop.data.training, loop.learner.network
        sources = {"started_from": self._start, "taught_by": teacher.info if teacher else None}
        before = {role: dict(source.training) if source else {} for role, source in sources.items()}
        earlier = [seen for record in before.values() for seen in record.pop("one_picture_each", [])]
        own = check_images(list({s.identity: s.path for s in samples}.values()))
        training = {
            "data": dataset.layout,
            "terms": dataset.terms,
            "images": len(samples),
            "identities": identities,
            "steps": loop.position.step,
            "seconds": round(loop.position.seconds),
            # By these hashes, `calibrate` knows the people that this model has seen.
            "one_picture_each": list(dict.fromkeys([*own, *earlier])),
            **{role: record or None for role, record in before.items()},
        }
        loop.learner.clear_decayed()
        info = replace(describe(loop.learner), training=training)
        with atomic_path(loop.run.folder / WEIGHTS_NAME) as scratch:
            scratch.write_bytes(serialise_weights(network, info, half=False))
        pictures = [sample.path for sample in spread_sample(samples, CHECK_PICTURES)]
        write_model(loop.run.folder / ONNX_NAME, network, info, pictures)
