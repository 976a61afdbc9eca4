"""Keeping a table's text from being run as a formula by a spreadsheet."""

import re

_FORMULA = r"'*[=+@-]"
_MARK = re.compile(rf"""(?<![^,;\t\r\n"])'(?={_FORMULA})""")


def as_text(cell: str) -> str:
    """An apostrophe in front is how spreadsheets themselves mark `=1+1` as text."""
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def without_text_marks(table: str) -> str:
    return _MARK.sub("", table)
