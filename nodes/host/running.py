"""Running an edit on a node: its cost told first, then progress, then what it really took."""

from typing import Any

from ...causal.editing.diffusion import Edited, Inversion, LatentEditor
from ...causal.editing.diffusion.reports import edit_report
from ...causal.text.report import Report
from .display import announce
from .sampling import progress


def run_edit(
    node: Any, editor: LatentEditor, inversion: Inversion | None = None
) -> tuple[Edited, Report]:
    setup, inverted = editor.setup, inversion is not None
    announce(node, edit_report(editor, inverted))
    meter = progress(setup.backend, len(setup.rows) * editor.passes(inverted))
    edited = editor.run(inversion, meter)
    return edited, edit_report(editor, inverted, edited)
