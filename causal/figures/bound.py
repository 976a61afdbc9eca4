"""Bounds as bands, with the measured rate and its interval drawn across each."""

import textwrap
from collections.abc import Sequence

from matplotlib.ticker import PercentFormatter

from ..soundness.metrics.rates import Comparison
from .canvas import BLUE, GREY, INK, RED, Drawing, canvas, pixels

MOST_BANDS = 24


def draw_bounds(comparisons: Sequence[Comparison]) -> Drawing:
    drawn = comparisons[:MOST_BANDS]
    with canvas(5.2, 1.2 + 0.7 * max(1, len(drawn))) as figure:
        figure.set_layout_engine("constrained")
        axes = figure.subplots()
        for y, each in enumerate(drawn):
            width = each.upper - each.lower
            axes.barh(y, width, 0.34, each.lower, color=(BLUE, 0.35), edgecolor=BLUE, clip_on=False)
            label = textwrap.shorten(each.label, 36, placeholder="…")
            text = f"{label}: {each.lower:.1%} to {each.upper:.1%}"
            if each.measured is not None:
                colour = RED if each.verdict == "outside" else INK
                axes.plot(each.measured.interval, (y, y), "|-", color=colour, clip_on=False)
                axes.plot(each.measured.value, y, "o", color=colour, clip_on=False)
                text += f", {each.verdict}"
            axes.text(0, y - 0.27, text, fontsize=9)
        if not drawn:
            axes.text(0.5, 0, "There is no bound to draw.", ha="center", color=GREY)
        measured = any(each.measured for each in drawn)
        legend = "; dot and line: measured, 95% interval" if measured else ""
        axes.set_xlabel(f"Band: the rates allowed{legend}", fontsize=8)
        if any(bound.is_doubtful for each in drawn for bound in each.bounds):
            axes.set_title("These may be wrong: see the report's warnings.", color=RED, fontsize=9)
        axes.set(xlim=(0, 1), ylim=(max(1, len(drawn)) - 0.55, -0.6), yticks=[])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "left", "right"]].set_visible(False)
        return pixels(figure)
