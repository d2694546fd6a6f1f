"""What every network returns, and how one is used for inference."""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.errors import ResightError
from resight.formats.model_info import Part


class Features(NamedTuple):
    """The vector's parts before any gate, each (B, width), and the gate's weights (B, parts)."""

    parts: list[Tensor]
    gate: Tensor | None = None

    def gated(self) -> list[Tensor]:
        """MGA's equation 5: each part times its weight."""
        gate = self.gate
        return (
            self.parts if gate is None else [part * gate[:, k : k + 1] for k, part in enumerate(self.parts)]
        )


class Network(nn.Module):
    """Maps normalised images (B, 3, H, W) to `Features`. Names of whole-body parts start with `global`."""

    def __init__(self, widths: Mapping[str, int], gated: bool = False):
        super().__init__()
        stops = zip(widths, accumulate(widths.values()), strict=True)
        self.parts = tuple(Part(name, stop - widths[name], stop) for name, stop in stops)
        self.outputs = ("embedding", "gate") if gated else ("embedding",)


class CustomNetwork(Network):
    """A researcher's own module, from images to vectors (B, D)."""

    def __init__(self, module: nn.Module, size: tuple[int, int]):
        with torch.no_grad():
            vectors = module.eval()(torch.zeros(2, 3, *size))
        if not isinstance(vectors, Tensor) or vectors.ndim != 2:
            raise ResightError("A custom network must map images (B, 3, H, W) to one tensor of shape (B, D).")
        super().__init__({"global": vectors.shape[1]})
        self.module = module

    def forward(self, images: Tensor) -> Features:
        return Features([self.module(images)])


class Descriptor(nn.Module):
    """A network's outputs as a model file gives them: the whole vector, then the gate's weights if any."""

    def __init__(self, network: Network):
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        features = self.network(images)
        vector = torch.cat(features.gated(), dim=1)
        return (vector,) if features.gate is None else (vector, features.gate)


def resized(images: Tensor, size: tuple[int, int]) -> Tensor:
    """One network's input (B, 3, H, W) at another's height and width."""
    if images.shape[2:] == size:
        return images
    return functional.interpolate(images, size, mode="bilinear", antialias=images.shape[2] > size[0])
