"""A plan in plain words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .graph.names import listed
from .inference.chances import gap_advice
from .inference.world import chance_word_notes
from .report import Block, Report, counted, heading, paragraph, table, warning

if TYPE_CHECKING:
    from .plan import Plan

MOST_PROMPTS = 12


def plan_report(plan: Plan) -> Report:
    return Report(
        *_guarantee(plan),
        *map(warning, plan.warnings),
        table(["Factor", "Role", "Value", "Why"], _roles(plan)),
        heading("Prompts"),
        *_prompts(plan),
        *_open_descendants(plan),
        *(chance_word_notes(plan.world.graph) if any(row.drawn for row in plan.rows) else ()),
    )


def _guarantee(plan: Plan) -> Iterator[Block]:
    backdoor = plan.backdoor
    if backdoor.valid and backdoor.allowed:
        yield paragraph(f"The guarantee is on: the backdoor set is {listed(backdoor.allowed)}.")
    elif backdoor.valid:
        yield paragraph(
            "The guarantee is on: the backdoor set is empty, and nothing needs stating."
        )
    else:
        state = f" State {listed(backdoor.unlabelled)} in the facts." * bool(backdoor.unlabelled)
        yield warning(
            "The guarantee is off: no backdoor set is valid, so the edit may also change what "
            f"should stay.{state}"
        )
    for name in backdoor.entangled:
        yield warning(
            f"{name} follows the change but also {backdoor.reasons[name]}, which no fact can fix. "
            f"Set {name} too, or revise that edge."
        )


def _roles(plan: Plan) -> Iterator[list[str]]:
    graph = plan.world.graph
    moving = graph.descendants(plan.change).union(plan.change)
    for name, value in plan.change.items():
        yield [name, "set", f"{_old(plan, name)} -> {value}", "you change it"]
    for name in plan.follows:
        causes = listed(cause for cause in graph.factors[name].causes if cause in moving)
        yield [name, "follows", f"{_old(plan, name)} -> {_mix(plan, name)}", f"caused by {causes}"]
    for name in plan.stays:
        reason = plan.backdoor.reasons.get(name)
        why = f"must be stated: it {reason}" if reason else "the change does not cause it"
        yield [name, "stays", _old(plan, name), why]


def _old(plan: Plan, name: str) -> str:
    firsts = plan.first_rows
    return " / ".join(dict.fromkeys(row.facts.get(name, "not stated") for row in firsts))


def _mix(plan: Plan, name: str) -> str:
    counts = Counter(row.drawn.get(name, "left to the model") for row in plan.rows)
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{value} in {n} of {len(plan.rows)}" for value, n in counts.most_common())


def _prompts(plan: Plan) -> Iterator[Block]:
    rows = []
    sources = Counter(row.source_prompt for row in plan.first_rows)
    for source, pictures in list(sources.items())[:MOST_PROMPTS]:
        rows.append(["source", counted(pictures, "picture"), source])
        edits = (row for row in plan.rows if row.source_prompt == source)
        targets = Counter((row.target_prompt, row.absent) for row in edits)
        for (target, absent), count in targets.most_common():
            avoided = f" (steered away from: {absent})" if absent else ""
            rows.append(["target", counted(count, "edit"), target + avoided])
    yield table(["Prompt", "For", "Text"], rows[:MOST_PROMPTS])
    if len(rows) > MOST_PROMPTS:
        yield paragraph(f"Only the first {MOST_PROMPTS} prompts are shown.")


def _open_descendants(plan: Plan) -> Iterator[Block]:
    if plan.gaps:
        names = plan.world.graph.ordered({gap.name for gap in plan.gaps})
        yield heading("Left to the model")
        yield paragraph(f"Chances are missing for {listed(names)}, so the image model decides.")
        yield from gap_advice(plan.gaps)
