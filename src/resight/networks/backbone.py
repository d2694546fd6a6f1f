"""A pretrained network from timm, as five named stages."""

from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import timm
from torch import Tensor, nn

from resight.errors import ResightError
from resight.networks.bilinear import SeparableBottleneck
from resight.networks.settings import NetworkSettings
from resight.networks.telemetry import disable_hub_telemetry

STAGES = ("stem", "conv2", "conv3", "conv4", "conv5")


class Backbone(NamedTuple):
    stem: nn.Sequential
    conv2: nn.Sequential
    conv3: nn.Sequential
    conv4: nn.Sequential
    conv5: nn.Sequential
    channels: int


def staged(**stages: nn.Module) -> nn.Sequential:
    """Stages keep their names inside a network, which is how they are frozen or given their own rate."""
    return nn.Sequential(OrderedDict(stages))


def stages_of(network: nn.Module, names: tuple[str, ...]) -> list[nn.Module]:
    return [
        module
        for name, module in network.named_modules()
        if name.rpartition(".")[2] in names and isinstance(module, nn.Sequential)
    ]


def load_backbone(settings: NetworkSettings, pretrained: bool) -> Backbone:
    """With `pretrained` false nothing is downloaded, since the caller has weights of its own."""
    resnet = _create(settings.backbone, settings.weights if pretrained else "random", settings.size)
    if not isinstance(resnet, timm.models.ResNet):
        return _undivided(resnet, settings)
    conv5 = resnet.layer4[: settings.conv5_blocks or None]
    if settings.bottleneck != "plain":
        if not all(hasattr(block, "conv3") and hasattr(block, "bn2") for block in conv5):
            raise ResightError(
                f"network.bottleneck = '{settings.bottleneck}' replaces bottleneck blocks, and "
                f"{settings.backbone} has none. Use a backbone such as resnet50.tv_in1k."
            )
        attention = settings.bottleneck == "bilinear"
        conv5 = nn.Sequential(*(SeparableBottleneck(b, attention, settings.inner_residual) for b in conv5))
    # Pooling commutes with the ReLU, which then has a quarter of the work.
    stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.maxpool, resnet.act1)
    return Backbone(stem, resnet.layer1, resnet.layer2, resnet.layer3, conv5, resnet.num_features)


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
    if settings.bottleneck != "plain" or settings.frozen_stages or settings.conv5_blocks:
        raise ResightError(
            f"{settings.backbone} is not of timm's ResNet family, so it has no stages to replace or freeze. "
            "Set network.bottleneck = 'plain', network.conv5_blocks = 0 and network.frozen_stages = 0."
        )
    conv2, conv3, conv4, conv5 = (nn.Sequential(nn.Identity()) for _ in range(4))
    channels = features.feature_info.channels()[-1]
    return Backbone(nn.Sequential(LastMap(features)), conv2, conv3, conv4, conv5, channels)


def _create(name: str, weights: str, size: tuple[int, int]) -> Any:
    config = _pretrained_config(name)
    local = None if weights in ("pretrained", "random") else {"file": weights}
    if local and not Path(weights).is_file():
        raise ResightError(
            f"network.weights: {weights} does not exist. Give 'pretrained', 'random' or a file."
        )
    options: dict[str, Any] = {}
    if not timm.models.is_model_in_modules(name, ["resnet", "resnest", "res2net", "sknet"]):
        options = {"features_only": True, "out_indices": (-1,)}
        if config.fixed_input_size:
            options["img_size"] = size
    disable_hub_telemetry()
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
