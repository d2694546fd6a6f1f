import pytest
import torch

from resight.networks.scorer import Scorer
from resight.recipes.schema import P2GSettings
from resight.training.losses import p2g


def test_hard_samples_on_a_worked_case():
    scores = torch.tensor([[0.9, 0.2, 0.5, 0.7, 0.1, 0.6], [0.3, 0.8, 0.4, 0.9, 0.95, -1.0]])
    same = torch.tensor([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]]).bool()
    assert p2g.hard_samples(scores, same, positives=2, negatives=2).tolist() == [[1, 2, 3, 5], [5, 3, 1, 2]]
    assert p2g.hard_samples(scores, same, positives=9, negatives=9).tolist() == [
        [1, 2, 0, 3, 5, 4],
        [5, 3, 4, 1, 2, 0],
    ]


def walk_losses(logits, **settings):
    return p2g.walk_losses(logits, torch.arange(12) // 4, 4, Scorer([1, 1], 0), P2GSettings(**settings))


def test_selecting_every_sample_is_the_plain_walk():
    logits = torch.randn(2, 12, 12, 2, generator=torch.Generator().manual_seed(0))
    plain, everything = (
        walk_losses(logits, hard_samples=False),
        walk_losses(logits, hard_positives=3, hard_negatives=6),
    )
    torch.testing.assert_close(everything, plain)
    assert walk_losses(logits)["walk"] != pytest.approx(plain["walk"].item())


def test_only_the_probes_hard_pairs_get_a_gradient():
    logits = torch.randn(2, 12, 12, 2, generator=torch.Generator().manual_seed(0), requires_grad=True)
    sum(walk_losses(logits, hard_positives=2, hard_negatives=3).values()).backward()
    assert logits.grad[..., 1].count_nonzero(dim=2).tolist() == [[5, 0, 0, 0] * 3] * 2
