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


def _take_slots(written: Tensor, count: int, size: int) -> Tensor:
    """The next `count` places in a ring of `size`. They are added to `written`."""
    slots = (written + torch.arange(count, device=written.device)) % size
    written += count
    return slots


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
        units, slots = functional.normalize(vectors), _take_slots(self.written, len(labels), len(self.labels))
        self.vectors[slots], self.labels[slots] = units.detach(), labels
        same = labels[:, None] == self.labels
        return _soft_triplet(self._scale * units @ self.vectors.T, same, ~same & (self.labels >= 0))


class SimilarityLoss(nn.Module):
    """Similarity distillation (as in CompRess; Koohpayegani et al., 2020).

    A picture must be as like each of the latest pictures as a teacher finds it. Only similarities are
    compared, so the teacher's vectors may have any length.
    """

    vectors: Tensor
    targets: Tensor
    written: Tensor

    def __init__(self, width: int, teacher_width: int, settings: LossSettings):
        super().__init__()
        self._scale = settings.similarity_scale
        self.register_buffer("vectors", torch.zeros(settings.memory_size, width))
        self.register_buffer("targets", torch.zeros(settings.memory_size, teacher_width))
        self.register_buffer("written", torch.tensor(0))

    def forward(self, vectors: Tensor, targets: Tensor) -> Tensor:
        """The Kullback–Leibler divergence between the two softmaxes over the other pictures."""
        units, targets = functional.normalize(vectors), functional.normalize(targets)
        slots = _take_slots(self.written, len(units), len(self.vectors))
        self.vectors[slots], self.targets[slots] = units.detach(), targets
        places = torch.arange(len(self.vectors), device=units.device)
        left_out = (places == slots[:, None]) | (places >= self.written)
        found, wanted = (
            (self._scale * batch @ latest.T).masked_fill(left_out, -1e4).log_softmax(dim=1)
            for batch, latest in ((units, self.vectors), (targets, self.targets))
        )
        return functional.kl_div(found, wanted, reduction="batchmean", log_target=True)
