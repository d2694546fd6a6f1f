from itertools import product

from resight.report.plots import COLOURS, Line, line_plot


def test_lines_that_share_a_colour_differ_in_pattern():
    """Two seeds of the bilinear study have twenty lines, and a re-ranked line is another's dashed twin."""
    styles = list(product(range(0, 20, len(COLOURS)), (False, True)))
    drawn = [line_plot("", [Line("arm", [0, 1], [0, 1], *style)]).source for style in [*styles, styles[0]]]
    assert drawn[-1] == drawn[0]
    assert len(set(drawn)) == len(styles)
