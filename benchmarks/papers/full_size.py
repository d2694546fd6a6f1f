"""Train and score each full-size recipe, and print a line of JSON for each. The same command goes on."""

import argparse
import json
import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import resight
from resight.cli.training import parse_settings
from resight.data.layouts import read_dataset
from resight.formats.atomic import write_text
from resight.progress import log
from resight.workflows.train import deadline_after

# The run's name, its recipe, its dataset, and its changes to the recipe. The most wanted come first.
RUNS = (
    ("mgac", "mgac", "market", {}),
    ("mgn", "mgn", "market", {}),
    ("bilinear-p2g-cuhk03", "bilinear-p2g", "cuhk03", {}),
    ("bilinear-p2g", "bilinear-p2g", "market", {}),
    ("plain-p2g", "bilinear-p2g", "market", {"network.bottleneck": "plain"}),
    ("best", "best", "market", {}),
)


def train_and_score(
    datasets: Mapping[str, Path], out: Path, steps: int | None, overrides: Mapping[str, Any], deadline: float
) -> None:
    """Take each of `RUNS` as far as `deadline` allows. A finished run keeps its scores in `scores.json`."""
    for dataset in datasets.values():
        read_dataset(dataset)  # A wrong path would otherwise come to light hours later.
    for number, (name, recipe, dataset_name, changes) in enumerate(RUNS, start=1):
        dataset, run = datasets[dataset_name], out / name
        log.info("Run %d of %d: %s", number, len(RUNS), name)
        trained = resight.train(
            dataset,
            recipe,
            out=run,
            overrides={**changes, **overrides},
            steps=steps,
            stop_after=max(deadline - time.monotonic(), 0) / 60,
        )
        if not trained.finished:
            log.info("Paused in %s. Run the same command to go on.", run)
            return
        if not (scores := run / "scores.json").exists():
            metric, rerank = ("cosine", "walk") if recipe == "bilinear-p2g" else ("all", "k-reciprocal")
            result = resight.evaluate(dataset, model=run / "model.safetensors", metric=metric, rerank=rerank)
            write_text(scores, json.dumps({name: result.to_json()["results"]}))
        print(scores.read_text(encoding="utf-8"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers.full_size", description=__doc__)
    parser.add_argument("market", type=Path, help="the folder Market-1501-v15.09.15")
    parser.add_argument("cuhk03", type=Path, help="CUHK03-NP's folder `detected`, or a CSV file")
    parser.add_argument("--out", type=Path, default=Path("runs/full-size"), help="where the runs are kept")
    parser.add_argument("--steps", type=int, help="fit each schedule into this many steps, as a rehearsal")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change a value of every recipe")
    parser.add_argument("--stop-after", type=float, metavar="MINUTES", help="pause after this long")
    options = parser.parse_args()
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        train_and_score(
            {"market": options.market, "cuhk03": options.cuhk03},
            options.out,
            options.steps,
            parse_settings(options.set),
            deadline_after(options.stop_after),
        )
    except (resight.ResightError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
