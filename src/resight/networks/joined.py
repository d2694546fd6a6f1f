"""An ensemble as one network. Networks of different designs err on different pictures."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.networks.network import Features, Network, resized
from resight.networks.settings import NetworkSettings


class JoinedNetwork(Network):
    """Several networks' unit vectors side by side, so that a cosine is the mean of the members' own.

    Args:
        settings: Those of each member, which keeps its own input size and its own mirroring.
    """

    def __init__(self, members: Sequence[Network], settings: Sequence[NetworkSettings]):
        super().__init__({f"global {n}": member.parts[-1].stop for n, member in enumerate(members, 1)})
        self.members, self._settings = nn.ModuleList(members), settings

    def forward(self, images: Tensor) -> Features:
        parts = []
        for member, settings in zip(self.members, self._settings, strict=True):
            own = resized(images, settings.size)
            views = torch.cat([own, own.flip(3)]) if settings.mirror else own
            vectors = torch.cat(member(views).gated(), dim=1)
            vector = vectors.unflatten(0, (2, -1)).sum(dim=0) if settings.mirror else vectors
            parts.append(functional.normalize(vector.float()))
        return Features(parts)
