"""What every figure shares: colours, text settings, and the way from a figure to pixels."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""An RGB picture, height x width x 3."""

DPI = 120
# From the Okabe-Ito palette, which stays distinct with colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
INK, GREY = "#222222", "#8a8a8a"


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """A white figure of that size in inches, free of pyplot's state and of other packs' styles.

    Dollar signs in users' text are not read as mathematics.
    """
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"text.parse_math": False, "text.color": INK, "font.size": 10})
        figure = Figure((width, height), DPI, facecolor="white")
        FigureCanvasAgg(figure)
        yield figure


def pixels(figure: Figure) -> Pixels:
    """Draw the figure. Call it inside `canvas`, whose settings the drawing reads."""
    drawn = FigureCanvasAgg(figure)
    drawn.draw()
    return np.array(drawn.buffer_rgba())[..., :3]
