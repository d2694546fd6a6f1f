"""The report of a training run: its losses and validation scores by epoch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from resight.report.page import write_page
from resight.report.plots import Line, Plot, line_plot

History = Sequence[Mapping[str, Any]]

SCORES = {"mAP": "mAP", "rank1": "rank-1", "rank3": "rank-3", "rank5": "rank-5", "rank10": "rank-10"}
NOT_LOSSES = ("step", "epoch", "seconds", "stage", "rate", "validation")


def series(history: History, key: str) -> tuple[list[float], list[Any]]:
    """The epochs at which `key` was logged, and its values."""
    lines = [line for line in history if key in line]
    return [line["epoch"] for line in lines], [line[key] for line in lines]


def write_run_report(path: Path, name: str, history: History) -> None:
    """Write the page of the run called `name`. `history` holds the lines of its log."""
    plots: list[Plot] = []
    epochs, checks = series(history, "validation")
    for ranking in checks[0] if checks else ():
        lines = [
            Line(label, epochs, [100 * check[ranking][key] for check in checks], colour)
            for colour, (key, label) in enumerate(SCORES.items())
        ]
        title = (
            "Validation, without re-ranking"
            if ranking == "plain"
            else f"Validation, with {ranking} re-ranking"
        )
        plots.append(line_plot(title, lines, xlabel="epoch", ylabel="%"))
    logged = dict.fromkeys(key for line in history for key in line if key not in NOT_LOSSES)
    for title, keys in (
        ("Loss and its terms", [key for key in logged if not key.startswith(("gate ", "spread "))]),
        ("The gate's mean weight for each part", [key for key in logged if key.startswith("gate ")]),
        (
            "The standard deviation of each weight between pictures",
            [key for key in logged if key.startswith("spread ")],
        ),
        ("Learning rate", ["rate"]),
    ):
        if keys:
            lines = [
                Line(key.removeprefix("gate ").removeprefix("spread "), *series(history, key), n)
                for n, key in enumerate(keys)
            ]
            # On its whole range, a gate that has shut or opened fully is seen at a glance.
            limits = {"ylim": (0, 1)} if keys[0].startswith("gate ") else {}
            plots.append(line_plot(title, lines, xlabel="epoch", **limits))
    write_page(
        path, "run.html", name=name, last=history[-1], scores=checks[-1] if checks else {}, plots=plots
    )
