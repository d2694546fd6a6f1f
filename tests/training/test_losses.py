import math

import pytest
import torch

from resight.recipes.schema import LossSettings
from resight.training.losses import metric as losses

LABELS = torch.tensor([0, 0, 1, 1])


def test_triplet_on_a_worked_case():
    vectors = torch.tensor([[0.0], [1.0], [1.5], [4.0]])
    wanted = (1.2 + 1 - 1.5) + (1.2 + 1 - 0.5) + (1.2 + 2.5 - 0.5) + (1.2 + 2.5 - 3)
    assert losses.batch_hard_triplet(vectors, LABELS, 1.2).item() == pytest.approx(wanted / 4)


def test_contrastive_on_a_worked_case():
    vectors = torch.tensor([[3.0, 0], [0, 2], [0, 5], [0, 1]])
    assert losses.contrastive(vectors, LABELS, 1.0).item() == pytest.approx((2 + 0) / 2 + 2 / 4, abs=1e-3)


def test_pairwise_on_a_worked_case():
    vectors = torch.tensor([[3.0, 0], [1, 0], [0, 5], [0, 1]])
    assert losses.pairwise(vectors, LABELS, 2.0).item() == pytest.approx(math.log(1 + 2 * math.exp(-2)))


@pytest.mark.parametrize("loss", [losses.batch_hard_triplet, losses.contrastive, losses.pairwise])
@pytest.mark.parametrize("labels", [LABELS, torch.zeros(4)])
@pytest.mark.parametrize("scale", [0, 1, 6e4])
def test_duplicate_zero_and_huge_vectors_give_finite_gradients(loss, labels, scale):
    vectors = (scale * torch.tensor([[1.0, 1], [1, 1], [1, 1], [-1, 1]])).bfloat16().requires_grad_()
    value = loss(vectors.float(), labels, 1.0)
    value.backward()
    assert value.isfinite()
    assert vectors.grad.isfinite().all()


def test_the_memory_sets_a_batch_against_earlier_ones_until_they_are_overwritten():
    memory = losses.MemoryLoss(2, LossSettings(memory_size=3, pairwise_scale=2))
    across, up = torch.tensor([[3.0, 0]]), torch.tensor([[0, 5.0]])
    found = [memory(v, torch.tensor([label])).item() for v, label in [(up, 1)] + [(across, 0)] * 3]
    # Matches so far: one, then two. The last batch takes the place of the only other person.
    wanted = [0, math.log(1 + math.exp(-2)), math.log(1 + 2 * math.exp(-2)), 0]
    assert found == pytest.approx(wanted, abs=1e-6)
