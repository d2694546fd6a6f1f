"""Score a model on a dataset, or score an embeddings file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from resight.arrays import FloatArray
from resight.data.images import check_images
from resight.data.layouts import read_dataset
from resight.data.samples import JUNK, SCORED_SPLITS, SPLITS
from resight.data.splits import spread_sample
from resight.embedding.batch import check_same_model, embed_samples
from resight.embedding.files import ModelSource, load
from resight.embedding.model import Model
from resight.errors import ResightError, blamed_on, check_choice
from resight.evaluation.labels import Labels
from resight.evaluation.roc import roc_curve
from resight.evaluation.scores import AP_METHODS, Result, score_queries
from resight.formats.atomic import output_path
from resight.formats.embeddings import Embeddings
from resight.progress import log
from resight.ranking.distances import COVARIANCE_SAMPLE, METRICS, Space, whitening_for
from resight.ranking.rerankers import check_cameras, check_reranker, reranked


@dataclass(frozen=True)
class Evaluation:
    """Scores as fractions. Those at the top are for the first metric, re-ranked if that was asked for.

    Attributes:
        queries: How many queries were scored. The `unmatched_queries` had no match to find.
        results: Every metric's scores, plain and re-ranked.
    """

    rank1: float
    rank5: float
    rank10: float
    mAP: float
    mINP: float
    auc: float | None
    metric: str
    rerank: str | None
    ap: str
    protocol: str
    queries: int
    unmatched_queries: int
    gallery: int
    results: tuple[Result, ...]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"results": [result.to_json() for result in self.results]}

    def __getitem__(self, key: str) -> Any:
        return self.to_json()[key]


def evaluate(
    source: str | Path | Embeddings,
    *,
    model: ModelSource = None,
    metric: str = "cosine",
    rerank: str | None = None,
    ap: str = "plain",
    roc: bool = False,
    report: str | Path | None = None,
) -> Evaluation:
    """CMC, mAP and mINP of a dataset's test split, or of embeddings. Each picture is embedded once.

    Args:
        metric: A distance, or `all`.
        ap: `plain`, or the `trapezoid` rule of Market-1501's MATLAB code.
        roc: Also compute the ROC curve and its area. A report has them anyway.
        report: An HTML file to write.
    """
    check_choice("metric", metric, (*METRICS, "all"))
    check_choice("kind of average precision", ap, AP_METHODS)
    target = report and output_path(report, ".html", ".htm")
    metrics = METRICS if metric == "all" else (metric,)
    name = "embeddings" if isinstance(source, Embeddings) else str(source)
    stored = isinstance(source, Embeddings) or Path(source).suffix.lower() == ".npz"
    opened = load(model) if model is not None or not stored else None
    info = opened.info if opened else None
    check_reranker(rerank, info)
    if opened and not stored:
        everything = embed_for_scoring(Path(name), opened, "mahalanobis" in metrics, rerank)
    else:
        everything = source if isinstance(source, Embeddings) else Embeddings.load(source)
        if opened:
            check_same_model(everything, opened, name)
    with blamed_on(name):
        scored, training = _separate(everything)
        check_cameras(rerank, scored.cameras)
        protocol = Labels.of_embeddings(scored).protocol()
    wants_roc = roc or (bool(target) and len(np.unique(protocol.identities)) > 1)
    results: list[Result] = []
    for each in metrics:
        sample = training if len(training) else scored.vectors[protocol.gallery]
        space = Space(scored.vectors, each, whitening_for(each, len(sample), sample.__getitem__))
        for reranker in dict.fromkeys([None, rerank]):
            ranking = reranked(space, reranker, info, scored.cameras)
            curve = roc_curve(ranking, protocol) if wants_roc else None
            results.append(Result(each, reranker, score_queries(ranking, protocol, ap), curve))
            if (each, reranker) == (metrics[0], rerank):
                first, first_ranking = results[-1], ranking
    if target:
        from resight.report.evaluation import write_evaluation_report  # Matplotlib is slow to import.

        write_evaluation_report(
            target, Path(name).resolve().name, scored, protocol, results, first, first_ranking
        )
    return Evaluation(
        **first.to_json(),
        ap=ap,
        protocol=protocol.name,
        queries=len(first.queries.items),
        unmatched_queries=len(protocol.queries) - len(first.queries.items),
        gallery=len(protocol.gallery),
        results=tuple(results),
    )


def embed_for_scoring(path: Path, model: Model, with_training: bool, rerank: str | None = None) -> Embeddings:
    """A dataset's test split and, after it, the sample of its training split that Mahalanobis needs."""
    dataset = read_dataset(path)
    samples = dataset.split(*SCORED_SPLITS)
    if not samples:
        raise ResightError(
            f"{path} has no query, gallery or test split to score. Add one, or give no split at all."
        )
    if len({sample.identity for sample in samples}) < 2:
        raise ResightError(
            f"{path} has one person to score, '{samples[0].identity}', so no result could be wrong. "
            "If that is a folder of people, give that folder. Otherwise add people."
        )
    if dataset.split_by_resight:
        log.info("No split was given, so the %d pictures of the test identities are scored.", len(samples))
    digests = check_images([sample.path for sample in samples])
    labels = Labels.of_samples(samples, digests)
    with blamed_on(path):  # Now, not after the long work.
        check_cameras(rerank, labels.cameras)
        labels.protocol()
    if shared := dataset.leaked_identities():
        log.warning(
            "%d test identities are in the training split too, which inflates a trained model's score.",
            len(shared),
        )
    training = spread_sample(dataset.split("train"), COVARIANCE_SAMPLE) if with_training else []
    return embed_samples(
        model, samples + training, digests + check_images([sample.path for sample in training])
    )


def _separate(embeddings: Embeddings) -> tuple[Embeddings, FloatArray]:
    """The rows to score, without junk, and the training vectors."""
    identities = Labels.of_embeddings(embeddings).identities
    splits = (
        np.full(len(embeddings.vectors), "test")
        if embeddings.splits is None
        else np.strings.lower(embeddings.splits)
    )
    for split in np.unique(splits):
        check_choice("split", split, SPLITS)
    real = identities != JUNK
    keep = real & np.isin(splits, SCORED_SPLITS)
    if (unlabelled := keep & np.isin(identities, ["", "nan"])).any():
        raise ResightError(f"row {unlabelled.argmax()} has no identity. Give it one, or -1 to leave it out.")
    if not keep.any():
        raise ResightError(
            "it has no query, gallery or test rows to score. Embed a dataset with a test split."
        )
    return replace(embeddings, splits=splits).rows(keep), embeddings.vectors[real & (splits == "train")]
