"""Make a trained network's vectors move less with a camera's colour, without training it again.

Recolouring a picture moves its vector mostly along a few directions. Those are shrunk, in each part's own
last layers, so the network keeps its shape and its speed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from resight.data.images import Picture, load_pixels
from resight.errors import ResightError
from resight.formats.model_info import ModelInfo
from resight.networks.groups import GroupNetwork
from resight.networks.network import Network
from resight.networks.weights import fingerprint, stored_settings
from resight.progress import progress_bar

Recolour = Callable[[Tensor], Tensor]

PAIRS, BATCH = 4096, 16
# A direction whose variance under recolouring is this share of the mean keeps half of its own.
HALF_AT = 0.5


@torch.no_grad()
def steady(
    network: Network, info: ModelInfo, pictures: Sequence[Picture], source: Path, recolour: Recolour
) -> ModelInfo:
    """Change the network, which was read from `source`, and return what now describes it.

    Args:
        recolour: From uint8 pixels (B, H, W, 3) to the network's input, with every other picture recoloured.
    """
    settings = stored_settings(info, source)
    if not isinstance(network, GroupNetwork) or not settings.width or info.scorer:
        raise ResightError(
            f"--steady needs a network of kind 'groups', with network.width above 0 and no pair scorer. "
            f"{source} is not one, so export it without."
        )
    recoloured, plain = _vector_pairs(network, pictures, info.size, recolour)
    for neck, part in zip(network.necks, network.parts, strict=False):
        vectors = plain[:, part.start : part.stop]
        shrink = shrinking(recoloured[:, part.start : part.stop] - vectors)
        if settings.stripes:  # They stay as they are, so the groups must keep their weight beside them.
            shrink *= vectors.norm() / (vectors @ shrink).norm()
        fold_into(neck, shrink, (vectors @ shrink).var(dim=0), neck)
    return replace(
        info, fingerprint=fingerprint(network, settings), training={**info.training, "steadied": True}
    )


def shrinking(moves: Tensor) -> Tensor:
    """The symmetric matrix (D, D) that shortens each direction by how far `moves` (N, D) go along it."""
    variances, directions = torch.linalg.eigh((moves.T @ moves).double())
    kept = (1 + variances / (HALF_AT * variances.mean() + 1e-30)).rsqrt()
    matrix: Tensor = (directions * kept) @ directions.T
    return matrix.float()


def fold_into(neck: Any, matrix: Tensor, variances: Tensor, target: Any) -> None:
    """Have `target` give `matrix` times a neck's output. Given that product's `variances`, in training too.

    The target is the neck itself, or one of another width.
    """
    (linear, norm), (new_linear, new_norm) = neck, target
    scaled = matrix * (norm.weight / (norm.running_var + norm.eps).sqrt())
    new_linear.weight.copy_(scaled @ linear.weight)
    new_norm.running_mean.copy_(scaled @ norm.running_mean)
    new_norm.running_var.copy_(variances)
    new_norm.weight.copy_((variances + norm.eps).sqrt())


def _vector_pairs(
    network: nn.Module, pictures: Sequence[Picture], size: tuple[int, int], recolour: Recolour
) -> tuple[Tensor, Tensor]:
    """Of pictures recoloured, and as they are. Where they are few, each is recoloured several times."""
    vectors = []
    with torch.random.fork_rng([]), progress_bar("Recolouring", PAIRS) as show:
        torch.default_generator.manual_seed(0)
        for batch in np.arange(PAIRS).reshape(-1, BATCH):
            pixels = np.stack([load_pixels(pictures[number % len(pictures)], size) for number in batch])
            images = recolour(torch.from_numpy(pixels.repeat(2, axis=0)))
            vectors.append(torch.cat(network(images).parts, dim=1))
            show(batch[-1] + 1, "")
    both = torch.cat(vectors)
    return both[::2], both[1::2]
