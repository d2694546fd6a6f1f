"""The loss of label-free training: camera-aware proxies (Wang et al., 2021)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.arrays import FloatArray, IntArray, TextArray

TEMPERATURE = 0.07
MOMENTUM = 0.5
OWN_CAMERA_WEIGHT = 0.5


class ProxyLoss(nn.Module):
    """Cross-entropy against a memory that holds one vector, its proxy, for each track.

    A crop must pick out its own track among its camera's, and each linked track among that one's camera's.
    Tracks of different cameras never compete, so the network gains nothing by telling cameras apart.

    Attributes:
        proxies: Unit vectors (T, D), which follow the crops that are trained on.
        links: For each track and camera (T, C), the track there that shows the same person, or -1.
    """

    proxies: Tensor
    cameras: Tensor
    links: Tensor

    def __init__(self, vectors: FloatArray, cameras: TextArray):
        super().__init__()
        names, numbers = np.unique(cameras, return_inverse=True)
        self.register_buffer("proxies", torch.tensor(vectors))
        self.register_buffer("cameras", torch.tensor(numbers))
        self.register_buffer("links", torch.full((len(vectors), len(names)), -1))

    def set_links(self, pairs: IntArray) -> None:
        """Replace the links by these pairs of tracks (L, 2). Of two for one place, the earlier holds."""
        links, cameras = np.full(self.links.shape, -1), self.cameras.cpu().numpy()
        for first, second in pairs[::-1]:
            links[first, cameras[second]], links[second, cameras[first]] = second, first
        self.links.copy_(torch.from_numpy(links))

    def forward(self, vectors: Tensor, tracks: Tensor) -> Tensor:
        units = functional.normalize(vectors)
        logits = units @ self.proxies.clone().T / TEMPERATURE
        # A softmax within each camera. Cosines over the temperature are too small to overflow.
        totals = logits.new_zeros(len(units), self.links.shape[1]).index_add(1, self.cameras, logits.exp())
        surprise = totals.log()[:, self.cameras] - logits
        own = surprise.gather(1, tracks[:, None]).mean()
        links = self.links[tracks]
        linked = links >= 0
        others = (surprise.gather(1, links.clamp(min=0)) * linked).sum(1) / linked.sum(1).clamp(min=1)
        self.remember(units.detach(), tracks)
        return OWN_CAMERA_WEIGHT * own + others.sum() / linked.any(dim=1).sum().clamp(min=1)

    def remember(self, units: Tensor, tracks: Tensor) -> None:
        """Move these tracks' proxies towards the mean of their new unit vectors."""
        seen, places = tracks.unique(return_inverse=True)
        means = functional.normalize(units.new_zeros(len(seen), units.shape[1]).index_add(0, places, units))
        self.proxies[seen] = functional.normalize(means.lerp(self.proxies[seen], MOMENTUM))
