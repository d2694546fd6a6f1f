"""A pretrained network from timm, as five named stages."""

from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import timm
from timm.models.resnet import Bottleneck, downsample_conv
from torch import Tensor, nn

from resight.errors import ResightError
from resight.networks.bilinear import SeparableBottleneck
from resight.networks.hub_client import set_up_hub_client
from resight.networks.settings import NetworkSettings

STAGES = ("stem", "conv2", "conv3", "conv4", "conv5")


class Backbone(NamedTuple):
    stem: nn.Sequential
    conv2: nn.Sequential
    conv3: nn.Sequential
    conv4: nn.Sequential
    conv5: nn.Sequential
    channels: int


class Stages(nn.Sequential):
    """Consecutive stages. They keep their names, which is how they are frozen or given their own rate."""

    def before_conv5(self, maps: Tensor) -> Tensor:
        for name, stage in self.named_children():
            if name != "conv5":
                maps = stage(maps)
        return maps

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.before_conv5(maps)
        return self[-1](maps) if hasattr(self, "conv5") else maps


def staged(**stages: nn.Module) -> Stages:
    return Stages(OrderedDict(stages))


def stages_of(network: nn.Module, names: tuple[str, ...]) -> list[nn.Module]:
    return [
        module
        for name, module in network.named_modules()
        if name.rpartition(".")[2] in names and isinstance(module, nn.Sequential)
    ]


def load_backbone(
    settings: NetworkSettings, pretrained: bool, trained: Mapping[str, Tensor] | None = None
) -> Backbone:
    """The backbone that the settings describe.

    Args:
        pretrained: If false nothing is downloaded, since the caller has weights of its own.
        trained: The weights of a Resight model, whose stages the backbone starts from.
    """
    resnet = _create(settings.backbone, settings.weights if pretrained else "random", settings.size)
    if not isinstance(resnet, timm.models.ResNet):
        backbone = _undivided(resnet, settings)
        if trained:
            _copy_stages(staged(stem=backbone.stem), trained, settings)
        return backbone
    # Pooling commutes with the ReLU, which then has a quarter of the work.
    stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.maxpool, resnet.act1)
    early = {"stem": stem, "conv2": resnet.layer1, "conv3": resnet.layer2, "conv4": resnet.layer3}
    conv5, channels = resnet.layer4[: settings.conv5_blocks or None], resnet.num_features
    if trained:
        _copy_stages(
            staged(**early) if settings.conv5_width else staged(**early, conv5=conv5), trained, settings
        )
    if settings.conv5_width:
        conv5 = _new_conv5(resnet.feature_info[-2]["num_chs"], settings.conv5_width, len(conv5))
        channels = Bottleneck.expansion * settings.conv5_width
    if settings.bottleneck != "plain":
        if not all(hasattr(block, "conv3") and hasattr(block, "bn2") for block in conv5):
            raise ResightError(
                f"network.bottleneck = '{settings.bottleneck}' replaces bottleneck blocks, and "
                f"{settings.backbone} has none. Use a backbone such as resnet50.tv_in1k, "
                "or set network.conv5_width."
            )
        attention = settings.bottleneck == "bilinear"
        conv5 = nn.Sequential(*(SeparableBottleneck(b, attention, settings.inner_residual) for b in conv5))
    return Backbone(**early, conv5=conv5, channels=channels)


def _new_conv5(in_channels: int, width: int, blocks: int) -> nn.Sequential:
    """Untrained bottleneck blocks of this inner width, laid out as ResNet-50's conv5 is."""
    channels = Bottleneck.expansion * width
    shortcut = downsample_conv(in_channels, channels, kernel_size=1, stride=2)
    first = Bottleneck(in_channels, width, stride=2, downsample=shortcut)
    return nn.Sequential(first, *(Bottleneck(channels, width) for _ in range(blocks - 1)))


def _copy_stages(stages: Stages, trained: Mapping[str, Tensor], settings: NetworkSettings) -> None:
    """Give `stages` the weights that they have in the trunk of a trained model."""
    wanted = stages.state_dict()
    for name, tensor in wanted.items():
        if f"trunk.{name}" not in trained or trained[f"trunk.{name}"].shape != tensor.shape:
            raise ResightError(
                f"network.weights: the trunk of {settings.weights} does not fit {settings.backbone} "
                f"at {name}. Give a model of kind 'groups', and set network.backbone and "
                "network.conv5_blocks as that model has them."
            )
    stages.load_state_dict({name: trained[f"trunk.{name}"] for name in wanted})


def backbone_normalisation(name: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and standard deviation of the input that timm's weights for a backbone were trained on."""
    config = _pretrained_config(name)
    return tuple(config.mean), tuple(config.std)


def _pretrained_config(name: str) -> Any:
    if not timm.is_model(name):
        raise ResightError(f"network.backbone: timm has no model '{name}'. Try resnet50.tv_in1k.")
    try:
        return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise ResightError(f"network.backbone: {error} Try resnet50.tv_in1k.") from error


class LastMap(nn.Module):
    """Any timm model's last feature map, as (B, C, H, W)."""

    def __init__(self, features: Any):
        super().__init__()
        self.features = features
        self._channels_last = getattr(features, "output_fmt", "NCHW") == "NHWC"

    def forward(self, images: Tensor) -> Tensor:
        last: Tensor = self.features(images)[-1]
        return last.permute(0, 3, 1, 2) if self._channels_last else last


def _undivided(features: Any, settings: NetworkSettings) -> Backbone:
    """Other families have no stages in common, so the whole network is the stem, and keeps its strides."""
    if (
        settings.bottleneck != "plain"
        or settings.frozen_stages
        or settings.conv5_blocks
        or settings.conv5_width
    ):
        raise ResightError(
            f"{settings.backbone} is not of timm's ResNet family, so it has no stages to replace or freeze. "
            "Set network.bottleneck = 'plain', and network.conv5_blocks, network.conv5_width and "
            "network.frozen_stages to 0."
        )
    conv2, conv3, conv4, conv5 = (nn.Sequential(nn.Identity()) for _ in range(4))
    channels = features.feature_info.channels()[-1]
    return Backbone(nn.Sequential(LastMap(features)), conv2, conv3, conv4, conv5, channels)


def _create(name: str, weights: str, size: tuple[int, int]) -> Any:
    config = _pretrained_config(name)
    local = None if weights in ("pretrained", "random") else {"file": weights}
    if local and not Path(weights).is_file():
        raise ResightError(
            f"network.weights: {weights} does not exist. Give 'pretrained', 'random', 'bundled' or a file."
        )
    options: dict[str, Any] = {}
    if not timm.models.is_model_in_modules(name, ["resnet", "resnest", "res2net", "sknet"]):
        options = {"features_only": True, "out_indices": (-1,)}
        if config.fixed_input_size:
            options["img_size"] = size
    set_up_hub_client()
    try:
        return timm.create_model(
            name, pretrained=weights != "random", pretrained_cfg_overlay=local, **options
        )
    except Exception as error:  # The hub's client, safetensors and timm each raise their own.
        offline = "Without a network, give its model.safetensors with --set network.weights=FILE."
        raise ResightError(
            f"The backbone {name} could not be loaded: {str(error).partition(chr(10))[0]} "
            + (f"Check that {weights} holds timm's weights for it." if local else offline)
        ) from error


def without_stride(stage: nn.Sequential) -> nn.Sequential:
    """Make a stage keep its input's resolution, in the shortcut too."""
    for module in stage[0].modules():
        if isinstance(module, nn.Conv2d | nn.AvgPool2d):
            module.stride = (1, 1)
        if isinstance(module, nn.AvgPool2d) and module.kernel_size == 2:
            module.kernel_size = 1
    return stage
