"""Score a network in training, through the same code that scores a finished model."""

from pathlib import Path

from resight.embedding.files import weights_file
from resight.embedding.model import Model
from resight.embedding.torch_backend import best_device, open_safetensors, torch_model
from resight.evaluation.scores import score_queries
from resight.formats.embeddings import Embeddings
from resight.formats.model_info import ModelInfo
from resight.networks.weights import fingerprint
from resight.ranking.distances import Space
from resight.ranking.rerankers import reranked
from resight.recipes.files import as_tables
from resight.training.data.splits import TrainingData
from resight.training.learner import Learner, fast_precision


def describe(learner: Learner) -> ModelInfo:
    """What a model file would say of the network as it stands."""
    recipe, network, scorer = learner.recipe, learner.network, learner.objective.scorer
    tables = as_tables(recipe)
    # A model is shared, and the user's folders are not.
    tables["network"]["weights"] = Path(recipe.network.weights).name
    return ModelInfo(
        fingerprint=fingerprint(network, recipe.network),
        size=recipe.network.size,
        parts=network.parts,
        mirror=recipe.network.mirror,
        outputs=network.outputs,
        scorer=scorer.stored(recipe.p2g.walk_weight, recipe.p2g.shortlist) if scorer else None,
        recipe=tables,
    )


def mixed_precision_model(run: Path) -> Model:
    """A finished model on the best device, at the precision that it validates in."""
    return open_safetensors(weights_file(run), fast_precision(best_device()))


def validate(learner: Learner, data: TrainingData) -> dict[str, dict[str, float]]:
    """Cosine scores, plain and under each re-ranker that applies."""
    assert data.protocol is not None
    info = describe(learner)
    model = torch_model(learner.network, info, learner.precision)
    space = Space(Embeddings(model.embed([sample.path for sample in data.validation])).vectors)
    results = {}
    for name in (None, "k-reciprocal", "walk") if info.scorer else (None, "k-reciprocal"):
        scores = score_queries(reranked(space, name, info), data.protocol)
        results[name or "plain"] = scores.summary() | {"rank3": scores.cmc(3)}
    return results
