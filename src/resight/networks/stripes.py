"""Narrow horizontal stripes of conv4's map, which carry over to unfamiliar cameras better than conv5 does."""

import torch
from torch import Tensor, nn

# A stripe's rows are weighted by a Gaussian with this deviation, as a share of the stripe's height.
SPREAD = 0.35
# This share of the map's width, on each side, is mostly background.
MARGIN = 1 / 6


class Stripes(nn.Module):
    """A head that describes each stripe by one shared projection, and joins them from the top down.

    conv5 sees the whole body, and learns what tells the training people apart. conv4 still says
    which colour or pattern lies at which height.
    """

    def __init__(self, channels: int, count: int, width: int):
        super().__init__()
        self.count = count
        self.project = nn.Linear(channels, width, bias=False)
        self.norm = nn.BatchNorm1d(count * width)
        self.norm.bias.requires_grad_(False)

    def pooled(self, feature_map: Tensor) -> Tensor:
        """From (B, C, H, W) to (B, stripes, C). The root evens out strong and weak channels."""
        height, width = feature_map.shape[2:]
        margin = round(MARGIN * width)
        rows = feature_map.permute(0, 2, 3, 1)[:, :, margin : width - margin].float().mean(dim=2)
        places, centres = ((torch.arange(n, device=rows.device) + 0.5) / n for n in (height, self.count))
        weights = (-0.5 * ((places - centres[:, None]) * self.count / SPREAD) ** 2).softmax(dim=1)
        return weights @ (rows + 1e-4).sqrt()

    def forward(self, feature_map: Tensor) -> Tensor:
        joined: Tensor = self.norm(self.project(self.pooled(feature_map)).flatten(1))
        return joined
