"""A data set's review page: one HTML file that shows every pair, and needs no server.

A browser cannot hold a million pairs as one text, or as an object each. So they are stored in
blocks, in which a column has each distinct text once, and then each pair's index among those.
"""

import json
from collections.abc import Iterator, Sequence
from importlib.resources import files

from .export import LabelRow
from .labels import cell_text
from .manifest import Entry

REVIEW = "review.html"
_BLOCK_PAIRS = 5000

_Texts = dict[str, str]


class ReviewPage:
    """Collects pairs, and writes the page that review.mjs shows."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._shown: list[_Texts] = []  # Of the pairs that are in no block yet.
        self._cells: list[_Texts] = []

    def add(self, entry: Entry, row: LabelRow) -> None:
        """Add a pair, with its row of labels."""
        if len(self._shown) == _BLOCK_PAIRS:
            self._close_block()
        cells, old, new = {"split": entry.get("split"), **row}, entry["facts"], entry["expected"]
        changes = (f"{n}: {old.get(n, '?')} → {v}" for n, v in new.items() if old.get(n) != v)
        self._shown.append(
            {
                "edit": cells.pop("file_name"),
                "source": cells.pop("source_file_name"),
                "headline": ": ".join(filter(None, (row["verdict"], entry["faults"]))),
                "changes": ", ".join(changes),
            }
        )
        self._cells.append({key: cell_text(v) for key, v in cells.items() if v is not None})

    def html(self) -> Iterator[str]:
        """Yield the page in parts."""
        self._close_block()
        start, end = (files(__package__) / REVIEW).read_text(encoding="utf-8").split("</body>")
        script = (files(__package__) / "review.mjs").read_text(encoding="utf-8")
        yield from (start, *self._blocks)
        yield f'<script type="module">\n{script}</script>\n</body>{end}'

    def _close_block(self) -> None:
        block = {"count": len(self._shown), "shown": _columns(self._shown)}
        text = json.dumps(block | {"cells": _columns(self._cells)}, separators=(",", ":"))
        escaped = text.replace("<", "\\u003c")
        self._blocks.append(f'<script type="application/json">{escaped}</script>\n')
        self._shown, self._cells = [], []


def _columns(rows: Sequence[_Texts]) -> list[tuple[str, list[str], list[int]]]:
    """Return each key, its distinct texts, and each row's index among them, or else -1."""
    columns = []
    for key in dict.fromkeys(key for row in rows for key in row):
        texts: dict[str, int] = {}
        indices = [texts.setdefault(row[key], len(texts)) if key in row else -1 for row in rows]
        columns.append((key, list(texts), indices))
    return columns
