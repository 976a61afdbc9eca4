"""Theta at each step of an edit."""

import numpy as np
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from .canvas import BLUE, GREY, Drawing, canvas, pixels

MOST_LINES = 64


def draw_thetas(thetas: Tensor, searched: int = 0) -> Drawing:
    """A faint line for each row and a bold one for their mean. Searched steps are shaded."""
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
        axes.plot(
            steps, np.unique(values, axis=0)[:MOST_LINES].T, color=BLUE, alpha=0.2, linewidth=0.8
        )
        axes.plot(steps, values.mean(0), color=BLUE, linewidth=2, marker="o", markersize=3)
        axes.set_title("Theta: 0 is the source prompt, 1 the target", loc="left", fontsize=10)
        axes.set_xlabel("Step, noisiest first" + (" (shaded: searched)" if searched else ""))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        return pixels(figure)
