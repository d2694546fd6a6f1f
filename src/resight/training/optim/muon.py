"""Muon (Jordan et al., 2024): momentum, orthogonalised, so that a layer learns in all directions at once.

The versions in PyTorch and timm always multiply in bf16. On a CPU that only emulates it, timm's update takes
three times as long as all the rest of a training step.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
ROUNDS = 3
# Of the odd polynomial that each round applies to the singular values. It is steep at 0 and stays near 1.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
# The root mean square of a typical AdamW update at rate 1, so that one rate serves both.
UPDATE_SIZE = 0.2


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with all but the faintest singular values near 1, by Newton–Schulz."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-20)
    for done in range(ROUNDS):
        gram = matrix @ matrix.T
        if not done:  # A tighter bound on the largest singular value, which saves most of a round.
            bound = gram.norm() + 1e-20
            matrix, gram = matrix / bound.sqrt(), gram / bound
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR)
    return matrix


def suits_muon(parameter: Tensor) -> bool:
    """Matrices and kernels, but not those that read colours or single channels."""
    return parameter.ndim in (2, 4) and min(parameter.shape[:2]) > 3


class Muon(torch.optim.Optimizer):
    """The Muon optimiser, for the parameters that `suits_muon` accepts.

    Args:
        precision: The type in which updates are orthogonalised.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float, precision: torch.dtype):
        super().__init__(groups, {"weight_decay": weight_decay})
        self._precision = precision

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(self._update(weights, weights.grad), alpha=group["lr"])

    def _update(self, weights: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weights]
        if not state:
            state["momentum"] = torch.zeros_like(weights)
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        # With channels last, a kernel is a row for each output without being copied.
        ahead = ahead.to(self._precision).movedim(1, -1)
        update = orthogonalise(ahead.flatten(1))
        update *= UPDATE_SIZE * math.sqrt(update.numel()) / (update.norm() + 1e-20)
        return update.reshape(ahead.shape).movedim(-1, 1)
