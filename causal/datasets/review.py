"""A page for looking through a data set. It needs no server, and labels stay text in it."""

import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

from .columns import LabelRow


def review_page(pairs: Iterable[tuple[dict[str, Any], LabelRow]]) -> Iterator[str]:
    """In parts, from each pair's entry and row."""
    page, script = (
        (files(__package__) / name).read_text(encoding="utf-8")
        for name in ("review.html", "review.mjs")
    )
    start, end = page.split("</body>")
    yield f'{start}<script id="pairs" type="application/json">['
    for at, pair in enumerate(pairs):
        yield "," * (at > 0) + json.dumps(_shown(*pair)).replace("<", "\\u003c")
    yield f']</script>\n<script type="module">\n{script}</script>\n</body>{end}'


def _shown(entry: dict[str, Any], row: LabelRow) -> dict[str, Any]:
    cells = {"split": entry.get("split"), **row}
    old, new = entry["facts"], entry["expected"]
    return {
        "edit": cells.pop("file_name"),
        "source": cells.pop("source_file_name"),
        "changes": [f"{n}: {old.get(n, '?')} → {v}" for n, v in new.items() if old.get(n) != v],
        "faults": entry["faults"],
        "cells": {
            key: cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
            for key, cell in cells.items()
            if cell is not None
        },
    }
