"""One training step: augment, run the network, take the losses, go back, and update the weights."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from resight.embedding.torch_backend import best_device, place
from resight.networks.backbone import STAGES, stages_of
from resight.networks.network import Features, Network
from resight.recipes.schema import Recipe
from resight.training.acceleration.compiling import explain_compile_errors
from resight.training.acceleration.cuda_graph import CudaGraphStep
from resight.training.acceleration.map_cache import cached_maps
from resight.training.acceleration.precision import training_precision
from resight.training.acceleration.winograd import fast_convolutions
from resight.training.data.augmentation import IMAGENET, Normalisation, augment
from resight.training.data.batches import Batch
from resight.training.data.mix_style import mix_styles_in_training
from resight.training.distributed import SINGLE_PROCESS, Distributed
from resight.training.losses.objective import Objective
from resight.training.losses.teacher import Teacher
from resight.training.optim.optimizers import make_optimizers


class TrainStep:
    """A network, its objective and its optimisers: everything that one step changes. Call it to take one."""

    def __init__(
        self,
        recipe: Recipe,
        network: Network,
        objective: Objective,
        distributed: Distributed = SINGLE_PROCESS,
        teacher: Teacher | None = None,
        normalisation: Normalisation = IMAGENET,
    ):
        settings = recipe.optimizer
        self.recipe, self.distributed, self.normalisation = recipe, distributed, normalisation
        self.device = best_device()
        self.precision = training_precision(recipe, self.device)
        self.network, self.objective = place(network, self.device), objective.to(self.device)
        self._teacher = teacher
        if teacher:
            teacher.prepare(normalisation, self.device, settings.compile)
        self._frozen = nn.ModuleList(stages_of(network, STAGES[: recipe.network.frozen_stages]))
        self._frozen.requires_grad_(False)
        if recipe.augment.mix_style:
            mix_styles_in_training(network, recipe.augment.mix_style)

        # Validation and export keep to the plain network: each of their batch sizes would be compiled anew.
        compiled: Any = torch.compile(network, dynamic=False) if settings.compile else network
        self._run_network, self._run_objective = distributed.wrap(compiled), distributed.wrap(objective)
        self._optimizers = make_optimizers(recipe, network, objective, self.precision)
        self._scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == torch.float16)

        # A user's own code may do what a recording cannot repeat, and so does the exchange between processes.
        built_in = recipe.network.kind != "custom" and objective.custom is None
        recorded = settings.cuda_graph and self.device.type == "cuda" and distributed.world_size == 1
        self._graph = CudaGraphStep(partial(self._gradients, stage=1)) if recorded and built_in else None

    def __call__(self, batch: Batch, stage: int, rate: float) -> dict[str, float]:
        """Learn from one batch, and return `loss`, its terms and the gate's statistics by name.

        Args:
            stage: 1, or 2 for the stage that trains through P2G's random walk.
            rate: The schedule's factor on the learning rate.
        """
        images = augment(batch.pixels.to(self.device), self.recipe.augment, self.normalisation)
        labels = batch.labels.to(self.device)
        if stage == 2:  # It selects samples by their values, which a recording cannot.
            self._graph = None
        with explain_compile_errors():
            values = self._graph(images, labels) if self._graph else self._gradients(images, labels, stage)
        self._update_weights(rate)
        return dict(zip(values, torch.stack(list(values.values())).tolist(), strict=True))

    def _gradients(self, images: Tensor, labels: Tensor, stage: int) -> dict[str, Tensor]:
        """The forward and backward passes. They leave the gradients, and return the values to log."""
        trains_network = not (stage == 2 and self.recipe.p2g.freeze_trunk)
        self.network.train(trains_network)
        self._frozen.eval()
        self.network.zero_grad()
        self.objective.zero_grad()

        mixed = torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32)
        with mixed, torch.set_grad_enabled(trains_network):
            targets = self._teacher(images).float() if self._teacher else None
            uncached = self.recipe.optimizer.compile or self.recipe.augment.mix_style
            cached_stages = 0 if uncached else self.recipe.network.frozen_stages
            with fast_convolutions(self.recipe, self.device), cached_maps(self.network, cached_stages):
                parts, gate = self._run_network(images)

        # Each process has seen its own share of the batch, and takes the losses over the whole.
        gather = self.distributed.all_gather
        features = Features([gather(part) for part in parts], None if gate is None else gather(gate))
        terms = self._run_objective(features, labels, stage, None if targets is None else gather(targets))
        loss = torch.stack(list(terms.values())).sum()
        self._scaler.scale(loss).backward()

        values = {"loss": loss, **terms, **self._gate_statistics(features.gate)}
        return {name: value.detach() for name, value in values.items()}

    def _update_weights(self, rate: float) -> None:
        for optimizer in self._optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = group["base_rate"] * rate
            # A frozen trunk leaves Muon no gradient, which the scaler would refuse.
            if any(p.grad is not None for group in optimizer.param_groups for p in group["params"]):
                self._scaler.step(optimizer)
        self._scaler.update()

    def _gate_statistics(self, gate: Tensor | None) -> dict[str, Tensor]:
        """The mean of each part's weight over the batch, and its standard deviation between the pictures."""
        if gate is None:
            return {}
        return {
            f"{statistic} {part.name}": value
            for statistic, values in (("gate", gate.mean(dim=0)), ("spread", gate.std(dim=0)))
            for part, value in zip(self.network.parts, values, strict=True)
        }

    def tensors(self) -> list[Tensor]:
        """The weights and buffers of the network and the objective."""
        return [*self.network.state_dict().values(), *self.objective.state_dict().values()]

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        parts, adam = self._stateful(), self._optimizers["optimizer"]
        if len(state["optimizer"]["param_groups"]) != len(adam.param_groups):
            # The checkpoint is from release 0.4.0 or earlier. Its moments move to today's groups.
            earlier = make_optimizers(
                self.recipe, self.network, self.objective, self.precision, decay_all=True
            )
            earlier["optimizer"].load_state_dict(state["optimizer"])
            adam.state.update(earlier["optimizer"].state)
            del parts["optimizer"]
        for name, part in parts.items():
            if state[name]:  # The scaler has a state only on hardware that trains in fp16.
                part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        modules = {"network": self.network, "objective": self.objective}
        return {**modules, "scaler": self._scaler, **self._optimizers}
