"""Give a trained network stripes of conv4, without training it again and without a longer vector.

Each group's part keeps only its principal directions, and the stripes take the room that this frees.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from resight.data.images import Picture, load_pixels
from resight.errors import ResightError
from resight.export.steadying import fold_into
from resight.formats.model_info import ModelInfo
from resight.networks.backbone import load_backbone
from resight.networks.groups import GroupNetwork
from resight.networks.network import Network
from resight.networks.weights import fingerprint, stored_settings
from resight.progress import progress_bar

PICTURES, BATCH = 2048, 32
STRIPES = 6
# The stripes' share of the vector's values.
SHARE = 9 / 16


@torch.no_grad()
def add_stripes(
    network: Network, info: ModelInfo, pictures: Sequence[Picture], source: Path
) -> tuple[Network, ModelInfo]:
    """A network like the one read from `source`, in which stripes weigh as much as all the groups."""
    before = stored_settings(info, source)
    if not isinstance(network, GroupNetwork) or before.width < 16 or before.stripes or info.scorer:
        raise ResightError(
            "--stripes needs a network of kind 'groups', with network.width of 16 or more, no stripes "
            f"and no pair scorer. {source} is not one, so export it without."
        )
    width, stripe_width = round((1 - SHARE) * before.width), round(SHARE * info.width / STRIPES)
    settings = before.model_copy(update={"width": width, "stripes": STRIPES, "stripe_width": stripe_width})
    striped = GroupNetwork(load_backbone(settings, pretrained=False), settings).eval()
    striped.trunk, striped.pool = network.trunk, network.pool
    assert striped.stripes is not None
    *groups, stripes = _sample(network, striped, info, pictures)

    energy = torch.tensor(0.0)
    for neck, narrow, part in zip(network.necks, striped.necks, groups, strict=True):
        axes = principal_axes(part, width)
        variances = (part @ axes.T).var(dim=0)
        fold_into(neck, axes, variances, narrow)
        energy += variances.sum()

    axes = principal_axes((stripes - stripes.mean(dim=0)).flatten(0, 1), stripe_width)
    variances, means = torch.var_mean((stripes @ axes.T).flatten(1), dim=0)
    head = striped.stripes
    head.project.weight.copy_(axes)
    head.norm.running_mean, head.norm.running_var = means, variances
    head.norm.weight.copy_(((variances + head.norm.eps) * energy / variances.sum()).sqrt())

    recipe = {**info.recipe, "network": settings.model_dump(mode="json", exclude_none=True)}
    return striped, replace(
        info, fingerprint=fingerprint(striped, settings), parts=striped.parts, recipe=recipe
    )


def principal_axes(vectors: Tensor, count: int) -> Tensor:
    """The `count` directions (count, D) in which `vectors` (N, D) reach farthest."""
    axes: Tensor = torch.linalg.eigh((vectors.T @ vectors).double())[1].T.flip(0)[:count]
    return axes.float()


def _sample(
    network: GroupNetwork, striped: GroupNetwork, info: ModelInfo, pictures: Sequence[Picture]
) -> list[Tensor]:
    """The pictures' old parts, each (N, width), and last their pooled stripes (N, stripes, C)."""
    assert striped.stripes is not None
    mean, std, batches = torch.tensor(info.mean), torch.tensor(info.std), []
    with progress_bar("Sampling stripes", len(pictures)) as show:
        for start in range(0, len(pictures), BATCH):
            pixels = np.stack([load_pixels(each, info.size) for each in pictures[start : start + BATCH]])
            conv4, conv5 = network.maps(((torch.from_numpy(pixels) / 255 - mean) / std).permute(0, 3, 1, 2))
            batches.append([*network.grouped(conv5), striped.stripes.pooled(conv4)])
            show(start + len(pixels), "")
    return [torch.cat(column) for column in zip(*batches, strict=True)]
