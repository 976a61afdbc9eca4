"""Reports as blocks of plain text.

No block holds markup, so whatever a user typed stays text: the node's widget draws the blocks
as text nodes, and `markdown` escapes them.

Keeping a table's text from being run as a formula by a spreadsheet.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

# Characters that open markup anywhere, and the spellings that Markdown would turn into links.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])(?=\s|[-=]|$)")


@dataclass(frozen=True)
class Text:
    """A run of words. `code` keeps its line breaks, for lines that the user may copy."""

    kind: Literal["heading", "paragraph", "warning", "code"]
    text: str


@dataclass(frozen=True)
class TableBlock:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


Block = Text | TableBlock


def heading(text: str) -> Text:
    return Text("heading", text)


def paragraph(text: str) -> Text:
    return Text("paragraph", text)


def warning(text: str) -> Text:
    return Text("warning", text)


def code(text: str) -> Text:
    return Text("code", text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> TableBlock:
    return TableBlock(tuple(header), tuple(tuple(str(cell) for cell in row) for row in rows))


class Report:
    """What a step tells the user. `str()` gives it as plain text for a terminal."""

    def __init__(self, *blocks: Block) -> None:
        self.blocks = blocks

    def __add__(self, other: "Report") -> "Report":
        return Report(*self.blocks, *other.blocks)

    def __str__(self) -> str:
        return "\n\n".join(map(_plain, self.blocks))

    @property
    def warnings(self) -> list[Text]:
        return [b for b in self.blocks if isinstance(b, Text) and b.kind == "warning"]

    def markdown(self) -> str:
        return "\n\n".join(map(_markdown, self.blocks))

    def as_json(self) -> list[dict[str, Any]]:
        return [{"kind": "table", **vars(block)} for block in self.blocks]


def _one_line(text: str) -> str:
    """Line breaks and control characters become spaces, so they cannot steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _aligned(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)) for row in rows]


def _indented(text: str) -> str:
    return "\n".join("    " + _one_line(line) for line in text.splitlines())


def _plain(block: Block) -> str:
    if isinstance(block, TableBlock):
        rows = [[_one_line(cell) for cell in row] for row in (block.header, *block.rows)]
        return "\n".join(line.rstrip() for line in _aligned(rows, "  "))
    if block.kind == "code":
        return _indented(block.text)
    return ("Warning: " if block.kind == "warning" else "") + _one_line(block.text)


def _escaped(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", _one_line(text).strip()))


def _markdown(block: Block) -> str:
    if isinstance(block, TableBlock):
        header, *rows = ([_escaped(cell) for cell in row] for row in (block.header, *block.rows))
        lines = _aligned([header, ["---"] * len(header), *rows], " | ")
        return "\n".join(f"| {line} |" for line in lines)
    if block.kind == "code":
        return _indented(block.text)
    lead = {"heading": "### ", "warning": "**Warning:** ", "paragraph": ""}[block.kind]
    return lead + _escaped(block.text)


_FORMULA = r"'*[=+@-]"
_MARK = re.compile(rf"""(?<![^,;\t\r\n"])'(?={_FORMULA})""")


def as_text(cell: str) -> str:
    """An apostrophe in front is how spreadsheets themselves mark `=1+1` as text."""
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def without_text_marks(table: str) -> str:
    return _MARK.sub("", table)
