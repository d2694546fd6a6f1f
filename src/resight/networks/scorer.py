"""The learned pair scorer, and the layer that fuses the groups' scores."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from resight.formats.model_info import PairScorer

# The logits' first weights, summed over a group's values. docs/methods.md gives the reason for them.
AFFINITY_SCALE, SCORE_SCALE, SCORE_BIAS = 50.0, 20.0, -5.0


class GroupScorer(nn.Module):
    """s(a, b) = Linear(Dropout(BN((a − b)²))): two logits, for different and for same.

    It starts as a distance, so the walk refines the trunk's ranking and does not have to learn it again.
    """

    def __init__(self, width: int, dropout: float):
        super().__init__()
        self.norm, self.dropout, self.linear = nn.BatchNorm1d(width), nn.Dropout(dropout), nn.Linear(width, 2)
        with torch.no_grad():
            self.linear.weight[:] = torch.tensor([[SCORE_SCALE - AFFINITY_SCALE], [-AFFINITY_SCALE]]) / width
            self.linear.bias[:] = torch.tensor([0, SCORE_BIAS])

    def forward(self, vectors: Tensor) -> Tensor:
        """Logits (B, B, 2) of every pair of vectors (B, D). Each is scored once; the diagonal is zero."""
        count = len(vectors)
        first, second = torch.triu_indices(count, count, offset=1, device=vectors.device)
        squares = (vectors.index_select(0, first) - vectors.index_select(0, second)).square()
        logits = self.linear(self.dropout(self.norm(squares)))
        upper: Tensor = logits.new_zeros(count, count, 2).index_put((first, second), logits)
        return upper + upper.transpose(0, 1)

    @torch.no_grad()
    def folded(self) -> tuple[Tensor, Tensor]:
        """The weights (2, D) and biases (2,) that give the same logits at test time, without the norm."""
        norm = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        return self.linear.weight * scale, self.linear(norm.bias - norm.running_mean * scale)


class Scorer(nn.Module):
    """A scorer for each of a vector's leading parts, and one fusion layer shared by all pairs."""

    def __init__(self, widths: Sequence[int], dropout: float):
        super().__init__()
        self.groups = nn.ModuleList(GroupScorer(width, dropout) for width in widths)
        self.fusion = nn.Linear(len(widths), 1)
        nn.init.constant_(self.fusion.weight, 1 / len(widths))
        nn.init.zeros_(self.fusion.bias)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        """Logits of shape (groups, B, B, 2)."""
        return torch.stack([score(part) for score, part in zip(self.groups, parts, strict=False)])

    def fuse(self, scores: Tensor) -> Tensor:
        """From "same minus different" logits (groups, ...) to one (...)."""
        fused: Tensor = self.fusion(scores.movedim(0, -1))
        return fused.squeeze(-1)

    def stored(self, walk_weight: float, shortlist: int) -> PairScorer:
        folded = [group.folded() for group in self.groups if isinstance(group, GroupScorer)]
        return PairScorer(
            weights=[weights.tolist() for weights, _ in folded],
            biases=[biases.tolist() for _, biases in folded],
            fusion=self.fusion.weight[0].tolist(),
            fusion_bias=self.fusion.bias.item(),
            walk_weight=walk_weight,
            shortlist=shortlist,
        )
