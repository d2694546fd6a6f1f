"""The commands inspect and evaluate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import resight
from resight.cli.options import (
    METRIC_HELP,
    DatasetArgument,
    DeviceOption,
    JsonOption,
    ReportOption,
    RerankOption,
)
from resight.cli.output import note_report, print_json, print_table
from resight.errors import first_few

if TYPE_CHECKING:
    from resight.workflows.evaluate import Evaluation

PROTOCOLS = {
    "cross-camera": "cross-camera (a person's pictures from the query's own camera do not count)",
    "any-camera": "any-camera (there are not two cameras, so only the query's copies and track do not count)",
}
SCORES = {"rank1": "rank-1", "rank5": "rank-5", "rank10": "rank-10", "mAP": "mAP", "mINP": "mINP"}


def inspect(dataset: DatasetArgument, as_json: JsonOption = False) -> None:
    """Show what a dataset holds, how it splits, and what is wrong with it."""
    found = resight.inspect(dataset)
    if as_json:
        print_json(found.to_json())
        return
    print(f"{found.root}: {found.layout}\n")
    tracks = {name: f"{count:,}" for name, count in found.tracks.items()}
    rows = [
        [name, f"{n.images:,}", f"{n.identities:,}", n.cameras or "unknown", tracks.get(name, "")]
        for name, n in found.splits.items()
    ]
    print_table(["split", "images", "identities", "cameras", "tracks" if found.tracks else ""], rows, "<>>>>")
    print()
    if found.terms:
        print(f"Terms: {found.terms}")
    if found.junk:
        print(f"Left out as junk (identity -1): {found.junk:,} pictures")
    if found.test_identities:
        print(
            f"No split was given, so these identities are kept for testing:{first_few(found.test_identities)}"
        )
    if found.protocol:
        print(f"Protocol: {PROTOCOLS[found.protocol]}")
    problems = [f"Error: {error}" for error in found.errors] + [
        f"Warning: {warning}" for warning in found.warnings
    ]
    print("\n".join(problems) or "No problems found.")


def evaluate(
    source: Annotated[Path, Argument(metavar="DATASET|FILE.npz", help="A dataset, or its embeddings.")],
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            help="A run folder, a model file or 'accurate'. Repeat it to compare models. Default: bundled.",
        ),
    ] = None,
    metric: Annotated[str, Option(help=f"{METRIC_HELP}; or all.")] = "cosine",
    rerank: RerankOption = None,
    ap: Annotated[
        str, Option(help="Average precision: plain, or trapezoid as in Market-1501's own code.")
    ] = "plain",
    roc: Annotated[bool, Option("--roc", help="Also give the area under the ROC curve.")] = False,
    camera_norm: Annotated[
        bool, Option("--camera-norm", help="Remove each camera's bias from the vectors first.")
    ] = False,
    all_identities: Annotated[
        bool, Option("--all-identities", help="Score everyone, whatever the split says.")
    ] = False,
    device: DeviceOption = "auto",
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score one model or several: CMC, mAP and mINP."""
    scores = resight.evaluate(
        source,
        model=models,
        device=device,
        metric=metric,
        rerank=rerank,
        ap=ap,
        roc=roc,
        camera_norm=camera_norm,
        all_identities=all_identities,
        report=report,
    )
    if as_json:
        print_json(scores.to_json())
    else:
        _print_scores(scores)
    note_report(report)


def _print_scores(scores: Evaluation) -> None:
    unmatched = f" ({scores.unmatched_queries:,} more have no match)" if scores.unmatched_queries else ""
    gallery = f"{scores.gallery:,} gallery {'tracks' if scores.by_track else 'pictures'}"
    method = f"{scores.ap} AP" + (", camera normalisation" if scores.camera_norm else "")
    print(f"{scores.queries:,} queries of {scores.identities:,} people{unmatched}, {gallery}, {method}")
    print(f"Protocol: {PROTOCOLS[scores.protocol]}\n")
    rows = [
        [result["model"] or result["fingerprint"] or "unknown", result["metric"], result["rerank"] or "none"]
        + [f"{100 * result[key]:.1f}" for key in SCORES]
        + ["" if result["auc"] is None else f"{result['auc']:.4f}"]
        for result in scores["results"]
    ]
    header = ["model", "distance", "re-ranking", *SCORES.values(), "" if scores.auc is None else "AUC"]
    print_table(header, rows, "<<<>>>>>>")
