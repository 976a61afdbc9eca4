"""The instruction for a retry, which answers the faults of the attempts before it."""

from collections.abc import Iterator, Sequence

from ..editing.planned_edit import PlannedEdit
from ..graph import Graph
from ..judging.verdict import Verdict
from ..planning.instructions import InstructionPattern, retry_sentence
from ..planning.plan import Plan

STRAYED = "Do not move, redraw or recolour anything else."
STRONGER = "Make the change clear and strong.", "Make the change very strong and unmistakable."
GENTLER = "Change as little as is needed.", "Keep the change very subtle."


def corrected(plan: Plan, edit: PlannedEdit, verdicts: Sequence[Verdict]) -> str:
    """Faults that were mended are still named, so that they do not come back."""
    if not InstructionPattern(
        plan.request.pattern
    ).says_changes:  # It is a description, not an instruction.
        return edit.instruction
    faults = dict.fromkeys(_faults(plan.world.graph, edit, verdicts))
    closing = [STRAYED] * any(verdict.has_strayed for verdict in verdicts)
    if edit.rung:
        closing.append((STRONGER if edit.rung > 0 else GENTLER)[abs(edit.rung) > 1])
    return " ".join([*faults, edit.instruction, *closing])


def _faults(graph: Graph, edit: PlannedEdit, verdicts: Sequence[Verdict]) -> Iterator[str]:
    for check in (check for verdict in verdicts for check in verdict.shortfalls):
        old = check.expected if check.already_shown else edit.facts.get(check.factor)
        yield retry_sentence(graph.factors[check.factor], old, check.expected or "")
