"""MGA's attention mechanism: one weight for each of MGN's parts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

HIDDEN = 128


def reduction(channels: int, width: int) -> nn.Sequential:
    """ReLU(BN(1×1 convolution)), which on a pooled vector is a linear layer."""
    linear, norm = nn.Linear(channels, width, bias=False), nn.BatchNorm1d(width)
    nn.init.kaiming_normal_(linear.weight, mode="fan_in")
    nn.init.normal_(norm.weight, 1.0, 0.02)
    return nn.Sequential(linear, norm, nn.ReLU())


class Gate(nn.Module):
    """The gate of equations 1 to 4: from the branches' global vectors (B, channels) to weights (B, parts).

    Every weight starts at one half, so an untrained gate leaves MGN's ranking as it is.
    """

    def __init__(self, channels: int, width: int, branches: int, parts: int):
        super().__init__()
        self.reductions = nn.ModuleList(reduction(channels, width) for _ in range(branches))
        self.hidden = nn.Linear(branches * width, HIDDEN)
        self.weigh = nn.Linear(HIDDEN, parts)
        nn.init.zeros_(self.weigh.weight)
        nn.init.zeros_(self.weigh.bias)

    def forward(self, pooled: Sequence[Tensor]) -> Tensor:
        z_g = torch.cat([reduce(z) for reduce, z in zip(self.reductions, pooled, strict=True)], dim=1)
        w_g = torch.relu(self.hidden(z_g))
        # In bf16 the sigmoid rounds small differences away, and has no gradient above 6.5.
        with torch.autocast(w_g.device.type, enabled=False):
            return torch.sigmoid(self.weigh(w_g.float()))
