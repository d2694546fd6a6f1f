"""MixStyle (Zhou et al., 2021): augmentation of the early feature maps.

There, each channel's mean and deviation say more about the camera than about the person. Giving a picture
those of another shows the network each person under other cameras, and costs nothing after training.
"""

import torch
from torch import Tensor, nn

from resight.errors import ResightError
from resight.networks.backbone import stages_of
from resight.networks.network import Network

MIXED_STAGES = ("conv2", "conv3")
# Of the Beta distribution of the other picture's share, which is mostly near 0 or near 1.
CONCENTRATION = 0.1


def mix_styles(maps: Tensor, chance: float) -> Tensor:
    """By that chance for the batch (B, C, H, W), move each map's channel statistics towards another's."""
    # Channels last and in float32, these two sums are several times faster than `var_mean`.
    values = maps.detach().permute(0, 2, 3, 1).flatten(1, 2).float()
    mean = values.mean(dim=1)
    deviation = ((values.square().mean(dim=1) - mean.square()).clamp(min=0) + 1e-6).sqrt()
    first, second, lot = 1 - torch.rand(3, len(maps), 1, device=maps.device)
    # Jöhnk's method without its rare rejections, which a CUDA graph could not record.
    share = ((first / second).log() / CONCENTRATION).sigmoid() * (lot[0] <= chance)
    others = torch.rand(len(maps), device=maps.device).argsort()
    scale = deviation.lerp(deviation[others], share) / deviation
    shift = mean.lerp(mean[others], share) - mean * scale
    return torch.addcmul(shift[..., None, None].to(maps.dtype), maps, scale[..., None, None].to(maps.dtype))


def mix_styles_in_training(network: Network, chance: float) -> None:
    """Have the network mix styles after its early stages, whenever it is in training mode."""
    # Other backbones are all stem, and their later stages are empty.
    stages = [stage for stage in stages_of(network, MIXED_STAGES) if list(stage.parameters())]
    if not stages:
        raise ResightError("MixStyle needs the stages of a ResNet backbone. Set augment.mix_style = 0.")

    def mix(stage: nn.Module, inputs: tuple[Tensor, ...], maps: Tensor) -> Tensor:
        return mix_styles(maps, chance) if network.training else maps

    for stage in stages:
        stage.register_forward_hook(mix)
