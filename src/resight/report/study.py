"""The report of a study: its tables beside the paper's figures, the verdicts, and the arms' curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from resight.report.page import write_page
from resight.report.plots import Line, line_plot
from resight.report.run import History, series


def with_interval(value: float, interval: Sequence[float], sign: str = "") -> str:
    """A fraction and its interval, as percentages. `sign` is "+" for a gain.

    >>> with_interval(0.012, (-0.001, 0.025), "+")
    '+1.2 (-0.1 to +2.5)'
    """
    return "{} ({} to {})".format(*(f"{100 * number:{sign}.1f}" for number in (value, *interval)))


def study_tables(results: Mapping[str, Any]) -> list[list[list[str]]]:
    """Each table as rows of text, the first of which is its header."""
    tables = []
    for title, rows in results["tables"].items():
        tables.append(
            [[title, "rank-1 (95% interval)", "mAP (95% interval)", "paper's rank-1", "paper's mAP"]]
        )
        for row in rows:
            measured = [with_interval(row[key], row[f"{key}_interval"]) for key in ("rank1", "mAP")]
            paper = [f"{100 * row[key]:.4g}" if row[key] else "–" for key in ("paper_rank1", "paper_mAP")]
            tables[-1].append([row["label"], *measured, *paper])
    claims = [
        [c["claim"], with_interval(c["gain"], c["interval"], "+"), c["verdict"]] for c in results["claims"]
    ]
    costs = [
        [name, f"{value:,}" if isinstance(value, int) else f"{value:.2f}"]
        for name, value in results["costs"].items()
    ]
    arms = [[name, f"{arm['step']:,}", f"{arm['seconds'] / 60:.1f}"] for name, arm in results["arms"].items()]
    return [
        *tables,
        [["Claim", "gain in mAP (95% interval)", "verdict"], *claims],
        [["Cost", "measured"], *costs],
        [["Arm", "steps", "minutes"], *arms],
    ]


def write_study_report(
    path: Path, title: str, results: Mapping[str, Any], histories: Mapping[str, History]
) -> None:
    """Write the page of a study's `results`. `histories` holds each arm's training log."""
    plots = []
    for name, rows in results["tables"].items():
        lines = [
            Line(row["label"], range(1, 21), [100 * rate for rate in row["cmc"]], n)
            for n, row in enumerate(rows)
        ]
        plots.append(line_plot(f"CMC: {name}", lines, xlabel="rank", ylabel="%", xticks=[1, 5, 10, 15, 20]))
    losses, scores = [], []
    for number, (arm, history) in enumerate(histories.items()):
        losses.append(Line(arm, *series(history, "loss"), number, number >= 7))
        epochs, checks = series(history, "validation")
        if checks:
            mean_precisions = [100 * check.get("walk", check["plain"])["mAP"] for check in checks]
            scores.append(Line(arm, epochs, mean_precisions, number, number >= 7))
    plots.append(line_plot("Training loss", losses, xlabel="epoch"))
    if scores:
        plots.append(
            line_plot("Validation mAP, with the walk where an arm has it", scores, xlabel="epoch", ylabel="%")
        )
    write_page(path, "study.html", heading=title, results=results, tables=study_tables(results), plots=plots)
