"""Score models on a dataset, or score an embeddings file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from resight.data.images import check_images
from resight.data.layouts import read_dataset
from resight.data.samples import SCORED_SPLITS, Dataset, Sample
from resight.data.spellings import differing_by_case
from resight.data.splits import spread_sample
from resight.embedding.batch import check_same_model, embed_samples
from resight.embedding.files import ModelSource, load, maker_of
from resight.embedding.model import Model
from resight.errors import ResightError, blamed_on, first_few
from resight.evaluation.labels import Labels
from resight.evaluation.rows import count_people, scored_rows
from resight.evaluation.scores import Result
from resight.evaluation.scoring import ScoringOptions, score_embeddings
from resight.formats.atomic import output_path
from resight.formats.embeddings import Embeddings
from resight.progress import log
from resight.ranking.distances import COVARIANCE_SAMPLE
from resight.ranking.rerankers import check_cameras, check_reranker


@dataclass(frozen=True)
class Evaluation:
    """Scores as fractions. Those at the top are for the first model and metric, re-ranked if asked.

    Attributes:
        model: The model as it was given. None for embeddings that were scored without their model.
        queries: How many queries were scored. The `unmatched_queries` had no match to find.
        identities: How many people the scored queries show.
        by_track: Whether queries and gallery items are tracks, rather than pictures.
        results: The scores of every model and metric, plain and re-ranked.
    """

    rank1: float
    rank5: float
    rank10: float
    mAP: float
    mINP: float
    auc: float | None
    model: str | None
    fingerprint: str | None
    metric: str
    rerank: str | None
    ap: str
    camera_norm: bool
    protocol: str
    queries: int
    unmatched_queries: int
    identities: int
    gallery: int
    by_track: bool
    results: tuple[Result, ...]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"results": [result.to_json() for result in self.results]}

    def __getitem__(self, key: str) -> Any:
        return self.to_json()[key]


def evaluate(
    source: str | Path | Embeddings,
    *,
    model: ModelSource | Sequence[ModelSource] = None,
    device: str = "auto",
    metric: str = "cosine",
    rerank: str | None = None,
    ap: str = "plain",
    roc: bool = False,
    camera_norm: bool = False,
    all_identities: bool = False,
    report: str | Path | None = None,
) -> Evaluation:
    """CMC, mAP and mINP of a dataset's test split, or of embeddings. Each model embeds each picture once.

    Args:
        model: One model, or a list of models to compare.
        metric: A distance, or `all`.
        ap: `plain`, or the `trapezoid` rule of Market-1501's MATLAB code.
        roc: Also compute the ROC curve and its area. A report has them anyway.
        camera_norm: Remove each camera's bias from the vectors first.
        all_identities: Search for every picture among all the others, whatever the split says.
        report: An HTML file to write.
    """
    options = ScoringOptions(metric, rerank, ap, roc, camera_norm)
    target = report and output_path(report, ".html", ".htm")
    where = "embeddings" if isinstance(source, Embeddings) else str(source)
    results: list[Result] = []
    headline, models = None, {}
    for name, opened, embeddings in _embeddings_by_model(
        source, where, model, device, options, all_identities
    ):
        with blamed_on(where):
            scored, training = scored_rows(embeddings, all_identities)
            check_cameras(rerank, scored.cameras)
            labels = Labels.of_embeddings(scored)
            protocol = labels.protocol()
        if target and protocol.identities.any():  # A ROC curve needs two people.
            options = replace(options, roc=True)
        if name and opened:
            models[name] = opened
        info = opened.info if opened else None
        for result, ranking in score_embeddings(scored, training, protocol, options, name, info):
            results.append(result)
            if headline is None and result.rerank == rerank:
                headline = result, ranking, scored
    assert headline is not None
    first, ranking, scored = headline
    if not protocol.identities.any():
        log.warning("%s holds one person, so no result could be wrong.", where)
    if alike := differing_by_case(labels.identities.tolist()):
        log.warning(
            "Identities that differ only in case were scored as different people:%s", first_few(alike)
        )
    if target:
        from resight.report.evaluation import write_evaluation_report  # Matplotlib is slow to import.

        title = Path(where).resolve().name
        write_evaluation_report(target, title, scored, protocol, results, first, ranking, camera_norm, models)
    return Evaluation(
        **first.to_json(),
        ap=ap,
        camera_norm=camera_norm,
        protocol=protocol.name,
        queries=len(first.queries.items),
        unmatched_queries=len(protocol.queries) - len(first.queries.items),
        identities=count_people(labels.identities[first.queries.items]),
        gallery=len(protocol.gallery),
        by_track=scored.has_tracks,
        results=tuple(results),
    )


def embed_for_scoring(path: Path, model: Model, with_training: bool) -> Embeddings:
    """A dataset's test split and, if asked, the sample of its training split that Mahalanobis needs."""
    return embed_samples(model, *_checked_samples(path, with_training))


def _embeddings_by_model(
    source: str | Path | Embeddings,
    where: str,
    model: ModelSource | Sequence[ModelSource],
    device: str,
    options: ScoringOptions,
    all_identities: bool,
) -> Iterator[tuple[str | None, Model | None, Embeddings]]:
    """Each model's name, the model, and its embeddings of `source`. All are checked before any embeds."""
    given = list(model) if isinstance(model, Sequence) and not isinstance(model, str) else [model]
    stored = isinstance(source, Embeddings) or Path(source).suffix.lower() == ".npz"
    if stored:
        embeddings = source if isinstance(source, Embeddings) else Embeddings.load(source)
        if given in ([], [None]):
            check_reranker(options.rerank, None)
            yield None, None, embeddings
            return
        given = [maker_of(embeddings.fingerprint, each) for each in given]
    models = [(_name(each), load(each, device=device)) for each in given or [None]]
    for _, opened in models:
        check_reranker(options.rerank, opened.info)
    if stored:
        for _, opened in models:
            check_same_model(embeddings, opened, where)
        yield from ((name, opened, embeddings) for name, opened in models)
        return
    samples, digests = _checked_samples(Path(where), options.uses_training, options.rerank, all_identities)
    for name, opened in models:
        trained = set(opened.info.training.get("one_picture_each", ()))
        pairs = zip(samples, digests, strict=True)
        if seen := {
            s.identity for s, own in pairs if own in trained and (all_identities or s.split != "train")
        }:
            log.warning("%s was trained on %d of these people, which inflates its score.", name, len(seen))
        yield name, opened, embed_samples(opened, samples, digests)


def _name(model: ModelSource) -> str:
    """What a row of scores calls a model. One that is already open is known only by its fingerprint."""
    if isinstance(model, Model):
        return model.info.fingerprint
    return "bundled" if model is None else os.fspath(model)


def _checked_samples(
    path: Path, with_training: bool, rerank: str | None = None, all_identities: bool = False
) -> tuple[list[Sample], list[str]]:
    """The samples to embed, and their digests. Whatever would stop the scoring is refused here."""
    dataset = read_dataset(path)
    samples = list(dataset.samples) if all_identities else _test_samples(dataset)
    if len({sample.identity for sample in samples}) < 2:
        raise ResightError(
            f"{path} has one person to score, '{samples[0].identity}', so no result could be wrong. "
            "If that is a folder of people, give that folder. Otherwise add people."
        )
    digests = check_images([sample.path for sample in samples])
    labels = Labels.of_samples(samples, digests)
    with blamed_on(path):
        check_cameras(rerank, labels.cameras)
        labels.protocol(use_splits=not all_identities)
    if shared := dataset.leaked_identities():
        effect = (
            "and count as the same people" if all_identities else "which inflates a trained model's score"
        )
        log.warning("%d test identities are in the training split too, %s.", len(shared), effect)
    if not with_training or all_identities:
        return samples, digests
    training = spread_sample(dataset.split("train"), COVARIANCE_SAMPLE)
    return samples + training, digests + check_images([sample.path for sample in training])


def _test_samples(dataset: Dataset) -> list[Sample]:
    samples = dataset.split(*SCORED_SPLITS)
    if not samples:
        raise ResightError(
            f"{dataset.root} has no query, gallery or test split to score. "
            "Add one, or score everyone with --all-identities."
        )
    if dataset.split_by_resight:
        log.info(
            "No split was given, so the %d pictures of the test identities are scored. "
            "--all-identities scores everyone.",
            len(samples),
        )
    return samples
