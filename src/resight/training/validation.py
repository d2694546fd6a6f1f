"""Score a network in training, through the same code that scores a finished model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from resight.embedding.files import weights_file
from resight.embedding.model import Model
from resight.embedding.torch_backend import best_device, place, torch_model
from resight.evaluation.scores import score_queries
from resight.formats.embeddings import Embeddings
from resight.networks.weights import read_network
from resight.ranking.distances import Space
from resight.ranking.rerankers import reranked
from resight.training.acceleration.map_cache import cached_maps
from resight.training.acceleration.precision import fast_precision
from resight.training.data.splits import TrainingData
from resight.training.model_files import describe
from resight.training.step import TrainStep

# By ranking, such as `plain`, and then by score, such as `mAP`.
Scores = dict[str, dict[str, float]]


@contextmanager
def finished_model(run: Path) -> Iterator[Model]:
    """A run's model on the best device, at the precision that it validates in, using any shared map cache."""
    (network, info), device = read_network(weights_file(run)), best_device()
    with cached_maps(place(network, device), info.recipe["network"]["frozen_stages"]):
        yield torch_model(network, info, fast_precision(device))


def current_model(step: TrainStep) -> Model:
    """The network in training as a model, for use until its next step."""
    return torch_model(step.network, describe(step), step.precision)


def validate(step: TrainStep, datasets: Sequence[TrainingData]) -> Scores:
    """Cosine scores, plain and under each re-ranker that applies, averaged over the datasets."""
    model = current_model(step)
    with cached_maps(step.network, step.recipe.network.frozen_stages):
        each = [_score(model, data) for data in datasets if data.protocol]
    return {
        ranking: {key: fmean(scores[ranking][key] for scores in each) for key in keys}
        for ranking, keys in each[0].items()
    }


def _score(model: Model, data: TrainingData) -> Scores:
    assert data.protocol is not None
    space = Space(Embeddings(model.embed([sample.path for sample in data.validation])).vectors)
    results = {}
    for name in (None, "k-reciprocal", "walk") if model.info.scorer else (None, "k-reciprocal"):
        scores = score_queries(reranked(space, name, model.info), data.protocol)
        results[name or "plain"] = scores.summary() | {"rank3": scores.cmc(3)}
    return results
