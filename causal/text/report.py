"""Reports as blocks of plain text, rendered for a terminal, as Markdown or as JSON.

No block holds markup, so whatever a user typed stays text: the node's widget draws the blocks
as text nodes, and `markdown` escapes them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

# Characters that open markup anywhere, and the spellings that Markdown would turn into links.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])(?=\s|[-=]|$)")
_FORMULA = r"'*[=+@-]"  # the start of a cell that a spreadsheet would run


@dataclass(frozen=True)
class TextBlock:
    """A block of text. Only `code` keeps its line breaks, for lines that the user may copy."""

    kind: Literal["heading", "paragraph", "warning", "code"]
    text: str


@dataclass(frozen=True)
class TableBlock:
    """A table whose cells are text."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


Block = TextBlock | TableBlock

heading = partial(TextBlock, "heading")
paragraph = partial(TextBlock, "paragraph")
warning = partial(TextBlock, "warning")
code = partial(TextBlock, "code")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> TableBlock:
    """Make a table block, converting each cell with `str`."""
    return TableBlock(tuple(header), tuple(tuple(map(str, row)) for row in rows))


class Report:
    """What a step tells the user. `str()` gives it as plain text, and `+` joins two."""

    def __init__(self, *blocks: Block) -> None:
        self.blocks = blocks

    def __add__(self, other: "Report") -> "Report":
        return Report(*self.blocks, *other.blocks)

    def __str__(self) -> str:
        return "\n\n".join(map(_plain, self.blocks))

    @property
    def warnings(self) -> list[TextBlock]:
        """The blocks that are warnings."""
        return [b for b in self.blocks if isinstance(b, TextBlock) and b.kind == "warning"]

    def markdown(self) -> str:
        """Render as Markdown, with all text escaped."""
        return "\n\n".join(map(_markdown, self.blocks))

    def as_json(self) -> list[dict[str, Any]]:
        """Return the blocks as the browser takes them, each with its `kind`."""
        return [{"kind": "table", **vars(block)} for block in self.blocks]


def _plain(block: Block) -> str:
    if isinstance(block, TableBlock):
        rows = [[_one_line(cell) for cell in row] for row in (block.header, *block.rows)]
        return "\n".join(line.rstrip() for line in _align(rows, "  "))
    if block.kind == "code":
        return "\n".join("    " + _one_line(line) for line in block.text.splitlines())
    return ("Warning: " if block.kind == "warning" else "") + _one_line(block.text)


def _markdown(block: Block) -> str:
    if isinstance(block, TableBlock):
        header, *rows = ([_escape(cell) for cell in row] for row in (block.header, *block.rows))
        lines = _align([header, ["---"] * len(header), *rows], " | ")
        return "\n".join(f"| {line} |" for line in lines)
    lead = {"heading": "### ", "warning": "**Warning:** ", "paragraph": ""}
    return _plain(block) if block.kind == "code" else lead[block.kind] + _escape(block.text)


def _align(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)) for row in rows]


def _escape(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", _one_line(text).strip()))


def _one_line(text: str) -> str:
    """Replace line breaks and control characters by spaces, so they cannot steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def escape_formula(cell: str) -> str:
    """Put an apostrophe before a CSV cell such as `=1+1`, so that spreadsheets show it as text."""
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def unescape_formulas(csv_text: str) -> str:
    """Undo `escape_formula` in every cell of a CSV text."""
    return re.sub(rf"""(?<![^,;\t\r\n"])'(?={_FORMULA})""", "", csv_text)
