"""Score one model's embeddings under each distance and re-ranker that was asked for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from resight.arrays import FloatArray
from resight.errors import ResightError, check_choice
from resight.evaluation.protocol import Protocol
from resight.evaluation.roc import roc_curve
from resight.evaluation.scores import AP_METHODS, Result, score_before_and_after, score_queries
from resight.formats.embeddings import Embeddings
from resight.formats.model_info import ModelInfo
from resight.progress import log
from resight.ranking.camera_norm import FEWEST_VECTORS, camera_biases, remove_biases
from resight.ranking.distances import METRICS, Space, whitening_for
from resight.ranking.rerankers import Ranking, reranked


@dataclass(frozen=True)
class ScoringOptions:
    """The choices of `evaluate` that decide how vectors are ranked and scored."""

    metric: str = "cosine"
    rerank: str | None = None
    ap: str = "plain"
    roc: bool = False
    camera_norm: bool = False

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, (*METRICS, "all"))
        check_choice("kind of average precision", self.ap, AP_METHODS)
        if self.camera_norm and self.rerank == "walk":
            raise ResightError(
                "The walk's pair scorer needs the vectors as the model gave them. "
                "Leave out --camera-norm, or use --rerank k-reciprocal."
            )

    @property
    def metrics(self) -> tuple[str, ...]:
        return METRICS if self.metric == "all" else (self.metric,)

    @property
    def uses_training(self) -> bool:
        """Whether vectors of the training split are needed, for Mahalanobis's covariance."""
        return "mahalanobis" in self.metrics and not self.camera_norm


def score_embeddings(
    scored: Embeddings,
    training: FloatArray,
    protocol: Protocol,
    options: ScoringOptions,
    name: str | None,
    info: ModelInfo | None,
) -> Iterator[tuple[Result, Ranking]]:
    """For each metric, the plain result and then the re-ranked one, each with the ranking behind it.

    Args:
        training: Vectors to fit Mahalanobis's covariance on. If there are none, the gallery's are used.
        name, info: Of the model that made the vectors, where it is known.
    """
    vectors = _camera_normalised(scored) if options.camera_norm else scored.vectors
    fitted_on, rows = vectors, protocol.gallery
    if len(training) and options.uses_training:
        fitted_on, rows = training, np.arange(len(training))
    for metric in options.metrics:
        space = Space(vectors, metric, whitening_for(metric, len(rows), lambda some: fitted_on[rows[some]]))
        rankings = {each: reranked(space, each, info, scored.cameras) for each in (None, options.rerank)}
        scores = (
            score_before_and_after(space, rankings[options.rerank], protocol, options.ap)
            if options.rerank
            else (score_queries(space, protocol, options.ap),)
        )
        for (reranker, ranking), queries in zip(rankings.items(), scores, strict=True):
            curve = roc_curve(ranking, protocol) if options.roc else None
            yield Result(metric, reranker, queries, curve, name, scored.fingerprint), ranking


def _camera_normalised(scored: Embeddings) -> FloatArray:
    """The vectors without their cameras' biases, or unchanged where no bias can be estimated."""
    if scored.cameras is not None and (biases := camera_biases(scored.vectors, scored.cameras)):
        return remove_biases(scored.vectors, scored.cameras, biases)
    log.warning("Camera normalisation changed nothing: it needs two cameras and %d items.", FEWEST_VECTORS)
    return scored.vectors
