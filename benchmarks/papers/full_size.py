"""Train and score each full-size recipe, and print a line of JSON for each. The same command goes on."""

import argparse
import json
from pathlib import Path

import resight
from resight.cli.training import parse_settings
from resight.formats.atomic import write_text

# The run's name, its recipe, its dataset, and its changes to the recipe. The most wanted come first.
RUNS = (
    ("mgac", "mgac", "market", {}),
    ("mgn", "mgn", "market", {}),
    ("bilinear-p2g-cuhk03", "bilinear-p2g", "cuhk03", {}),
    ("bilinear-p2g", "bilinear-p2g", "market", {}),
    ("plain-p2g", "bilinear-p2g", "market", {"network.bottleneck": "plain"}),
    ("best", "best", "market", {}),
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers.full_size", description=__doc__)
    parser.add_argument("market", type=Path, help="the folder Market-1501-v15.09.15")
    parser.add_argument("cuhk03", type=Path, help="CUHK03-NP's folder `detected`, or a CSV file")
    parser.add_argument("--out", type=Path, default=Path("runs/full-size"), help="where the runs are kept")
    parser.add_argument("--steps", type=int, help="fit each schedule into this many steps, as a rehearsal")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change a value of every recipe")
    options = parser.parse_args()
    for name, recipe, dataset_name, changes in RUNS:
        dataset, run = getattr(options, dataset_name), options.out / name
        overrides = changes | parse_settings(options.set)
        if not resight.train(dataset, recipe, out=run, overrides=overrides, steps=options.steps).finished:
            raise SystemExit(f"Paused in {run}. Run the same command to go on.")
        if not (scores := run / "scores.json").exists():
            metric, rerank = ("cosine", "walk") if recipe == "bilinear-p2g" else ("all", "k-reciprocal")
            result = resight.evaluate(dataset, model=run / "model.safetensors", metric=metric, rerank=rerank)
            write_text(scores, json.dumps({name: result.to_json()["results"]}))
        print(scores.read_text(encoding="utf-8"), flush=True)


if __name__ == "__main__":
    main()
