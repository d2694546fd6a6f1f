"""One backbone, pooled over the whole body and over three overlapping horizontal groups."""

from torch import Tensor, nn

from resight.errors import ResightError
from resight.networks.backbone import STAGES, Backbone, staged, without_stride
from resight.networks.network import Features, Network
from resight.networks.pooling import Pooling
from resight.networks.settings import NetworkSettings
from resight.networks.stripes import Stripes

GROUPS = {"global": (0.0, 1.0), "upper": (0.0, 0.5), "middle": (0.25, 0.75), "lower": (0.5, 1.0)}


def neck(channels: int, width: int) -> nn.Sequential:
    """An optional linear reduction, then batch norm without a shift, which centres vectors for cosine."""
    norm = nn.BatchNorm1d(width or channels)
    norm.bias.requires_grad_(False)
    return nn.Sequential(nn.Linear(channels, width, bias=False) if width else nn.Identity(), norm)


class GroupNetwork(Network):
    def __init__(self, backbone: Backbone, settings: NetworkSettings):
        groups = list(GROUPS) if settings.groups else ["global"]
        widths = dict.fromkeys(groups, settings.width or backbone.channels)
        if settings.stripes:
            widths["stripes"] = settings.stripes * settings.stripe_width
        super().__init__(widths)
        self.pool, self.spans = Pooling(settings.pooling), [GROUPS[name] for name in groups]
        without_stride(getattr(backbone, settings.fine_stage))
        self.trunk = staged(**{name: getattr(backbone, name) for name in STAGES})
        self.necks = nn.ModuleList(neck(backbone.channels, settings.width) for _ in groups)
        self.stripes = None
        if settings.stripes:
            self.stripes = Stripes(input_channels(backbone.conv5), settings.stripes, settings.stripe_width)

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs of conv4 and of conv5."""
        conv4 = self.trunk.before_conv5(images)
        return conv4, self.trunk[-1](conv4)

    def grouped(self, conv5: Tensor) -> list[Tensor]:
        """Each group's part of the vector."""
        return [part_neck(z) for part_neck, z in zip(self.necks, self.pool(conv5, self.spans), strict=True)]

    def forward(self, images: Tensor) -> Features:
        conv4, conv5 = self.maps(images)
        parts = self.grouped(conv5)
        return Features([*parts, self.stripes(conv4)] if self.stripes else parts)


def input_channels(conv5: nn.Module) -> int:
    for module in conv5.modules():
        if isinstance(module, nn.Conv2d):
            return module.in_channels
    raise ResightError("Stripes are cut from conv4, so they need a ResNet backbone. Set network.stripes = 0.")
