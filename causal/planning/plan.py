"""A plan: what is set, what follows and what stays, and the edits of each picture.

A plan in plain words.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Backdoor, Facts, Graph, facts_text
from ..inference import World
from ..inference.chances import Gap, gap_advice, interval_notes
from ..inference.world import chance_word_notes
from ..text.phrasing import counted, listed
from ..text.report import Block, Report, heading, paragraph, table, warning
from .instructions import Pattern
from .prompts import absent_words, words_for, write_prompt
from .request import Request
from .roles import Role, Roles, with_role
from .wording import Wording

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


@dataclass(frozen=True)
class Plan:
    request: Request
    world: World
    """Its graph also has the values that only the facts or the change name."""
    rows: tuple[PlannedEdit, ...]
    """Picture by picture."""
    stated: tuple[Facts, ...]
    """Each picture's facts as they were given. Its rows also have those that follow from them."""
    roles: Roles
    backdoor: Backdoor
    """For the factors that every picture's facts state."""
    warnings: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    unknown: tuple[str, ...] = ()
    """Facts that nobody gave, and on which further consequences depend."""

    @property
    def change(self) -> Facts:
        """The first picture's. With `digit = other` or `age = +30`, each row has its own."""
        return self.rows[0].change

    @property
    def pictures(self) -> int:
        return len(self.stated)

    @property
    def variations(self) -> int:
        return len(self.rows) // self.pictures

    @property
    def seed(self) -> int:
        return self.request.seed

    @property
    def inferred(self) -> tuple[str, ...]:
        """The changed factors whose old value was not stated, but is their only other one."""
        return tuple(name for name in self.change if any(name not in each for each in self.stated))

    def of_pictures(self, positions: slice) -> "Plan":
        """The same plan for some of its pictures."""
        firsts = range(0, len(self.rows), self.variations)[positions]
        rows = (row for first in firsts for row in self.rows[first : first + self.variations])
        return replace(self, rows=tuple(rows), stated=self.stated[positions])

    def numbered(self, number: int) -> PlannedEdit:
        """As the viewer counts the rows, from 1."""
        if not 1 <= number <= len(self.rows):
            raise CausalError(f"There is no variation {number}. Use 1 to {len(self.rows)}.")
        return self.rows[number - 1]

    @property
    def first_rows(self) -> tuple[PlannedEdit, ...]:
        """One for each picture. Its variations share its facts and source prompt."""
        return self.rows[:: self.variations]

    @property
    def follows(self) -> tuple[str, ...]:
        return with_role(self.roles, Role.FOLLOWS)

    @property
    def stays(self) -> tuple[str, ...]:
        return with_role(self.roles, Role.STAYS)

    @property
    def subjects(self) -> tuple[str, ...]:
        """Whom the edits are of, in the order in which they are made. "" is the whole picture."""
        owners = self.world.graph.subjects
        found = {owners[name]: None for name in with_role(self.roles, Role.SET, Role.FOLLOWS)}
        return tuple(sorted(found, key=bool))

    def of_subject(self, subject: str) -> "Plan":
        """One subject's part of each edit. It starts from the picture with its own part made."""
        graph = self.world.graph
        roles = {name: role for name, role in self.roles.items() if graph.subjects[name] == subject}
        causes = graph.with_ancestors(roles) - roles.keys()
        setting = {name for name in {*causes, *self.change} if subject and not graph.subjects[name]}
        wording = Wording(graph, self.request.read_scene[0], Pattern(self.request.pattern), roles)

        def part(row: PlannedEdit) -> PlannedEdit:
            own = [
                {n: v for n, v in each.items() if n in roles} for each in (row.change, row.drawn)
            ]
            facts = {name: value for name, value in row.expected.items() if name in setting}
            facts |= {name: value for name, value in row.facts.items() if name in roles}
            edit = wording.edit(facts, own[0], own[1], [name for name in row.free if name in roles])
            edit = replace(edit, picture=row.picture, variation=row.variation, seed=row.seed)
            drawn = part(row.replaces) if row.replaces else edit
            return edit if drawn == edit else replace(edit, replaces=drawn)

        return replace(self, rows=tuple(map(part, self.rows)), roles=roles)

    def changed(self, row: PlannedEdit) -> tuple[str, ...]:
        """The factors whose words differ between a row's two prompts."""
        graph = self.world.graph
        return tuple(
            name
            for name in graph.ordered({*row.facts, *row.expected}.difference(row.free))
            if words_for(graph, row.facts, name) != words_for(graph, row.expected, name)
        )

    def absences(self, row: PlannedEdit) -> dict[str, str]:
        """A row's absent words, factor by factor."""
        graph, asked = self.world.graph, {*row.change, *row.drawn} if row.absent else ()
        each = {name: absent_words(graph, row.expected, [name]) for name in graph.ordered(asked)}
        return {name: words for name, words in each.items() if words}

    def prompt(self, values: Facts) -> str:
        """The scene with these values."""
        return write_prompt(self.world.graph, self.request.read_scene[0], values)

    def report(self) -> Report:
        asked = self.world.graph, self.roles, self.backdoor, self.rows
        return plan_report(*asked, self.warnings, self.gaps, self.inferred)

    def __str__(self) -> str:
        size = f"{counted(self.pictures, 'picture')} x {counted(self.variations, 'variation')}"
        return f"Plan: set {facts_text(self.change)}; {size}"
