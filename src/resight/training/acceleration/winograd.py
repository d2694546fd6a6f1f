"""3×3 convolutions by Winograd's method, for training on a CPU.

A 4×4 tile of output takes 36 multiplications for each pair of channels, where the direct sum takes 144.
PyTorch's CPU kernels do not use this. Every step here is linear, so autograd gains as much on the way back.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from resight.recipes.schema import Recipe
from resight.training.acceleration.precision import training_precision

# The sides that a tile may have, best first.
TILES = (4, 3)
# With fewer channels, moving the tiles about costs more than the multiplications saved.
FEWEST_CHANNELS = 128
_POINTS = (0.0, 1.0, -1.0, 2.0, -0.5)


def _transforms(tile: int) -> tuple[Tensor, Tensor, Tensor]:
    """Of the kernel, the input and the output, along one axis."""

    def powers(count: int) -> Tensor:
        """Evaluates a polynomial of `count` coefficients at each point, and at infinity."""
        points = torch.tensor(_POINTS[: tile + 1], dtype=torch.float64)
        return torch.cat([torch.vander(points, count, increasing=True), torch.eye(count)[-1:]])

    return powers(3), powers(tile + 2).inverse().T, powers(tile).T


_TRANSFORMS = {
    (tall, wide): [
        torch.kron(rows.contiguous(), columns.contiguous()).float()
        for rows, columns in zip(_transforms(tall), _transforms(wide), strict=True)
    ]
    for tall in TILES
    for wide in TILES
}


def _tile(side: int) -> int:
    return next((tile for tile in TILES if side % tile == 0), 0)


def convolve(maps: Tensor, kernels: Tensor) -> Tensor:
    """`conv2d(maps, kernels, padding=1)`, for sides that 3 or 4 divides. Fastest when channels-last."""
    count, channels, height, width = maps.shape
    tall, wide = _tile(height), _tile(width)
    of_kernel, of_input, of_output = _TRANSFORMS[tall, wide]
    places = len(of_input)
    padded = functional.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    pixels = torch.arange(padded.numel() // channels).view(padded.shape[:3])
    # Ordered by place within a patch, then by patch.
    order = pixels.unfold(1, tall + 2, tall).unfold(2, wide + 2, wide).permute(3, 4, 0, 1, 2).flatten()
    patches = of_input @ padded.reshape(-1, channels).index_select(0, order).view(places, -1)
    filters = of_kernel @ kernels.permute(2, 3, 1, 0).reshape(9, -1)
    products = patches.view(places, -1, channels) @ filters.view(places, channels, -1)
    tiles = (of_output @ products.flatten(1)).view(tall, wide, count, height // tall, width // wide, -1)
    return tiles.permute(2, 3, 0, 4, 1, 5).reshape(count, height, width, -1).permute(0, 3, 1, 2)


class WinogradMode(TorchFunctionMode):
    """A context in which the convolutions that gain from it are computed by `convolve`.

    No layer is changed, so the same network runs and exports as usual outside the context.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        # `nn.Conv2d` passes all seven arguments by position.
        if func is torch.conv2d and len(args) == 7 and _gains(*args):
            return convolve(args[0], args[1])
        return func(*args, **(kwargs or {}))


def fast_convolutions(recipe: Recipe, device: torch.device) -> AbstractContextManager[object]:
    """A context for running a recipe's network: `WinogradMode` on a CPU, where the recipe allows it."""
    settings = recipe.optimizer
    automatic = training_precision(recipe, device) == torch.float32 and recipe.network.kind != "custom"
    wanted = automatic if settings.winograd is None else settings.winograd
    return WinogradMode() if wanted and device.type == "cpu" and not settings.compile else nullcontext()


def _gains(
    maps: Tensor, kernels: Tensor, bias: Tensor | None, stride: Any, padding: Any, dilation: Any, groups: int
) -> bool:
    is_plain = bias is None and groups == 1 and stride == padding == dilation == (1, 1)
    fits_tiles = all(_tile(side) for side in maps.shape[2:])
    return is_plain and fits_tiles and kernels.shape[2:] == (3, 3) and kernels.shape[1] >= FEWEST_CHANNELS
