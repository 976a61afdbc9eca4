"""A plan: each factor's role and each picture's edits, with the report that explains them."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Backdoor, Facts, Graph, facts_text
from ..inference import World
from ..inference.chances import Gap, gap_advice, interval_notes
from ..inference.world import chance_word_notes
from ..text.phrasing import join_and, pluralize
from ..text.report import Block, Report, heading, paragraph, table, warning
from .instructions import InstructionPattern, followed_by, write_instruction
from .prompts import absent_words, words_for, write_prompt
from .request import Request
from .roles import Role, Roles, with_role

_MAX_REPORTED_TEXTS = 12


@dataclass(frozen=True)
class Plan:
    """A request worked out for particular pictures, with one row for each variation of each."""

    request: Request
    world: World  # Its graph also has the values that only the facts or the change name.
    rows: tuple[PlannedEdit, ...]  # All of the first picture's, then all of the second's.
    stated: tuple[Facts, ...]  # Each picture's facts as given, without those that were inferred.
    roles: Roles
    backdoor: Backdoor  # For the factors that every picture's facts state.
    warnings: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()  # Chances that the graph does not give.
    unknown: tuple[str, ...] = ()  # Facts that nobody gave, on which more consequences depend.

    @property
    def change(self) -> Facts:
        """The first picture's change. With `digit = other` or `age = +30`, each has its own."""
        return self.rows[0].change

    @property
    def pictures(self) -> int:
        """The number of pictures."""
        return len(self.stated)

    @property
    def variations(self) -> int:
        """The number of edits of each picture."""
        return len(self.rows) // self.pictures

    @property
    def seed(self) -> int:
        """The request's seed."""
        return self.request.seed

    @property
    def inferred(self) -> tuple[str, ...]:
        """The changed factors whose old value was not stated, but is their only other one."""
        return tuple(name for name in self.change if any(name not in each for each in self.stated))

    @property
    def first_rows(self) -> tuple[PlannedEdit, ...]:
        """Each picture's first row. Its other variations have the same facts and source prompt."""
        return self.rows[:: self.variations]

    @property
    def follows(self) -> tuple[str, ...]:
        """The factors that follow from the change."""
        return with_role(self.roles, Role.FOLLOWS)

    @property
    def stays(self) -> tuple[str, ...]:
        """The factors that must stay as they are."""
        return with_role(self.roles, Role.STAYS)

    @property
    def subjects(self) -> tuple[str, ...]:
        """The subjects to edit, in order. "" stands for the whole picture, and comes first."""
        affected = with_role(self.roles, Role.SET, Role.FOLLOWS)
        subjects = dict.fromkeys(self.world.graph.subjects[name] for name in affected)
        return tuple(sorted(subjects, key=bool))

    def row_by_number(self, number: int) -> PlannedEdit:
        """Return a row by the number that the viewer shows, which counts from 1."""
        if not 1 <= number <= len(self.rows):
            raise CausalError(f"There is no variation {number}. Use 1 to {len(self.rows)}.")
        return self.rows[number - 1]

    def select_pictures(self, positions: slice) -> "Plan":
        """Return the same plan for some of its pictures."""
        starts = range(0, len(self.rows), self.variations)[positions]
        rows = (row for start in starts for row in self.rows[start : start + self.variations])
        return replace(self, rows=tuple(rows), stated=self.stated[positions])

    def select_subject(self, subject: str) -> "Plan":
        """Return one subject's part of each edit, to be made after the whole picture's part."""
        graph, pattern = self.world.graph, InstructionPattern(self.request.pattern)
        others = join_and(each for each in self.subjects if each)
        scope = f"For now, change only {subject}." if subject else f"For now, leave {others} alone."
        roles = {name: role for name, role in self.roles.items() if graph.subjects[name] == subject}
        causes = graph.with_ancestors(roles) - roles.keys()
        setting = {name for name in {*causes, *self.change} if subject and not graph.subjects[name]}

        def own(values: Facts) -> dict[str, str]:
            return {name: value for name, value in values.items() if name in roles}

        def part_of(row: PlannedEdit) -> PlannedEdit:
            facts = {n: value for n, value in row.expected.items() if n in setting} | own(row.facts)
            values = facts, own(row.change), own(row.drawn), [n for n in row.free if n in roles]
            # A caption is of the whole picture, and so not of a subject's crop.
            scene = (
                self.request.expanded_scene[0] if subject else self.request.scene_of(row.picture)
            )
            edit = write_edit(pattern, scene, graph, roles, *values)
            if graph.sentence and len(self.subjects) > 1:  # The sentence asks for all the parts.
                edit = replace(edit, instruction=followed_by(edit.instruction, scope))
            edit = replace(edit, picture=row.picture, variation=row.variation, seed=row.seed)
            as_drawn = part_of(row.replaces) if row.replaces else edit
            return edit if as_drawn == edit else replace(edit, replaces=as_drawn)

        return replace(self, rows=tuple(map(part_of, self.rows)), roles=roles)

    def changed(self, row: PlannedEdit) -> tuple[str, ...]:
        """Return the factors whose words differ between a row's two prompts."""
        graph = self.world.graph
        return tuple(
            name
            for name in graph.ordered({*row.facts, *row.expected}.difference(row.free))
            if words_for(graph, row.facts, name) != words_for(graph, row.expected, name)
        )

    def absences(self, row: PlannedEdit) -> dict[str, str]:
        """Return a row's negative prompt, factor by factor."""
        graph = self.world.graph
        names = graph.ordered({*row.change, *row.drawn} if row.absent else ())
        return {name: text for name in names if (text := absent_words(graph, row.expected, [name]))}

    def prompt(self, values: Facts, key: int = 0) -> str:
        """Return the prompt for one picture's scene with these values."""
        return write_prompt(self.world.graph, self.request.scene_of(key), values)

    def report(self) -> Report:
        """Explain the plan: its warnings, roles, prompts, instructions and missing chances."""
        return Report(*_report_blocks(self))

    def __str__(self) -> str:
        size = f"{pluralize(self.pictures, 'picture')} x {pluralize(self.variations, 'variation')}"
        return f"Plan: set {facts_text(self.change)}; {size}"


def write_edit(
    pattern: InstructionPattern,
    scene: str,
    graph: Graph,
    names: Collection[str],
    facts: Facts,
    change: Facts,
    drawn: Facts,
    free: Collection[str],
) -> PlannedEdit:
    """Put one edit of the named factors into words, along with its reverse and its null edit.

    The `free` consequences are left to the editor, so neither prompt names them.
    """
    kept = {name: value for name, value in facts.items() if name not in free}
    values = {**kept, **change, **drawn}
    expected = {name: values[name] for name in graph.ordered(values)}
    drawn = {name: value for name, value in expected.items() if name in drawn}
    stay = dict.fromkeys(names, Role.STAYS)
    roles = stay | dict.fromkeys([*drawn, *free], Role.FOLLOWS) | dict.fromkeys(change, Role.SET)
    source, target = (write_prompt(graph, scene, each) for each in (kept, expected))
    is_null = change.items() <= facts.items() and expected == facts
    affected = () if is_null else (*change, *drawn, *free)  # A null edit has no negative prompt.
    # The reverse edit removes what a `brings` added, though no fact said that it was absent.
    brought = (graph.factors[name] for name in drawn)
    brought = (factor for factor in brought if any(rule.verb for rule in factor.rules))
    restored = {f.name: value for f in brought for value in f.values if not f.words(value)}
    restored |= facts
    instruct = partial(write_instruction, pattern, graph)
    return PlannedEdit(
        facts=facts,
        change=change,
        drawn=drawn,
        free=graph.ordered(free),
        expected=expected,
        source_prompt=source,
        target_prompt=target,
        absent=absent_words(graph, expected, affected),
        instruction=instruct(roles, facts, expected, target),
        reverse_absent=absent_words(graph, restored, affected),
        reverse_instruction=instruct(roles, expected, restored, source),
        null_instructions=(
            instruct(stay, facts, facts, source),
            instruct(stay, expected, expected, target),
        ),
    )


def _report_blocks(plan: Plan) -> Iterator[Block]:
    graph = plan.world.graph
    yield from map(warning, plan.warnings)
    yield from _backdoor_blocks(plan.backdoor)
    yield table(["Factor", "Role", "Value", "Why"], _role_lines(plan))
    for name in plan.inferred:
        yield paragraph(f"The facts do not give the old {name}, so its only other value is used.")
    yield from _text_section("Prompts", ["Prompt", "For", "Text"], _prompt_lines(plan))
    instructions = Counter(row.instruction for row in plan.rows).most_common()
    lines = ([pluralize(count, "edit"), text] for text, count in instructions)
    yield from _text_section("Instructions", ["For", "Text"], lines)
    if plan.gaps:
        names = graph.ordered({gap.name for gap in plan.gaps})
        yield heading("Left to the model")
        yield paragraph(f"Chances are missing for {join_and(names)}, so the image model decides.")
        yield from gap_advice(plan.gaps)
    if any(row.drawn for row in plan.rows):
        yield from chance_word_notes(graph)
    yield from map(paragraph, interval_notes(graph, graph.with_ancestors(plan.follows)))


def _backdoor_blocks(backdoor: Backdoor) -> Iterator[Block]:
    """A backdoor set says what the prompts must name. It does not say that a model will obey."""
    if backdoor.valid and backdoor.allowed:
        named = join_and(backdoor.allowed)
        yield paragraph(f"The facts name all that must be held (a backdoor set): {named}.")
    elif backdoor.valid:
        yield paragraph("The facts name all that must be held: by this graph, that is nothing.")
    else:
        state = (
            f" State {join_and(backdoor.unlabelled)} in the facts." if backdoor.unlabelled else ""
        )
        yield warning(
            "The facts do not name all that must be held (there is no backdoor set), so the edit "
            f"may also change what should stay.{state}"
        )
    for name in backdoor.entangled:
        yield warning(
            f"{name} follows the change but also {backdoor.reasons[name]}, which no fact can fix. "
            f"Set {name} too, or revise that edge."
        )


def _role_lines(plan: Plan) -> Iterator[list[str]]:
    graph, rows = plan.world.graph, plan.rows

    def values(name: str) -> str:
        return " / ".join(dict.fromkeys(row.facts.get(name, "not stated") for row in rows))

    for name in with_role(plan.roles, Role.SET):
        is_unchanged = all(row.facts.get(name) == row.change[name] for row in rows)
        if is_unchanged and name in graph.descendants(plan.change.keys() - {name}):
            yield [name, "held", values(name), "it would follow, but is kept as it is"]
        else:
            new = " / ".join(dict.fromkeys(row.change[name] for row in rows))
            yield [name, "set", f"{values(name)} -> {new}", "you change it"]
    affected = graph.descendants(plan.change).union(plan.change)  # Hidden factors too.
    for name in plan.follows:
        causes = join_and(cause for cause in graph.factors[name].causes if cause in affected)
        counts = Counter(
            row.drawn.get(name, "left to the model" if name in row.free else "left alone")
            for row in rows
        )
        shares = (f"{value} in {count} of {len(rows)}" for value, count in counts.most_common())
        new = ", ".join(shares if len(counts) > 1 else counts)
        yield [name, "follows", f"{values(name)} -> {new}", f"caused by {causes}"]
    for name in plan.stays:
        reason = plan.backdoor.reasons.get(name)
        why = f"must be stated: it {reason}" if reason else "the change does not cause it"
        yield [name, "stays", values(name), why]


def _prompt_lines(plan: Plan) -> Iterator[list[str]]:
    sources = Counter(row.source_prompt for row in plan.rows if row.variation == 0)
    for source, pictures in sources.items():
        yield ["source", pluralize(pictures, "picture"), source]
        edits = (row for row in plan.rows if row.source_prompt == source)
        targets = Counter((row.target_prompt, row.absent) for row in edits)
        for (target, absent), count in targets.most_common():
            avoided = f" (steered away from: {absent})" if absent else ""
            yield ["target", pluralize(count, "edit"), target + avoided]


def _text_section(title: str, columns: list[str], lines: Iterator[list[str]]) -> Iterator[Block]:
    yield heading(title)
    yield table(columns, islice(lines, _MAX_REPORTED_TEXTS))
    if next(lines, None):
        yield paragraph(f"Only the first {_MAX_REPORTED_TEXTS} {title.lower()} are shown.")
