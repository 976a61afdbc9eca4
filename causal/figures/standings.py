"""Editors side by side: a panel for each figure, with its spread over seeds."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..text.phrasing import excerpt
from .canvas import BLUE, INK, Drawing, canvas, pixels

ACROSS = 4


def draw_standings(
    figures: Mapping[str, Mapping[str, Sequence[float]]],
    columns: Sequence[str],
    shares: Collection[str],
    bounds: Mapping[str, tuple[float, float]],
) -> Drawing:
    """`figures` has each editor's values by column. `shares` are the columns that end at 1."""
    rows = math.ceil(len(columns) / ACROSS)
    with canvas(11, 0.4 + rows * (0.8 + 0.28 * len(figures))) as figure:
        figure.set_layout_engine("constrained")
        panels = figure.subplots(rows, ACROSS, sharey=True, squeeze=False).flatten()
        for axes, column in zip(panels, columns, strict=False):
            for y, own in enumerate(figures.values()):
                if values := own.get(column):
                    spread = np.std(values, ddof=1) if len(values) > 1 else None
                    axes.errorbar(
                        np.mean(values), y, xerr=spread, fmt="o", color=INK, clip_on=False
                    )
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
