"""Plots of bounds, of comparisons between editors, and of theta during an edit."""

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter
from torch import Tensor

from ..metrics.rates import Comparison
from ..text.phrasing import excerpt
from .canvas import BLUE, GREY, INK, RED, Drawing, canvas, pixels

_MAX_BANDS = 24
_PANELS_PER_ROW = 4
_MAX_THETA_LINES = 64


def draw_bounds(comparisons: Sequence[Comparison]) -> Drawing:
    """Draw each bound as a band, with any measured rate and its interval across it."""
    drawn = comparisons[:_MAX_BANDS]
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


def draw_editor_comparison(
    figures: Mapping[str, Mapping[str, Sequence[float]]],
    columns: Sequence[str],
    shares: Collection[str],
    bounds: Mapping[str, tuple[float, float]],
) -> Drawing:
    """Draw a panel for each column, with each editor's mean. The axes of `shares` end at 1."""
    rows = math.ceil(len(columns) / _PANELS_PER_ROW)
    with canvas(11, 0.4 + rows * (0.8 + 0.28 * len(figures))) as figure:
        figure.set_layout_engine("constrained")
        panels = figure.subplots(rows, _PANELS_PER_ROW, sharey=True, squeeze=False).flatten()
        for axes, column in zip(panels, columns, strict=False):
            for y, own in enumerate(figures.values()):
                if values := own.get(column):
                    mean, spread = np.mean(values), np.std(values, ddof=1) if values[1:] else None
                    axes.errorbar(mean, y, xerr=spread, fmt="o", color=INK, clip_on=False)
            if column in bounds:
                axes.axvspan(*bounds[column], color=BLUE, alpha=0.25, linewidth=2)
            axes.set_xlim(0, 1 if column in shares else None)
            axes.set_title(excerpt(column), fontsize=10)
            axes.set_yticks(range(len(figures)), list(map(excerpt, figures)))
            axes.set_ylim(len(figures) - 0.5, -0.5)
            axes.grid(axis="y", alpha=0.3)
        for axes in panels[len(columns) :]:
            axes.set_visible(False)
        figure.supxlabel("Line: one standard deviation over seeds. Band: the bound.", fontsize=9)
        return pixels(figure)


def draw_thetas(thetas: Tensor, searched: int = 0) -> Drawing:
    """Plot theta (rows x steps) for each row, and the mean. The `searched` steps are shaded."""
    values = thetas.numpy()
    steps = np.arange(1, values.shape[1] + 1)
    with canvas(4.8, 2.6) as figure:
        # Fixed margins: a layout engine would draw everything twice.
        figure.subplots_adjust(left=0.1, right=0.98, bottom=0.18, top=0.89)
        axes = figure.subplots()
        if searched:
            axes.axvspan(0.5, searched + 0.5, color=BLUE, alpha=0.08, linewidth=0)
        for level in (0, 1):
            axes.axhline(level, color=GREY, linewidth=0.8, linestyle=":")
        lines = np.unique(values, axis=0)[:_MAX_THETA_LINES]
        axes.plot(steps, lines.T, color=BLUE, alpha=0.2, linewidth=0.8)
        axes.plot(steps, values.mean(0), color=BLUE, linewidth=2, marker="o", markersize=3)
        axes.set_title("Theta: 0 is the source prompt, 1 the target", loc="left", fontsize=10)
        axes.set_xlabel("Step, noisiest first" + (" (shaded: searched)" if searched else ""))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        return pixels(figure)
