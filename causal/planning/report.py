"""A plan in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from ..editing.planned_edit import PlannedEdit
from ..graph import Backdoor, Graph
from ..inference.chances import Gap, gap_advice
from ..inference.numbers import interval_notes
from ..inference.world import chance_word_notes
from ..text.phrasing import counted, listed
from ..text.report import Block, Report, heading, paragraph, table, warning
from .roles import Role, Roles, with_role

MOST_LISTED_TEXTS = 12


def plan_report(
    graph: Graph,
    roles: Roles,
    backdoor: Backdoor,
    rows: Sequence[PlannedEdit],
    warnings: Sequence[str],
    gaps: Sequence[Gap],
    inferred: Sequence[str],
) -> Report:
    return Report(
        *map(warning, warnings),
        *_what_is_held(backdoor),
        table(["Factor", "Role", "Value", "Why"], _role_lines(graph, roles, backdoor, rows)),
        *(
            paragraph(f"The facts do not give the old {name}, so its only other value is used.")
            for name in inferred
        ),
        heading("Prompts"),
        *_first_lines(["Prompt", "For", "Text"], _prompt_lines(rows), "prompts"),
        heading("Instructions"),
        *_first_lines(["For", "Text"], _instruction_lines(rows), "instructions"),
        *_open_descendants(graph, gaps),
        *(chance_word_notes(graph) if any(row.drawn for row in rows) else ()),
        *map(
            paragraph, interval_notes(graph, graph.with_ancestors(with_role(roles, Role.FOLLOWS)))
        ),
    )


def _what_is_held(backdoor: Backdoor) -> Iterator[Block]:
    """A backdoor set says what the prompts must name. It does not say that a model will obey."""
    if backdoor.valid and backdoor.allowed:
        named = listed(backdoor.allowed)
        yield paragraph(f"The facts name all that must be held (a backdoor set): {named}.")
    elif backdoor.valid:
        yield paragraph("The facts name all that must be held: by this graph, that is nothing.")
    else:
        state = f" State {listed(backdoor.unlabelled)} in the facts." if backdoor.unlabelled else ""
        yield warning(
            "The facts do not name all that must be held (there is no backdoor set), so the edit "
            f"may also change what should stay.{state}"
        )
    for name in backdoor.entangled:
        yield warning(
            f"{name} follows the change but also {backdoor.reasons[name]}, which no fact can fix. "
            f"Set {name} too, or revise that edge."
        )


def _role_lines(
    graph: Graph, roles: Roles, backdoor: Backdoor, rows: Sequence[PlannedEdit]
) -> Iterator[list[str]]:
    change = rows[0].change
    moving = graph.descendants(change).union(change)  # With the hidden ones, which have no role.
    for name in with_role(roles, Role.SET, Role.FOLLOWS, Role.STAYS):
        role = roles[name]
        value = " / ".join(dict.fromkeys(row.facts.get(name, "not stated") for row in rows))
        if role is Role.SET and _is_held(graph, rows, name):
            yield [name, "held", value, "it would follow, but is kept as it is"]
            continue
        if role is Role.SET:
            new = " / ".join(dict.fromkeys(row.change[name] for row in rows))
            value, why = f"{value} -> {new}", "you change it"
        elif role is Role.FOLLOWS:
            causes = listed(cause for cause in graph.factors[name].causes if cause in moving)
            value, why = f"{value} -> {_mix(rows, name)}", f"caused by {causes}"
        elif reason := backdoor.reasons.get(name):
            why = f"must be stated: it {reason}"
        else:
            why = "the change does not cause it"
        yield [name, role.value, value, why]


def _is_held(graph: Graph, rows: Sequence[PlannedEdit], name: str) -> bool:
    is_same = all(row.facts.get(name) == row.change[name] for row in rows)
    return is_same and name in graph.descendants(rows[0].change.keys() - {name})


def _mix(rows: Sequence[PlannedEdit], name: str) -> str:
    counts = Counter(
        row.drawn.get(name, "left to the model" if name in row.free else "left alone")
        for row in rows
    )
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{value} in {n} of {len(rows)}" for value, n in counts.most_common())


def _prompt_lines(rows: Sequence[PlannedEdit]) -> Iterator[list[str]]:
    sources = Counter(row.source_prompt for row in rows if row.variation == 0)
    for source, pictures in sources.items():
        yield ["source", counted(pictures, "picture"), source]
        edits = (row for row in rows if row.source_prompt == source)
        targets = Counter((row.target_prompt, row.absent) for row in edits)
        for (target, absent), count in targets.most_common():
            avoided = f" (steered away from: {absent})" if absent else ""
            yield ["target", counted(count, "edit"), target + avoided]


def _instruction_lines(rows: Sequence[PlannedEdit]) -> Iterator[list[str]]:
    for instruction, count in Counter(row.instruction for row in rows).most_common():
        yield [counted(count, "edit"), instruction]


def _first_lines(header: list[str], lines: Iterator[list[str]], what: str) -> Iterator[Block]:
    yield table(header, islice(lines, MOST_LISTED_TEXTS))
    if next(lines, None):
        yield paragraph(f"Only the first {MOST_LISTED_TEXTS} {what} are shown.")


def _open_descendants(graph: Graph, gaps: Sequence[Gap]) -> Iterator[Block]:
    if gaps:
        names = graph.ordered({gap.name for gap in gaps})
        yield heading("Left to the model")
        yield paragraph(f"Chances are missing for {listed(names)}, so the image model decides.")
        yield from gap_advice(gaps)
