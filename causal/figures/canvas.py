"""The colours and fonts that all figures share, and rendering a figure to pixels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from numpy.typing import NDArray

Drawing = NDArray[np.uint8]  # An RGB picture, height x width x 3.

DPI = 120
INK = "#222222"
GREY = "#8a8a8a"
# From the Okabe-Ito palette, which stays distinct with colour blindness.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"

# Matplotlib's own font lacks East Asian and Indic scripts. Windows, macOS and Linux have these.
_FALLBACK_FONTS = (
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Arial Unicode MS", "Hiragino Sans", "Apple SD Gothic Neo"),
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Noto Sans Devanagari", "Noto Sans Thai"),
)


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """Open a white figure of this size in inches, free of pyplot's state and other packs' styles.

    Dollar signs in users' text are not read as mathematics. A letter that no installed font has
    is drawn as a box.
    """
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *(font for font in _FALLBACK_FONTS if font in installed)]
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"text.parse_math": False, "text.color": INK, "font.size": 10})
        matplotlib.rcParams["font.family"] = fonts
        figure = Figure((width, height), DPI, facecolor="white")
        FigureCanvasAgg(figure)
        yield figure


def pixels(figure: Figure) -> Drawing:
    """Render a figure to RGB. Call it inside `canvas`, whose settings the rendering reads."""
    drawn = FigureCanvasAgg(figure)
    drawn.draw()
    return np.array(drawn.buffer_rgba())[..., :3]
