"""One backbone, pooled over the whole body and over three overlapping horizontal groups."""

from torch import Tensor, nn

from resight.networks.backbone import STAGES, Backbone, staged, without_stride
from resight.networks.network import Features, Network
from resight.networks.pooling import Pooling
from resight.networks.settings import NetworkSettings

GROUPS = {"global": (0.0, 1.0), "upper": (0.0, 0.5), "middle": (0.25, 0.75), "lower": (0.5, 1.0)}


def neck(channels: int, width: int) -> nn.Sequential:
    """An optional linear reduction, then batch norm without a shift, which centres vectors for cosine."""
    norm = nn.BatchNorm1d(width or channels)
    norm.bias.requires_grad_(False)
    return nn.Sequential(nn.Linear(channels, width, bias=False) if width else nn.Identity(), norm)


class GroupNetwork(Network):
    def __init__(self, backbone: Backbone, settings: NetworkSettings):
        names = list(GROUPS) if settings.groups else ["global"]
        super().__init__(names, settings.width or backbone.channels)
        self.pool, self.spans = Pooling(settings.pooling), [GROUPS[name] for name in names]
        without_stride(getattr(backbone, settings.fine_stage))
        self.trunk = staged(**{name: getattr(backbone, name) for name in STAGES})
        self.necks = nn.ModuleList(neck(backbone.channels, settings.width) for _ in names)

    def forward(self, images: Tensor) -> Features:
        pooled = self.pool(self.trunk(images), self.spans)
        return Features([part_neck(z) for part_neck, z in zip(self.necks, pooled, strict=True)])
