"""Line and bar charts, as SVG for a page."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from resight.report.page import data_uri

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
# For each round of the colours, the pattern of a line and that of its dashed twin.
PATTERNS = (("-", "--"), (":", "-."), ((0, (6, 1, 1, 1, 1, 1)), (0, (1, 4))))
# How many characters fit across a legend.
LEGEND_WIDTH = 72


class Plot(NamedTuple):
    """A finished chart. `source` is a data URI of its SVG."""

    title: str
    source: str


class Line(NamedTuple):
    """One curve of a line chart. `colour` is a position in `COLOURS`, which repeat in other patterns."""

    label: str
    x: ArrayLike
    y: ArrayLike
    colour: int
    dashed: bool = False


def _label(text: str) -> str:
    """A user's text, escaped so that Matplotlib does not read `$…$` as a formula."""
    return text.replace("$", r"\$")


def _axes(**settings: Any) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 3.8), layout="constrained")
    axes = figure.add_subplot(axisbelow=True, **settings)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e8eb")
    return figure, axes


def _finish(title: str, figure: Figure) -> Plot:
    """Add the legend, in as many columns as its labels allow, and draw the figure."""
    longest = max(map(len, figure.axes[0].get_legend_handles_labels()[1]), default=1)
    columns = min(max(LEGEND_WIDTH // longest, 1), 3)
    figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=8.5)
    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "resight"}):
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(title, data_uri("image/svg+xml", svg.getvalue()))


def line_plot(title: str, lines: Sequence[Line], **settings: Any) -> Plot:
    """A line chart. `settings` are those of Matplotlib's axes, such as `xlabel`."""
    figure, axes = _axes(**settings)
    for line in lines:
        rounds, place = divmod(line.colour, len(COLOURS))
        colour, style = COLOURS[place], PATTERNS[rounds % len(PATTERNS)][line.dashed]
        label, marker = _label(line.label), "o" if np.size(line.x) <= 20 else ""
        axes.plot(line.x, line.y, label=label, color=colour, linestyle=style, marker=marker, markersize=3)
    return _finish(title, figure)


def bar_plot(title: str, categories: Sequence[str], series: Mapping[str, Sequence[float]]) -> Plot:
    """Percentages, side by side for each category. The axis starts at zero, so each bar has its number."""
    figure, axes = _axes(xlim=(0, 108), xlabel="%")
    thickness = 0.8 / len(series)
    for number, (label, values) in enumerate(series.items()):
        places = np.arange(len(categories)) + (number + 0.5) * thickness - 0.4
        bars = axes.barh(places, values, thickness, label=label, color=COLOURS[number])
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    axes.set_yticks(range(len(categories)), list(map(_label, categories)))
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    return _finish(title, figure)
