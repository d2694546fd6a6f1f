import dense
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from resight.evaluation.protocol import Protocol
from resight.evaluation.scores import score_queries
from resight.formats.model_info import Part
from resight.networks.scorer import Scorer
from resight.ranking.distances import Space
from resight.ranking.walk import WalkRanking, random_walk
from resight.training.losses import p2g

PARTS = [Part("global", 0, 6), Part("upper", 6, 12), Part("lower", 12, 18)]


@given(
    seed=st.integers(0, 999),
    count=st.integers(2, 20),
    weight=st.floats(0, 0.95),
    scale=st.sampled_from([1, 1000]),
)
def test_closed_form_is_the_limit_of_the_iteration(seed, count, weight, scale):
    random = np.random.default_rng(seed)
    initial, logits = random.normal(size=count), scale * random.normal(size=(count, count))
    affinity = softmax(logits - 1e9 * np.eye(count), axis=1)
    scores = initial
    for _ in range(600):
        scores = weight * affinity @ scores + (1 - weight) * initial
    np.testing.assert_allclose(random_walk(initial, logits, weight), scores, atol=1e-9)


def trained_looking_scorer(groups):
    torch.manual_seed(0)
    scorer = Scorer([6] * groups, dropout=0.5)
    for name, tensor in scorer.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 2) if "running_var" in name else tensor.normal_(std=0.5)
    return scorer.eval()


@pytest.mark.parametrize("groups", [1, 3])
def test_numpy_walk_matches_pytorch(groups):
    scorer, vectors = trained_looking_scorer(groups), torch.randn(13, 18)
    with torch.no_grad():
        logits = scorer(vectors.split(6, dim=1))
        initial = (logits[..., 1] - logits[..., 0])[:, 1:, :1]
        wanted = scorer.fuse(p2g.random_walk(initial, logits[:, 1:, 1:, 1], 0.9)[..., 0])

    ranking = WalkRanking(Space(vectors.numpy()), scorer.stored(0.9, 75), PARTS)

    np.testing.assert_allclose(
        ranking.fused_logits(vectors[0].numpy(), vectors[1:].numpy()), wanted, atol=1e-4
    )


@pytest.mark.parametrize("gallery", [1, 4, 30])
def test_only_the_shortlist_is_reordered(gallery):
    vectors = np.random.default_rng(0).normal(size=(gallery + 1, 18)).astype(np.float32)
    space = Space(vectors)
    ranking = WalkRanking(space, trained_looking_scorer(3).stored(0.9, 8), PARTS)
    plain, walked = (np.argsort(dense.matrix(r, [0], range(1, gallery + 1))[0]) for r in (space, ranking))
    assert list(walked[8:]) == list(plain[8:])
    assert list(walked[:8]) == list(
        plain[:8][np.argsort(-ranking.fused_logits(vectors[0], vectors[1:][plain[:8]]))]
    )


def test_a_scorer_that_has_only_seen_the_scale_of_the_vectors_already_improves_their_ranking():
    torch.manual_seed(0)
    labels = torch.arange(12).repeat_interleave(10)
    vectors = 7 * (torch.randn(12, 48)[labels] + 1.2 * torch.randn(120, 48))
    scorer = Scorer([48], dropout=0.5)
    for _ in range(100):
        scorer([vectors[::3]])
    space, protocol = Space(vectors.numpy()), Protocol.of(labels.numpy().astype(str))
    walk = WalkRanking(space, scorer.stored(0.9, 75), [Part("global", 0, 48)])
    plain, walked = (score_queries(ranking, protocol).summary()["mAP"] for ranking in (space, walk))
    assert walked > plain + 0.01
