"""From a feature map to a vector for each horizontal span of it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Pooling(nn.Module):
    """`average`, `max`, or `gem`: the generalised mean (mean of xᵖ)^(1/p), with p learned from 3."""

    def __init__(self, kind: str):
        super().__init__()
        self._reduce = torch.amax if kind == "max" else torch.mean
        self.exponent = nn.Parameter(torch.tensor(3.0)) if kind == "gem" else None

    def forward(self, feature_map: Tensor, spans: Sequence[tuple[float, float]]) -> list[Tensor]:
        """One vector (B, C) for each span of rows, given as shares of the height and rounded outwards."""
        if self.exponent is not None:  # The powers would overflow 16 bits.
            feature_map = feature_map.float().clamp(min=1e-6) ** self.exponent
        rows, height = self._reduce(feature_map.permute(0, 2, 3, 1), dim=2), feature_map.shape[2]
        pooled = [
            self._reduce(rows[:, math.floor(top * height) : math.ceil(end * height)], dim=1)
            for top, end in spans
        ]
        return pooled if self.exponent is None else [z ** (1 / self.exponent) for z in pooled]
