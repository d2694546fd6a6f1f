"""The command study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import resight
from resight.cli.options import DatasetArgument, JsonOption, TrainingDeviceOption
from resight.cli.output import note_report, print_json, print_table
from resight.cli.training import SetOption, StopAfterOption, parse_settings


def study(
    name: Annotated[str, Argument(help="mgac or bilinear.")],
    dataset: DatasetArgument,
    out: Annotated[Path, Option("--out", "-o", help="The study's folder. An unfinished study is continued.")],
    size: Annotated[str, Option(help="reduced, for a CPU; or paper.")] = "reduced",
    steps: Annotated[int | None, Option(help="Train every arm for this many steps.")] = None,
    seeds: Annotated[int, Option(help="Train every arm with this many seeds, and compare them.")] = 1,
    settings: SetOption = None,
    stop_after: StopAfterOption = None,
    device: TrainingDeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Run a paper's experiments, and set the results beside the paper's."""
    overrides = parse_settings(settings)
    results = resight.study(
        name,
        dataset,
        out=out,
        size=size,
        steps=steps,
        seeds=seeds,
        overrides=overrides,
        stop_after=stop_after,
        device=device,
    )
    if as_json:
        print_json(results)
    elif results["finished"]:
        _show(results)
    else:
        print(f"Paused at the arm {results['arm']}. Run the same command to go on.")
    note_report(out / "report.html" if results["finished"] else None)


def _show(results: dict[str, Any]) -> None:
    from resight.report.study import study_tables

    for header, *rows in study_tables(results):
        print_table(header, rows, "<" + ">" * (len(header) - 1))
        print()
