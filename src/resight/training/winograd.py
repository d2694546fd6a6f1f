"""3×3 convolutions by Winograd's F(4×4, 3×3), for training in float32 on a CPU.

A 4×4 tile of output takes 36 multiplications for each pair of channels, where the direct sum takes 144.
PyTorch's CPU kernels do not use this. Every step here is linear, so autograd gains as much on the way back.
"""

from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional

TILE, PATCH = 4, 6
# With fewer channels, moving the tiles about costs more than the multiplications saved.
FEWEST_CHANNELS = 128
_POINTS = (0.0, 1.0, -1.0, 2.0, -0.5)


def _powers(count: int) -> Tensor:
    """Evaluates a polynomial of `count` coefficients at each point, and at infinity."""
    finite = torch.vander(torch.tensor(_POINTS, dtype=torch.float64), count, increasing=True)
    return torch.cat([finite, torch.eye(count, dtype=torch.float64)[-1:]])


def _on_both_axes(matrix: Tensor) -> Tensor:
    return torch.kron(matrix.contiguous(), matrix.contiguous()).float()


_KERNEL = _on_both_axes(_powers(3))
_INPUT = _on_both_axes(_powers(PATCH).inverse().T)
_OUTPUT = _on_both_axes(_powers(TILE).T)


@cache
def _patches(count: int, height: int, width: int) -> Tensor:
    """The numbers of the padded maps' pixels, ordered by place within a patch, then by patch."""
    pixels = torch.arange(count * (height + 2) * (width + 2)).view(count, height + 2, width + 2)
    return pixels.unfold(1, PATCH, TILE).unfold(2, PATCH, TILE).permute(3, 4, 0, 1, 2).flatten()


def convolve(maps: Tensor, kernels: Tensor) -> Tensor:
    """`conv2d(maps, kernels, padding=1)`, for sides that are multiples of 4. Fastest when channels-last."""
    count, channels, height, width = maps.shape
    padded = functional.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).reshape(-1, channels)
    patches = _INPUT @ padded.index_select(0, _patches(count, height, width)).view(PATCH**2, -1)
    filters = _KERNEL @ kernels.permute(2, 3, 1, 0).reshape(9, -1)
    products = patches.view(PATCH**2, -1, channels) @ filters.view(PATCH**2, channels, -1)
    tiles = (_OUTPUT @ products.flatten(1)).view(TILE, TILE, count, height // TILE, width // TILE, -1)
    return tiles.permute(2, 3, 0, 4, 1, 5).reshape(count, height, width, -1).permute(0, 3, 1, 2)


def _forward(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    if layer.training and not (maps.shape[2] % TILE or maps.shape[3] % TILE):
        return convolve(maps, layer.weight)
    return nn.Conv2d.forward(layer, maps)


def accelerate(network: nn.Module) -> None:
    """Have the layers that gain from it train by `convolve`. Inference and export are unchanged."""
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and (layer.kernel_size, layer.padding, layer.padding_mode) == ((3, 3), (1, 1), "zeros")
            and (layer.stride, layer.dilation, layer.groups, layer.bias) == ((1, 1), (1, 1), 1, None)
            and layer.in_channels >= FEWEST_CHANNELS
        ):
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]
