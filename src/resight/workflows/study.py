"""Run a paper's experiments: train each arm, score each row, and judge each claim."""

import json
import time
from collections.abc import Mapping, Sequence
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from resight.data.layouts import read_dataset
from resight.data.samples import SCORED_SPLITS
from resight.embedding.files import load
from resight.embedding.model import Model
from resight.errors import ResightError, check_choice, needs_extra
from resight.evaluation.rows import scored_rows
from resight.formats.atomic import check_output_folder, write_text
from resight.progress import log
from resight.report.study import write_study_report
from resight.studies.degraded import CONDITIONS
from resight.studies.findings import RowScores, findings, gate_statistics
from resight.studies.plan import CLEAN, SIZES, Plan, Row
from resight.studies.vectors import StudyVectors
from resight.workflows.evaluate import evaluate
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
    seeds: int = 1,
    overrides: Mapping[str, Any] | None = None,
    stop_after: float | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Run the study `mgac` or `bilinear` in the folder `out`. The same call goes on after a pause.

    Args:
        size: `paper`, or `reduced` for a CPU.
        steps: The length of every arm, in place of the size's.
        seeds: How many times to train every arm. A later call with more seeds keeps the runs that it finds.
        overrides: Recipe values for every arm, by dotted key. `seed` is the first of the seeds.
        stop_after: Minutes after which to pause.
        device: `auto`, `cpu` or `cuda`, as for `train`.

    Returns:
        What `results.json` holds: `tables`, `claims`, `gate` and `costs`. After a pause, `finished` is false.
    """
    check_choice("study", name, STUDIES)
    check_choice("size", size, SIZES)
    if seeds < 1:
        raise ResightError(f"--seeds is {seeds}. Give 1 or more.")
    deadline = deadline_after(stop_after)
    with needs_extra("train", "A study"):
        from resight.embedding.torch_backend import training_on
        from resight.recipes.files import layered, resolve_recipe
        from resight.training.acceleration.map_cache import shared_map_cache
        from resight.training.distributed import init_distributed
        from resight.training.run import Run

        plan: Plan = import_module(f"resight.studies.{name}").plan(size)
    if init_distributed().world_size > 1:
        raise ResightError("A study runs in one process. Start it without torchrun.")
    folder, data = Path(out), read_dataset(dataset)
    if not data.split(*SCORED_SPLITS):
        raise ResightError(
            f"{dataset} has no test split to score the arms on. Add one, or give no split at all."
        )
    check_output_folder(folder, "this study", lambda _: (folder / plan.arms[0].name).is_dir())
    first_recipe = resolve_recipe(plan.arms[0].recipe, plan.arms[0].overrides, overrides or {})
    first_seed, weights = first_recipe.seed, first_recipe.network.weights
    # If the bundled model has changed during a pause, the later arms still start as the first did.
    if (began_with := Run(folder / plan.arms[0].name).source("starting model", weights)) != weights:
        overrides = layered(overrides or {}, {"network.weights": began_with})
    seed_values = list(range(first_seed, first_seed + seeds))
    histories, vectors = {}, StudyVectors(folder, data)
    runs: dict[str, list[Path]] = {arm.name: [] for arm in plan.arms}
    with shared_map_cache(), training_on(device):
        for number, (seed, arm) in enumerate(product(seed_values, plan.arms), start=1):
            run = folder / (arm.name if seed == first_seed else f"{arm.name}-seed-{seed}")
            log.info("Arm %d of %d: %s", number, seeds * len(plan.arms), run.name)
            result = train(
                dataset,
                arm.recipe,
                out=run,
                overrides=layered(arm.overrides, overrides or {}),
                seed=seed,
                steps=steps,
                stop_after=max(deadline - time.monotonic(), 0) / 60,
            )
            histories[run.name] = result.history
            runs[arm.name].append(run)
            rows = [row for row in plan.rows if row.arm == arm.name]
            if not result.finished or not _embed(run, rows, vectors, deadline):
                return {"study": name, "size": size, "finished": False, "arm": run.name}
    log.info("Scoring %d rows.", len(plan.rows))
    results = {
        "study": name,
        "size": size,
        "finished": True,
        "dataset": data.layout,
        "seeds": seed_values,
        "start": Run(folder / plan.arms[0].name).record().inputs.get("starting model"),
        "arms": {
            arm: {key: lines[-1][key] for key in ("step", "seconds")} for arm, lines in histories.items()
        },
        **_findings(plan, runs, vectors, with_paper=data.layout == "Market-1501"),
        "costs": plan.costs(folder),
    }
    write_text(folder / RESULTS, json.dumps(results, indent=2))
    write_study_report(folder / REPORT, plan.title, results, histories)
    return results


def _embed(run: Path, rows: Sequence[Row], vectors: StudyVectors, deadline: float) -> bool:
    """Embed what a run's rows need. Returns false if the study should pause."""
    from resight.training.validation import finished_model

    with finished_model(run) as model:
        for condition in vectors.missing(model.info.fingerprint, rows):
            vectors.embed(model, condition, with_training=any(row.metric == "mahalanobis" for row in rows))
            # Time runs out only after new work, so that every call gets further than the last.
            if time.monotonic() >= deadline:
                return False
    return True


def _findings(
    plan: Plan, runs: Mapping[str, Sequence[Path]], vectors: StudyVectors, with_paper: bool
) -> dict[str, Any]:
    """The `tables`, `claims` and `gate` of the results. `runs` holds each arm's folders, by seed."""
    scores: dict[Row, RowScores] = {}
    gate = []
    for arm, folders in runs.items():
        models = [load(folder) for folder in folders]
        scores |= {row: _score(row, models, vectors) for row in plan.rows if row.arm == arm}
        if arm == plan.gated_arm:
            gate = _gate_weights(models, vectors)
    return findings(plan, scores, with_paper) | {"gate": gate}


def _score(row: Row, models: Sequence[Model], vectors: StudyVectors) -> RowScores:
    seeds = []
    for model in models:
        embeddings = vectors.for_row(model.info.fingerprint, row)
        seeds.append(
            evaluate(embeddings, model=model, metric=row.metric, rerank=row.rerank).results[-1].queries
        )
    identities = scored_rows(embeddings)[0].identities
    assert identities is not None
    return RowScores(seeds, identities[seeds[0].items])


def _gate_weights(models: Sequence[Model], vectors: StudyVectors) -> list[dict[str, Any]]:
    """The gate's statistics on clean queries, and on each kind of degraded ones."""
    parts, statistics = [part.name for part in models[0].info.parts], []
    for condition, kinds in {CLEAN: (CLEAN,), **CONDITIONS}.items():
        weights = np.array([vectors.query_gates(model.info.fingerprint, condition) for model in models])
        for turn, kind in enumerate(kinds[: weights.shape[1]]):
            statistics.append(gate_statistics(kind, weights[:, turn :: len(kinds)], parts))
    return statistics
