"""A network, its objective and its optimiser: everything that one step changes."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from resight.embedding.torch_backend import best_device, place
from resight.networks.backbone import STAGES, stages_of
from resight.networks.network import Features, Network
from resight.recipes.schema import Recipe
from resight.training.cuda_graph import CudaGraphStep
from resight.training.data.augmentation import augment
from resight.training.distributed import ALONE, Team
from resight.training.losses.objective import Objective
from resight.training.losses.teacher import Teacher
from resight.training.muon import Muon, suits_muon
from resight.training.winograd import accelerate

# The product of two larger numbers is a normal float32.
DECAYED = 1e-18


def fast_precision(device: torch.device) -> torch.dtype:
    """The 16-bit type that this hardware multiplies natively, or float32. Emulated bf16 is far slower."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Losses(nn.Module):
    """From this process's share of a batch to the whole batch's losses, and the gate's weights."""

    def __init__(
        self, network: Any, objective: Objective, teacher: Teacher | None, precision: torch.dtype, team: Team
    ):
        super().__init__()
        self.network, self.objective = network, objective
        self._teacher, self._precision, self._team = teacher, precision, team

    def forward(self, images: Tensor, labels: Tensor, stage: int) -> tuple[dict[str, Tensor], Tensor | None]:
        mixed = torch.autocast(images.device.type, self._precision, enabled=self._precision != torch.float32)
        with mixed, torch.set_grad_enabled(self.network.training):
            wanted = self._team.gather(self._teacher(images)) if self._teacher else None
            parts, gate = self.network(images)
        whole = Features(
            list(map(self._team.gather, parts)), None if gate is None else self._team.gather(gate)
        )
        return self.objective(whole, labels, stage, wanted), whole.gate


class Learner:
    def __init__(
        self,
        recipe: Recipe,
        network: Network,
        objective: Objective,
        team: Team = ALONE,
        teacher: Teacher | None = None,
    ):
        self.recipe, self.team, self.device = recipe, team, best_device()
        settings = recipe.optimizer
        self.precision = fast_precision(self.device) if settings.mixed_precision else torch.float32
        self.network, self.objective = place(network, self.device), objective.to(self.device)
        if teacher:
            teacher.prepare(network, self.device, settings.compile)
        # Validation and export keep to the plain network: each of their batch sizes would be compiled anew.
        trained = torch.compile(network, dynamic=False) if settings.compile else network
        winograd = self.precision == torch.float32 or settings.winograd
        if self.device.type == "cpu" and winograd and not settings.compile:
            accelerate(network)
        self._frozen = nn.ModuleList(stages_of(network, STAGES[: recipe.network.frozen_stages]))
        self._frozen.requires_grad_(False)
        self._losses = team.shared(Losses(trained, self.objective, teacher, self.precision, team))
        self._optimizers = self._make_optimizers()
        self._scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        # A user's own code may do what a recording cannot repeat, and so does the exchange between processes.
        repeatable = team.size == 1 and recipe.network.kind != "custom" and objective.custom is None
        recorded = self.device.type == "cuda" and settings.cuda_graph and repeatable
        self._replay = CudaGraphStep(partial(self._gradients, stage=1)) if recorded else None

    def _make_optimizers(self) -> dict[str, torch.optim.Optimizer]:
        settings = self.recipe.optimizer
        factors = dict.fromkeys([*self.network.parameters(), *self.objective.parameters()], 1.0)
        for module, factor in (
            (nn.ModuleList(stages_of(self.network, ("conv5",))), settings.conv5_factor),
            (self.objective.classifiers, settings.classifier_factor),
            (self.objective.scorer or nn.Identity(), self.recipe.p2g.scorer_factor),
        ):
            factors |= dict.fromkeys(module.parameters(), factor)

        def groups(parameters: list[nn.Parameter]) -> list[dict[str, Any]]:
            return [
                {"params": [p for p in parameters if factors[p] == each], "base_rate": settings.rate * each}
                for each in sorted(set(factors.values()))
            ]

        kernels = {p for p in self.network.parameters() if settings.kind == "muon" and suits_muon(p)}
        adam = (torch.optim.Adam if settings.kind in ("adam", "amsgrad") else torch.optim.AdamW)(
            groups([p for p in factors if p not in kernels]),
            weight_decay=settings.weight_decay,
            amsgrad=settings.kind == "amsgrad",
            fused=True,
        )
        if not kernels:
            return {"optimizer": adam}
        # Small gradients would vanish in fp16.
        precision = torch.bfloat16 if self.precision == torch.bfloat16 else torch.float32
        muon = Muon(groups([p for p in factors if p in kernels]), settings.weight_decay, precision)
        return {"optimizer": adam, "muon": muon}

    def step(self, pixels: Tensor, labels: Tensor, stage: int, rate: float) -> dict[str, float]:
        """Returns `loss`, its terms, and the gate's mean weights.

        Args:
            pixels: This process's share of the batch, uint8 of shape (B, H, W, 3).
            labels: Of the whole batch.
        """
        batch = augment(pixels.to(self.device), self.recipe.augment), labels.to(self.device)
        if stage == 2:  # It selects its samples by their values, and needs the recording's memory.
            self._replay = None
        values = self._replay(*batch) if self._replay else self._gradients(*batch, stage)
        for optimizer in self._optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = group["base_rate"] * rate
            # A frozen trunk leaves Muon no gradient, which the scaler would refuse.
            if any(p.grad is not None for group in optimizer.param_groups for p in group["params"]):
                self._scaler.step(optimizer)
        self._scaler.update()
        return dict(zip(values, torch.stack(list(values.values())).tolist(), strict=True))

    def _gradients(self, images: Tensor, labels: Tensor, stage: int) -> dict[str, Tensor]:
        """The forward and backward passes. They leave the gradients, and return as `step` does."""
        self.network.train(not (stage == 2 and self.recipe.p2g.freeze_trunk))
        self._frozen.eval()
        self._losses.zero_grad()
        terms, gate = self._losses(images, labels, stage)
        loss = torch.stack(list(terms.values())).sum()
        self._scaler.scale(loss).backward()
        if gate is not None:
            means = zip(self.network.parts, gate.float().mean(dim=0), strict=True)
            terms |= {f"gate {part.name}": mean for part, mean in means}
        return {name: value.detach() for name, value in ({"loss": loss} | terms).items()}

    def is_finite(self) -> bool:
        return bool(torch.stack([tensor.isfinite().all() for tensor in self._tensors()]).all())

    def clear_decayed(self) -> None:
        """Weight decay takes unused weights down to denormal numbers, on which many CPUs are slow."""
        for tensor in self._tensors():
            tensor.masked_fill_(tensor.abs() < DECAYED, 0)

    def _tensors(self) -> list[Tensor]:
        return [*self.network.state_dict().values(), *self.objective.state_dict().values()]

    def _stateful(self) -> dict[str, Any]:
        return {
            "network": self.network,
            "objective": self.objective,
            "scaler": self._scaler,
            **self._optimizers,
        }

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            if state[name]:  # The scaler has a state only on hardware that trains in fp16.
                part.load_state_dict(state[name])
