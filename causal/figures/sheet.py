"""The contact sheet: each source, its edits with their verdicts, and tables of scores."""

import math
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from PIL import Image
from torch import Tensor

from ..judging.verdict import Verdict, headline
from ..metrics.scores import Scores, score_tables
from ..pictures.tensors import Pictures, resize_pictures, rgb, to_bytes
from ..text.phrasing import excerpt, fold
from .canvas import DPI, GREEN, GREY, INK, RED, Drawing, canvas, pixels

COLUMNS, MOST_LINES = 8, 12
GAP, TITLE, CAPTION, TABLE_LINE = 12, 52, 38, 22
LEAST_WIDTH, TILES_WIDTH, LARGEST_TILE = 860, 1150, 420
CHARACTER = 7.0
"""The width in pixels of a caption's average letter."""
TABLE_CHARACTER, LONGEST_CELL = 8.2, 40
MAGENTA, STRAY_LEGEND = "#b0179b", "■ Yellow to magenta: what changed where nothing should"
MARKS = {"pass": ("✓", GREEN), "fail": ("✗", RED)}

TextTable = Sequence[Sequence[str]]


def draw_scores(scores: Scores) -> Drawing:
    title, tables = headline(scores.verdicts), score_tables(scores)
    return draw_sheet(scores.source, scores.edited, title, scores.verdicts, tables)


def draw_sheet(
    source: Pictures,
    edited: Pictures,
    title: str,
    verdicts: Sequence[Verdict] = (),
    tables: Sequence[TextTable] = (),
) -> Drawing:
    """A line for each picture, continued when it has more variations than fit."""
    variations = len(edited) // len(source)
    lines = [
        range(first + start, first + min(start + COLUMNS, variations))
        for first in range(0, len(edited), variations)
        for start in range(0, variations, COLUMNS)
    ]
    if len(lines) > MOST_LINES:
        lines = lines[:MOST_LINES]
        title += f" (the first {lines[-1].stop} are shown)"
    strays = any(each.has_strayed for each in verdicts[: lines[-1].stop])
    across = 1 + len(lines[0])
    scale = min(LARGEST_TILE, TILES_WIDTH // across) / max(edited[0].shape[:2])
    tall, wide = (max(1, round(side * scale)) for side in edited[0].shape[:2])
    widest = (sum(_column_widths(table)) + GAP for table in tables)
    width = max(LEAST_WIDTH, across * (wide + GAP) + 3 * GAP, *widest)
    tables_top = TITLE + len(lines) * (tall + CAPTION) + strays * TABLE_LINE
    height = tables_top + sum((len(table) + 1) * TABLE_LINE for table in tables) + GAP

    with canvas(width / DPI, height / DPI) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        axes.set_axis_off()
        axes.text(GAP, TITLE / 2, title, fontsize=12, fontweight="bold", va="center")
        for number, line in enumerate(lines):
            top = TITLE + number * (tall + CAPTION)
            if line.start % variations == 0:
                _tile(axes, source[line.start // variations], (GAP, top, wide, tall), "before", INK)
            for column, at in enumerate(line, 1):
                box = (2 * GAP + column * (wide + GAP), top, wide, tall)
                verdict = verdicts[at] if verdicts else None
                _tile(axes, _marked(edited[at], verdict), box, *_caption(verdict))
        if strays:
            axes.text(GAP, tables_top - GAP / 2, STRAY_LEGEND, color=MAGENTA, fontsize=9)
        for table in tables:
            _table(axes, table, tables_top)
            tables_top += (len(table) + 1) * TABLE_LINE
        return pixels(figure)


def _marked(picture: Tensor, verdict: Verdict | None) -> Tensor:
    """With the heat map over it, if it has strayed."""
    if verdict is None or verdict.stray is None or verdict.stray.passed:
        return picture
    heat = resize_pictures(verdict.stray.overlay[None], picture.shape[:2], "bilinear")[0]
    return rgb(picture).lerp(heat[..., :3], heat[..., 3:])


def _caption(verdict: Verdict | None) -> tuple[str, str]:
    if verdict is None:
        return "after", INK
    mark, colour = MARKS.get(verdict.outcome(), ("?", GREY))
    drawn = (
        {"yes": name, "no": f"no {name}"}.get(fold(value), value)
        for name, value in verdict.row.drawn.items()
    )
    return f"{mark} {verdict.faults or ', '.join(drawn)}", colour


def _tile(
    axes: Axes, picture: Tensor, box: tuple[int, int, int, int], caption: str, colour: str
) -> None:
    left, top, wide, tall = box
    scale = min(wide / picture.shape[1], tall / picture.shape[0])  # It may have another shape.
    high, across = (max(1, round(side * scale)) for side in picture.shape[:2])
    enlarged = across > picture.shape[1]
    method = Image.Resampling.NEAREST if enlarged else Image.Resampling.LANCZOS
    thumbnail = np.asarray(Image.fromarray(to_bytes(picture)).resize((across, high), method))
    extent = (left, left + across, top + tall, top + tall - high)
    axes.imshow(thumbnail, extent=extent, interpolation="nearest", aspect="auto")
    room = max(8, math.floor(wide / CHARACTER))
    text = textwrap.fill(caption, room, max_lines=2, placeholder="…")
    axes.text(left, top + tall + 3, text, color=colour, fontsize=8, va="top")


def _column_widths(table: TextTable) -> list[int]:
    """A wide letter, as in Chinese, takes the room of two."""

    def room(cell: str) -> int:
        return sum(1 + (east_asian_width(letter) in "WF") for letter in excerpt(cell, LONGEST_CELL))

    columns = zip(*table, strict=True)
    return [round(max(map(room, column)) * TABLE_CHARACTER) + 2 * GAP for column in columns]


def _table(axes: Axes, table: TextTable, top: int) -> None:
    lefts = list(accumulate(_column_widths(table), initial=GAP))
    for line, cells in enumerate(table):
        y, weight = top + (line + 1) * TABLE_LINE, "normal" if line else "bold"
        for x, cell in zip(lefts, cells, strict=False):
            axes.text(x, y, excerpt(cell, LONGEST_CELL), fontsize=9, fontweight=weight)
