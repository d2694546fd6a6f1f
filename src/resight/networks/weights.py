"""Networks from their settings, and to and from `.safetensors` files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from resight.errors import ResightError
from resight.formats.model_info import METADATA_KEY, ModelInfo
from resight.networks.backbone import load_backbone
from resight.networks.groups import GroupNetwork
from resight.networks.joined import JoinedNetwork
from resight.networks.mgn import MGN
from resight.networks.network import Network
from resight.networks.settings import NetworkSettings


def build_network(
    settings: NetworkSettings, pretrained: bool = True, trained: Mapping[str, Tensor] | None = None
) -> Network:
    """The network that the settings describe. The other arguments are those of `load_backbone`."""
    if settings.kind == "custom":
        raise ResightError(
            "A custom network exists only as a Python object. Pass it to resight.train(network=...) "
            "to train it, and use its run's model.onnx for everything else."
        )
    if settings.members:
        members = [build_network(member, pretrained) for member in settings.members]
        return JoinedNetwork(members, settings.members)
    kind = MGN if settings.kind == "mgn" else GroupNetwork
    return kind(load_backbone(settings, pretrained, trained), settings)


def fingerprint(network: Network, settings: NetworkSettings) -> str:
    """A hash of all that decides a picture's vector."""
    digest = hashlib.sha256()
    for each in (settings, *(settings.members or ())):
        digest.update(repr((each.size, each.fine_stage, each.pooling, each.mirror)).encode())
    for tensor in network.state_dict().values():
        digest.update(tensor.detach().float().cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()[:16]


def to_half(tensor: Tensor) -> Tensor:
    """Kernels as fp16. Norms' statistics are few, and can overflow it, so they stay as they are."""
    return tensor.half() if tensor.ndim > 1 and tensor.is_floating_point() else tensor


def serialise_weights(network: Network, info: ModelInfo, half: bool) -> bytes:
    tensors = {
        name: (to_half(tensor) if half else tensor).cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in network.state_dict().items()
    }
    return save(tensors, info.to_metadata())


def is_resight_model(path: Path) -> bool:
    """Whether `path` is a safetensors file that Resight wrote, and not, say, timm's weights."""
    try:
        with safe_open(path, "pt") as file:
            return METADATA_KEY in (file.metadata() or {})
    except SafetensorError, OSError:
        return False


def read_weights(path: Path) -> tuple[dict[str, Tensor], ModelInfo]:
    try:
        with safe_open(path, "pt") as file:
            info = ModelInfo.from_metadata(file.metadata() or {}, path)
            return {name: file.get_tensor(name) for name in file.keys()}, info  # noqa: SIM118
    except SafetensorError as error:
        raise ResightError(f"{path} is truncated or damaged ({error}). Copy or export it again.") from error


def load_weights(network: Network, tensors: Mapping[str, Tensor], path: Path) -> None:
    """All of them or an error: a network never goes on with part of its weights untrained."""
    wanted, given = (
        {(name, t.shape) for name, t in state.items()} for state in (network.state_dict(), tensors)
    )
    if wanted != given:
        raise ResightError(
            f"{path} holds another network than the recipe's; they differ at {min(wanted ^ given)[0]}. "
            "Use the [network] table that the model was trained with."
        )
    network.load_state_dict(tensors)


def stored_settings(info: ModelInfo, path: Path) -> NetworkSettings:
    try:
        return NetworkSettings(**info.recipe["network"])
    except ValidationError as error:
        raise ResightError(
            f"{path} describes a network unknown to this release. Upgrade Resight, or use its .onnx file."
        ) from error


def read_network(path: Path) -> tuple[Network, ModelInfo]:
    tensors, info = read_weights(path)
    network = build_network(stored_settings(info, path), pretrained=False)
    load_weights(network, tensors, path)
    return network.eval(), info
