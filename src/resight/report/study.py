"""The report of a study: its tables beside the paper's figures, the verdicts, and the arms' curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from resight.report.page import write_page
from resight.report.plots import Line, line_plot
from resight.report.run import History, series

PAPER_COLUMNS = {"paper_rank1": "paper's rank-1", "paper_mAP": "paper's mAP"}


def with_interval(value: float, interval: Sequence[float], sign: str = "") -> str:
    """A fraction and its interval, as percentages. `sign` is "+" for a gain.

    >>> with_interval(0.012, (-0.001, 0.025), "+")
    '+1.2 (-0.1 to +2.5)'
    """
    return "{} ({} to {})".format(*(f"{100 * number:{sign}.1f}" for number in (value, *interval)))


def study_tables(results: Mapping[str, Any]) -> list[list[list[str]]]:
    """Each table as rows of text, the first of which is its header."""
    several = len(results["seeds"]) > 1
    tables = [_score_table(title, rows, several) for title, rows in results["tables"].items()]
    if results["gate"]:
        tables.append(_gate_table(results["gate"]))
    claims = []
    for claim in results["claims"]:
        gain, by_seed = (
            with_interval(claim["gain"], claim["interval"], "+"),
            _each(claim["gain_by_seed"], "+"),
        )
        claims.append([claim["claim"], gain, *[by_seed] * several, claim["verdict"]])
    costs = [
        [name, f"{value:,}" if isinstance(value, int) else f"{value:.2f}"]
        for name, value in results["costs"].items()
    ]
    arms = [[name, f"{arm['step']:,}", f"{arm['seconds'] / 60:.1f}"] for name, arm in results["arms"].items()]
    return [
        *tables,
        [["Claim", "gain in mAP (95% interval)", *["by seed"] * several, "verdict"], *claims],
        [["Cost", "measured"], *costs],
        [["Arm", "steps", "minutes"], *arms],
    ]


def _score_table(title: str, rows: Sequence[Mapping[str, Any]], several_seeds: bool) -> list[list[str]]:
    """A row of text for each row of scores. The paper gets columns only where it has a figure."""
    from_paper = {key: name for key, name in PAPER_COLUMNS.items() if any(row[key] for row in rows)}
    header = [title, "rank-1 (95% interval)", "mAP (95% interval)", *["mAP by seed"] * several_seeds]
    table = [[*header, *from_paper.values()]]
    for row in rows:
        measured = [with_interval(row[key], row[f"{key}_interval"]) for key in ("rank1", "mAP")]
        paper = [f"{100 * row[key]:.4g}" if row[key] else "–" for key in from_paper]
        table.append([row["label"], *measured, *[_each(row["mAP_by_seed"])] * several_seeds, *paper])
    return table


def _each(fractions: Sequence[float], sign: str = "") -> str:
    return ", ".join(f"{100 * fraction:{sign}.1f}" for fraction in fractions)


def _gate_table(columns: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """A row for each part and a column for each kind of query: the mean weight ± its standard deviation."""
    rows = [
        [part, *(f"{column['mean'][part]:.2f} ± {column['spread'][part]:.2f}" for column in columns)]
        for part in columns[0]["mean"]
    ]
    return [["The gate's weights", *(column["queries"] for column in columns)], *rows]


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
        losses.append(Line(arm, *series(history, "loss"), number))
        epochs, checks = series(history, "validation")
        if checks:
            mean_precisions = [100 * check.get("walk", check["plain"])["mAP"] for check in checks]
            scores.append(Line(arm, epochs, mean_precisions, number))
    plots.append(line_plot("Training loss", losses, xlabel="epoch"))
    if scores:
        plots.append(
            line_plot("Validation mAP, with the walk where an arm has it", scores, xlabel="epoch", ylabel="%")
        )
    write_page(path, "study.html", heading=title, results=results, tables=study_tables(results), plots=plots)
