"""The depthwise-separable bottleneck, and bilinear channel-fusion attention on it."""

import math
from typing import Any

import torch
from torch import Tensor, nn


def depthwise(channels: int) -> nn.Sequential:
    """DW 3×3 and batch norm. Starting near the identity lets the pretrained 1×1 layers around it work."""
    convolution = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
    with torch.no_grad():
        convolution.weight.normal_(std=0.05)[:, :, 1, 1] += 1
    return nn.Sequential(convolution, nn.BatchNorm2d(channels))


class ChannelFusion(nn.Module):
    """Equations 1 to 5: each output channel is a weighted mean of the input's channels.

    Args:
        residual: Return I + γMI, with γ learned, in place of the paper's literal MI.
    """

    def __init__(self, channels: int, residual: bool):
        super().__init__()
        self.near = depthwise(channels)
        self.wide = nn.Sequential(depthwise(channels), nn.ReLU(), depthwise(channels))
        self.gamma = nn.Parameter(torch.tensor(0.1)) if residual else None

    def forward(self, initial: Tensor) -> Tensor:
        x1, x2 = self.near(initial).flatten(2), self.wide(initial).flatten(2)  # Equation 1.
        with torch.autocast(initial.device.type, enabled=False):
            # Equations 2 and 3. Unscaled, the sum over positions makes the softmax one-hot.
            bilinear = (x1.float() / math.sqrt(x1.shape[2])) @ x2.float().mT
            attention = bilinear.softmax(dim=2)  # Equation 4.
        # Equation 5, transposed so that the result stays channels-last.
        fused: Tensor = (initial.flatten(2).mT @ attention.mT).mT.reshape(initial.shape)
        return fused if self.gamma is None else initial + self.gamma * fused


class SeparableBottleneck(nn.Module):
    """A ResNet bottleneck whose dense 3×3 gives way to a depthwise one, or to channel fusion.

    Args:
        block: A timm bottleneck, whose 1×1 convolutions, their norms and shortcut are kept.
    """

    def __init__(self, block: Any, attention: bool, residual: bool = True):
        super().__init__()
        channels = block.conv1.out_channels
        self.reduce = nn.Sequential(block.conv1, block.bn1, nn.ReLU())
        self.shrink = nn.AvgPool2d(2, ceil_mode=True) if block.stride == 2 else nn.Identity()
        self.mix = ChannelFusion(channels, residual) if attention else depthwise(channels).append(nn.ReLU())
        self.expand = nn.Sequential(block.conv3, block.bn3)
        self.shortcut = block.downsample or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.expand(self.mix(self.shrink(self.reduce(x)))) + self.shortcut(x))
