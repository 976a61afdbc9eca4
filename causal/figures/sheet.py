"""Draws a contact sheet: each source, its edits with their verdicts, and tables of scores."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import accumulate
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from PIL import Image
from torch import Tensor

from ..judging.verdict import Verdict, headline
from ..metrics.scores import Scores, score_tables
from ..pictures.colour import to_rgb
from ..pictures.tensors import Pictures, resize_pictures, to_uint8
from ..text.phrasing import excerpt, fold
from .canvas import DPI, GREEN, GREY, INK, RED, Drawing, canvas, pixels

_MAX_COLUMNS = 8
_MAX_ROWS = 12
_MAX_CELL_LETTERS = 40
_STRAY_COLOUR = "#b0179b"
_STRAY_LEGEND = "■ Yellow to magenta: what changed where nothing should"
_MARKS = {"pass": ("✓", GREEN), "fail": ("✗", RED)}
# Sizes, in pixels.
_GAP = 12
_TITLE_HEIGHT = 52
_CAPTION_HEIGHT = 38
_LINE_HEIGHT = 22
_MIN_WIDTH = 860
_TILES_WIDTH = 1150
_MIN_TILE_SIDE = 96
_MAX_TILE_SIDE = 420
_CAPTION_LETTER_WIDTH = 7.0
_TABLE_LETTER_WIDTH = 8.2

_Table = Sequence[Sequence[str]]


def draw_scores(scores: Scores) -> Drawing:
    """Draw the pictures and the tables of some scores."""
    title, tables = headline(scores.verdicts), score_tables(scores)
    return draw_sheet(scores.source, scores.edited, title, scores.verdicts, tables)


def draw_sheet(
    source: Pictures,
    edited: Pictures,
    title: str,
    verdicts: Sequence[Verdict] = (),
    tables: Sequence[_Table] = (),
) -> Drawing:
    """Draw a row for each source, which wraps if the source has more edits than fit."""
    variations = len(edited) // len(source)
    rows = [
        range(first + start, first + min(start + _MAX_COLUMNS, variations))
        for first in range(0, len(edited), variations)
        for start in range(0, variations, _MAX_COLUMNS)
    ]
    if len(rows) > _MAX_ROWS:
        rows = rows[:_MAX_ROWS]
        title += f" (the first {rows[-1].stop} are shown)"
    strays = any(each.has_strayed for each in verdicts[: rows[-1].stop])
    across = 1 + len(rows[0])
    scale = min(_MAX_TILE_SIDE, _TILES_WIDTH // across) / max(edited[0].shape[:2])
    tall, wide = (max(1, round(side * scale)) for side in edited[0].shape[:2])
    widest = (sum(_column_widths(table)) + _GAP for table in tables)
    width = max(_MIN_WIDTH, across * (wide + _GAP) + 3 * _GAP, *widest)
    tables_top = _TITLE_HEIGHT + len(rows) * (tall + _CAPTION_HEIGHT) + strays * _LINE_HEIGHT
    height = tables_top + sum((len(table) + 1) * _LINE_HEIGHT for table in tables) + _GAP

    with canvas(width / DPI, height / DPI) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        axes.set_axis_off()
        axes.text(_GAP, _TITLE_HEIGHT / 2, title, fontsize=12, fontweight="bold", va="center")
        for number, row in enumerate(rows):
            top = _TITLE_HEIGHT + number * (tall + _CAPTION_HEIGHT)
            if row.start % variations == 0:
                box = (_GAP, top, wide, tall)
                _draw_tile(axes, source[row.start // variations], box, "before", INK)
            for column, at in enumerate(row, 1):
                box = (2 * _GAP + column * (wide + _GAP), top, wide, tall)
                verdict = verdicts[at] if verdicts else None
                _draw_tile(axes, _with_stray_overlay(edited[at], verdict), box, *_caption(verdict))
        if strays:
            axes.text(_GAP, tables_top - _GAP / 2, _STRAY_LEGEND, color=_STRAY_COLOUR, fontsize=9)
        for table in tables:
            _draw_table(axes, table, tables_top)
            tables_top += (len(table) + 1) * _LINE_HEIGHT
        return pixels(figure)


def draw_side_by_side(rows: Sequence[tuple[str, Mapping[str, Tensor]]]) -> Drawing:
    """Draw rows that each have a title, and a picture for each of the same headings."""
    side = min(_MAX_TILE_SIDE, max(_MIN_TILE_SIDE, _TILES_WIDTH // len(rows[0][1])))
    pitch = _LINE_HEIGHT + side + _CAPTION_HEIGHT
    width, height = len(rows[0][1]) * (side + _GAP) + _GAP, len(rows) * pitch
    with canvas(width / DPI, height / DPI) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        axes.set_axis_off()
        for number, (title, pictures) in enumerate(rows):
            top = number * pitch + _LINE_HEIGHT
            axes.text(_GAP, top - 4, title, fontsize=9, fontweight="bold")
            for column, (name, picture) in enumerate(pictures.items()):
                _draw_tile(
                    axes, picture, (_GAP + column * (side + _GAP), top, side, side), name, INK
                )
        return pixels(figure)


def _with_stray_overlay(picture: Tensor, verdict: Verdict | None) -> Tensor:
    if verdict is None or verdict.stray is None or verdict.stray.passed:
        return picture
    heat = resize_pictures(verdict.stray.overlay[None], picture.shape[:2], "bilinear")[0]
    return to_rgb(picture).lerp(heat[..., :3], heat[..., 3:])


def _caption(verdict: Verdict | None) -> tuple[str, str]:
    if verdict is None:
        return "after", INK
    mark, colour = _MARKS.get(verdict.outcome(), ("?", GREY))
    drawn = (
        {"yes": name, "no": f"no {name}"}.get(fold(value), value)
        for name, value in verdict.row.drawn.items()
    )
    return f"{mark} {verdict.faults or ', '.join(drawn)}", colour


def _draw_tile(
    axes: Axes, picture: Tensor, box: tuple[int, int, int, int], caption: str, colour: str
) -> None:
    left, top, wide, tall = box
    scale = min(wide / picture.shape[1], tall / picture.shape[0])  # It may have another shape.
    high, across = (max(1, round(side * scale)) for side in picture.shape[:2])
    enlarged = across > picture.shape[1]
    method = Image.Resampling.NEAREST if enlarged else Image.Resampling.LANCZOS
    thumbnail = np.asarray(Image.fromarray(to_uint8(picture)).resize((across, high), method))
    extent = (left, left + across, top + tall, top + tall - high)
    axes.imshow(thumbnail, extent=extent, interpolation="nearest", aspect="auto")
    room = max(8, math.floor(wide / _CAPTION_LETTER_WIDTH))
    text = textwrap.fill(caption, room, max_lines=2, placeholder="…")
    axes.text(left, top + tall + 3, text, color=colour, fontsize=8, va="top")


def _column_widths(table: _Table) -> list[int]:
    def room(cell: str) -> int:  # A wide letter, as in Chinese, takes the room of two.
        return sum(1 + (east_asian_width(c) in "WF") for c in excerpt(cell, _MAX_CELL_LETTERS))

    columns = zip(*table, strict=True)
    return [round(max(map(room, column)) * _TABLE_LETTER_WIDTH) + 2 * _GAP for column in columns]


def _draw_table(axes: Axes, table: _Table, top: int) -> None:
    lefts = list(accumulate(_column_widths(table), initial=_GAP))
    for line, cells in enumerate(table):
        y, weight = top + (line + 1) * _LINE_HEIGHT, "normal" if line else "bold"
        for x, cell in zip(lefts, cells, strict=False):
            axes.text(x, y, excerpt(cell, _MAX_CELL_LETTERS), fontsize=9, fontweight=weight)
