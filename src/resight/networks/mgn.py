"""The Multiple Granularity Network, and with the gate, MGA."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from resight.networks.backbone import Backbone, staged, without_stride
from resight.networks.gate import Gate, reduction
from resight.networks.groups import neck
from resight.networks.network import Features, Network
from resight.networks.pooling import Pooling
from resight.networks.settings import NetworkSettings

PARTS = (
    "global 1",
    "global 2",
    "global 3",
    "upper half",
    "lower half",
    "top third",
    "middle third",
    "bottom third",
)
STRIPES = (0, 2, 3)


class MGN(Network):
    """A shared trunk up to conv4's first block, then three branches that see 1, 2 and 3 stripes."""

    def __init__(self, backbone: Backbone, settings: NetworkSettings):
        super().__init__(dict.fromkeys(PARTS, settings.width), settings.gate)
        self.pool = Pooling(settings.pooling)
        first, *rest = backbone.conv4
        self.trunk = staged(
            stem=backbone.stem, conv2=backbone.conv2, conv3=backbone.conv3, conv4=nn.Sequential(first)
        )
        self.branches = nn.ModuleList()
        for stripes in STRIPES:
            conv4, conv5 = deepcopy((nn.Sequential(*rest), backbone.conv5))
            self.branches.append(staged(conv4=conv4, conv5=without_stride(conv5) if stripes else conv5))
        head = reduction if settings.relu else neck
        self.reductions = nn.ModuleList(head(backbone.channels, settings.width) for _ in PARTS)
        self.gate = None
        if settings.gate:
            # With one seed, MGA's classifiers then start as MGN's do.
            with torch.random.fork_rng(devices=[]):
                self.gate = Gate(backbone.channels, settings.width, len(STRIPES), len(PARTS))

    def forward(self, images: Tensor) -> Features:
        shared = self.trunk(images)
        z_global, z_local = [], []
        for branch, count in zip(self.branches, STRIPES, strict=True):
            spans = [(0.0, 1.0), *((stripe / count, (stripe + 1) / count) for stripe in range(count))]
            whole, *stripes = self.pool(branch(shared), spans)
            z_global.append(whole)
            z_local += stripes
        f = [reduce(z) for reduce, z in zip(self.reductions, z_global + z_local, strict=True)]
        return Features(f, None if self.gate is None else self.gate(z_global))
