"""Run a paper's experiments: train each arm, score each row, and judge each claim."""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from resight.arrays import TextArray
from resight.data.layouts import read_dataset
from resight.data.samples import SCORED_SPLITS, Dataset
from resight.embedding.files import load
from resight.errors import ResightError, check_choice, needs_extra
from resight.evaluation.scores import QueryScores
from resight.formats.atomic import check_output_folder, write_text
from resight.formats.embeddings import Embeddings
from resight.progress import log
from resight.report.study import write_study_report
from resight.studies.findings import findings
from resight.studies.plan import SIZES, Arm, Plan, Row
from resight.workflows.evaluate import embed_for_scoring, evaluate
from resight.workflows.train import deadline_after, train

STUDIES = ("mgac", "bilinear")
RESULTS, REPORT = "results.json", "report.html"


def study(
    name: str,
    dataset: str | Path,
    *,
    out: str | Path,
    size: str = "reduced",
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    stop_after: float | None = None,
) -> dict[str, Any]:
    """Run the study `mgac` or `bilinear` in the folder `out`. The same call goes on after a pause.

    Args:
        size: `paper`, or `reduced` for a CPU.
        steps: The length of every arm, in place of the size's.
        overrides: Recipe values for every arm, by dotted key.
        stop_after: Minutes after which to pause.

    Returns:
        What `results.json` holds: `tables`, `claims` and `costs`. After a pause, `finished` is false.
    """
    check_choice("study", name, STUDIES)
    check_choice("size", size, SIZES)
    deadline = deadline_after(stop_after)
    with needs_extra("train", "A study"):
        from resight.recipes.files import layered
        from resight.training.distributed import init_distributed

        plan: Plan = import_module(f"resight.studies.{name}").plan(size)
    if init_distributed().world_size > 1:
        raise ResightError("A study runs in one process. Start it without torchrun.")
    folder, data = Path(out), read_dataset(dataset)
    if not data.split(*SCORED_SPLITS):
        raise ResightError(
            f"{dataset} has no test split to score the arms on. Add one, or give no split at all."
        )
    check_output_folder(folder, "this study", lambda _: (folder / plan.arms[0].name).is_dir())
    histories, vectors = {}, _vectors_folder(folder, data)
    for number, arm in enumerate(plan.arms, start=1):
        log.info("Arm %d of %d: %s", number, len(plan.arms), arm.name)
        result = train(
            dataset,
            arm.recipe,
            out=folder / arm.name,
            overrides=layered(arm.overrides, overrides or {}),
            steps=steps,
            stop_after=max(deadline - time.monotonic(), 0) / 60,
            from_model=arm.start and folder / arm.start,
        )
        histories[arm.name] = result.history
        # Time runs out only after new work, so that every call gets further than the last.
        if not result.finished or (
            _embed(folder, vectors, arm, plan, Path(dataset)) and time.monotonic() >= deadline
        ):
            return {"study": name, "size": size, "finished": False, "arm": arm.name}
    results = {
        "study": name,
        "size": size,
        "finished": True,
        "dataset": data.layout,
        "arms": {
            arm: {key: lines[-1][key] for key in ("step", "seconds")} for arm, lines in histories.items()
        },
        **findings(plan, lambda row: _score(folder, vectors, row), with_paper=data.layout == "Market-1501"),
        "costs": plan.costs(folder),
    }
    write_text(folder / RESULTS, json.dumps(results, indent=2))
    write_study_report(folder / REPORT, plan.title, results, histories)
    return results


def _vectors_folder(folder: Path, data: Dataset) -> Path:
    """Named by the test split, so that a changed one is embedded again."""
    rows = [
        (s.path.name, s.path.stat().st_size, s.identity, s.camera, s.split)
        for s in data.split(*SCORED_SPLITS)
    ]
    return folder / "embeddings" / hashlib.sha256(ascii(rows).encode()).hexdigest()[:16]


def _embed(folder: Path, vectors: Path, arm: Arm, plan: Plan, dataset: Path) -> bool:
    """Returns whether there was anything to do."""
    from resight.training.validation import mixed_precision_model

    model = mixed_precision_model(folder / arm.name)
    # Named by the weights, so an arm that left its trunk frozen finds that trunk's vectors.
    if (target := vectors / f"{model.info.fingerprint}.npz").exists():
        return False
    metrics = {row.metric for rows in plan.tables.values() for row in rows if row.arm == arm.name}
    embed_for_scoring(dataset, model, with_training="mahalanobis" in metrics).save(target)
    return True


def _score(folder: Path, vectors: Path, row: Row) -> tuple[QueryScores, TextArray]:
    model = load(folder / row.arm)
    embeddings = Embeddings.load(vectors / f"{model.info.fingerprint}.npz")
    if row.global_only:
        embeddings = replace(embeddings, vectors=embeddings.vectors[:, : embeddings.parts[0].stop])
    queries = evaluate(embeddings, model=model, metric=row.metric, rerank=row.rerank).results[-1].queries
    assert embeddings.identities is not None
    return queries, embeddings.identities[queries.items]
