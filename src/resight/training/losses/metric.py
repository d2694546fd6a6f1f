"""Metric-learning losses, on a batch of vectors (B, D) and their identities (B,)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.recipes.schema import LossSettings


def euclidean(vectors: Tensor) -> Tensor:
    """All distances (B, B). The floor keeps the root's gradient finite at duplicates."""
    # Moving to the batch's mean keeps large vectors from cancelling their differences away.
    vectors = vectors - vectors.mean(dim=0).detach()
    squares = vectors.square().sum(dim=1)
    return (squares[:, None] + squares - 2 * vectors @ vectors.T).clamp(min=1e-12).sqrt()


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def pair_masks(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Which pairs (B, B) of two different images match, and which do not."""
    same = labels[:, None] == labels
    return same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device), ~same


def batch_hard_triplet(vectors: Tensor, labels: Tensor, margin: float) -> Tensor:
    """The mean over anchors of max(0, margin + farthest positive − nearest negative)."""
    distances, (positive, negative) = euclidean(vectors), pair_masks(labels)
    farthest = (distances * positive).amax(dim=1)
    nearest = distances.masked_fill(~negative, torch.finfo(distances.dtype).max).amin(dim=1)
    return torch.relu(margin + farthest - nearest).mean()


def contrastive(vectors: Tensor, labels: Tensor, margin: float) -> Tensor:
    """On unit vectors: the mean of d² over matching pairs, plus that of max(0, margin − d)² over the rest."""
    distances, (positive, negative) = euclidean(functional.normalize(vectors)), pair_masks(labels)
    return masked_mean(distances.square(), positive) + masked_mean(
        torch.relu(margin - distances).square(), negative
    )


def pairwise(vectors: Tensor, labels: Tensor, scale: float) -> Tensor:
    """A soft triplet loss over all of an anchor's pairs: log(1 + Σ_p Σ_n exp(scale × (cos_n − cos_p)))."""
    units = functional.normalize(vectors)
    return _soft_triplet(scale * units @ units.T, *pair_masks(labels))


def cosine_distance(vectors: Tensor, wanted: Tensor) -> Tensor:
    """The mean over rows, each against the row that it should equal."""
    return 1 - functional.cosine_similarity(vectors, wanted).mean()


def _soft_triplet(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    worst_negative = logits.masked_fill(~negative, -1e4).logsumexp(dim=1)
    worst_positive = (-logits).masked_fill(~positive, -1e4).logsumexp(dim=1)
    return functional.softplus(worst_negative + worst_positive).mean()


class MemoryLoss(nn.Module):
    """Cross-batch memory (XBM; Wang et al., 2020): `pairwise` between a batch and the latest vectors.

    One batch seldom holds a person's lookalikes or their hardest views. The memory does.
    """

    vectors: Tensor
    labels: Tensor
    written: Tensor

    def __init__(self, width: int, settings: LossSettings):
        super().__init__()
        self._scale = settings.pairwise_scale
        self.register_buffer("vectors", torch.zeros(settings.memory_size, width))
        self.register_buffer("labels", torch.full((settings.memory_size,), -1))
        self.register_buffer("written", torch.tensor(0))

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        units, size = functional.normalize(vectors), len(self.labels)
        slots = (self.written + torch.arange(len(labels), device=labels.device)) % size
        self.vectors[slots], self.labels[slots] = units.detach(), labels
        self.written += len(labels)
        same = labels[:, None] == self.labels
        return _soft_triplet(self._scale * units @ self.vectors.T, same, ~same & (self.labels >= 0))
