"""What each finished picture is called: on screen, and in its file's name."""

import re
from collections.abc import Sequence

from ..editing.planned_edit import PlannedEdit
from ..graph import Graph, facts_text
from ..text.phrasing import excerpt, without_article

LONGEST_PART = 48
"""In bytes. File systems allow a name 255, and browsers add to it."""


def captions(graph: Graph, edits: Sequence[PlannedEdit]) -> list[str]:
    """What followed in each edit. What tells the variations apart comes first."""
    follows = graph.ordered({name for edit in edits for name in edit.drawn})
    varying = [name for name in follows if len({edit.drawn.get(name) for edit in edits}) > 1]
    names = [*varying, *(name for name in follows if name not in varying)]

    def said(name: str, value: str, names_absence: bool) -> str:
        absence = f"no {without_article(name)}" if names_absence else ""
        return graph.factors[name].words(value) or absence

    def caption(edit: PlannedEdit) -> str:
        drawn = (
            said(name, edit.drawn[name], name in varying) for name in names if name in edit.drawn
        )
        changed = (said(name, value, True) for name, value in edit.change.items())
        return excerpt(", ".join(filter(None, drawn)) or ", ".join(changed), 200)

    return list(map(caption, edits))


def file_stem(edit: PlannedEdit, *more: str) -> str:
    """Letters, digits, dashes and underscores only, so that any file system takes it."""
    parts = (re.sub(r"[\W_]+", "-", part) for part in (facts_text(edit.change), *more) if part)
    return "_".join(
        part.encode()[:LONGEST_PART].decode(errors="ignore").strip("-") for part in parts
    )
