"""Probe-to-gallery optimisation in training: hard sample selection, the random walk, and their losses."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as two_class_loss

from resight.networks.scorer import Scorer
from resight.recipes.schema import P2GSettings


def random_walk(initial: Tensor, affinity_logits: Tensor, weight: float) -> Tensor:
    """y* = (1 − λ)(I − λW)⁻¹ y⁰. No gradient flows into W.

    Args:
        initial: y⁰, shape (..., G, probes).
        affinity_logits: Gallery-to-gallery "same" logits, shape (..., G, G).
        weight: λ.
    """
    identity = torch.eye(affinity_logits.shape[-1], device=initial.device)
    affinity = affinity_logits.detach().masked_fill(identity.bool(), -torch.inf).softmax(dim=-1)
    refined: Tensor = (1 - weight) * torch.linalg.solve(identity - weight * affinity, initial)
    return refined


def hard_samples(scores: Tensor, same: Tensor, positives: int, negatives: int) -> Tensor:
    """For each probe, the columns of its lowest-scoring matches, then of its highest-scoring others.

    Args:
        scores, same: Shape (probes, G). Where a probe has too few of a kind, all probes take that many.
    """
    positives, negatives = min(positives, int(same.sum(1).min())), min(negatives, int((~same).sum(1).min()))
    lowest = scores.masked_fill(~same, torch.inf).topk(positives, largest=False).indices
    highest = scores.masked_fill(same, -torch.inf).topk(negatives).indices
    return torch.cat([lowest, highest], dim=1)


def pair_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy on every unrefined pair. It alone trains the scorer that the affinities come from."""
    first, second = torch.triu_indices(len(labels), len(labels), offset=1, device=labels.device)
    scores = logits[:, first, second, 1] - logits[:, first, second, 0]
    return two_class_loss(scores, (labels[first] == labels[second]).float().expand_as(scores))


def walk_losses(
    logits: Tensor, labels: Tensor, images: int, scorer: Scorer, settings: P2GSettings
) -> dict[str, Tensor]:
    """Cross-entropy on each group's refined scores, and on their fusion.

    Args:
        logits: From the scorer, shape (groups, B, B, 2).
        images: K. The first of each identity's K images is a probe, and the others are the gallery.
    """
    is_probe = torch.arange(len(labels), device=labels.device) % images == 0
    same = labels[is_probe, None] == labels[~is_probe]
    p2g = (logits[..., 1] - logits[..., 0])[:, is_probe][:, :, ~is_probe]
    g2g = logits[:, ~is_probe][:, :, ~is_probe, 1]
    if settings.hard_samples and not same.all(dim=1).any():
        # Gathered before the softmax: a logit that was merely zeroed would still receive weight.
        hard = hard_samples(p2g[0].detach(), same, settings.hard_positives, settings.hard_negatives)
        same, p2g = same.gather(1, hard), p2g.gather(2, hard.expand(len(p2g), -1, -1))
        refined = random_walk(
            p2g[..., None], g2g[:, hard[:, :, None], hard[:, None, :]], settings.walk_weight
        )[..., 0]
    else:
        refined = random_walk(p2g.mT, g2g, settings.walk_weight).mT
    target = same.float()
    return {
        "walk": two_class_loss(refined, target.expand_as(refined)),
        "fusion": two_class_loss(scorer.fuse(refined), target),
    }
