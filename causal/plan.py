"""From a graph, facts and a change to what is set, what follows, what stays, and the prompts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from .choices import DESCENDANT_MODES
from .errors import CausalError, did_you_mean
from .graph import Backdoor, Facts, Graph, facts_text, find_backdoor, read_facts
from .graph.language import check_length
from .graph.names import fold, listed, written
from .inference import World
from .inference.bounds import read_change
from .inference.chances import Gap
from .inference.drawing import Consequences, Findings
from .inference.effort import Deadline
from .inference.question import downstream
from .plan_report import plan_report
from .prompts import absent_words, scene_warnings, words_for, write_prompt
from .report import Report, counted

MAX_ROWS = 4096


@dataclass(frozen=True)
class Row:
    """One edited picture."""

    picture: int
    variation: int
    facts: Facts
    drawn: Facts
    """Every descendant value that the target prompt names."""
    source_prompt: str
    target_prompt: str
    expected: Facts
    """All that the edited picture should show: the change, what stays, and the drawn values."""
    absent: str = ""
    """The words of what the edit must not show: changed and drawn factors that are now absent."""
    absent_before: str = ""
    """The same for the reverse edit."""


@dataclass(frozen=True)
class Plan:
    world: World
    """Its graph also has the values that only the facts or the change name."""
    change: Facts
    rows: tuple[Row, ...]
    """Picture by picture."""
    pictures: int
    variations: int
    seed: int
    descendants: str
    """One of DESCENDANT_MODES."""
    backdoor: Backdoor
    """For the factors that every picture's facts state."""
    warnings: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    scene: str = ""

    @property
    def first_rows(self) -> tuple[Row, ...]:
        """One for each picture. Its variations share its facts and source prompt."""
        return self.rows[:: self.variations]

    @property
    def follows(self) -> tuple[str, ...]:
        return self.backdoor.descendants

    @property
    def stays(self) -> tuple[str, ...]:
        moving = {*self.change, *self.follows}
        factors = self.world.graph.factors
        return tuple(name for name in factors if name not in moving and not factors[name].hidden)

    def changed(self, row: Row) -> tuple[str, ...]:
        """The factors whose words differ between a row's two prompts."""
        graph = self.world.graph
        return tuple(
            name
            for name in graph.ordered({*row.facts, *row.expected})
            if words_for(graph, row.facts, name) != words_for(graph, row.expected, name)
        )

    def absences(self, row: Row) -> dict[str, str]:
        """A row's absent words, factor by factor."""
        graph, asked = self.world.graph, {*self.change, *self.follows} if row.absent else ()
        each = {name: absent_words(graph, row.expected, [name]) for name in graph.ordered(asked)}
        return {name: words for name, words in each.items() if words}

    def partial_prompt(self, row: Row, changed: Collection[str]) -> str:
        """A row's source prompt, with only these factors as they are in its target."""
        values = {name: value for name, value in row.facts.items() if name not in changed}
        values |= {name: value for name, value in row.expected.items() if name in changed}
        return write_prompt(self.world.graph, self.scene, values)

    def drawn_rate(self, query: str | Facts, picture: int = 0) -> float | None:
        """The rate of the query under the model that draws; None if the prompts leave it open."""
        if not 0 <= picture < self.pictures:
            raise CausalError(
                f"The plan has no picture {picture}: the last is {self.pictures - 1}."
            )
        graph, row = self.world.graph, self.rows[picture * self.variations]
        wanted = read_facts(query, graph, "Query")
        moving = downstream(graph, row.facts, self.change) if self.descendants == "drawn" else set()
        settled = wanted.keys() - moving
        if any(row.expected.get(name, wanted[name]) != wanted[name] for name in settled):
            return 0.0
        drawn = {name: value for name, value in wanted.items() if name in moving}
        named = all(value in graph.factors[name].values for name, value in drawn.items())
        if not named or not settled <= row.expected.keys():
            return None
        return Consequences(self.world.chances, row.facts, self.change, Deadline()).rate(drawn)

    def report(self) -> Report:
        return plan_report(self)

    def __str__(self) -> str:
        size = f"{counted(self.pictures, 'picture')} x {counted(self.variations, 'variation')}"
        return f"Plan: set {facts_text(self.change)}; {size}"


def make_plan(
    world: World,
    facts: str,
    change: str,
    *,
    scene: str = "",
    variations: int = 1,
    seed: int = 0,
    descendants: str = "drawn",
    pictures: int = 1,
    read: Sequence[Mapping[str, str]] | None = None,
) -> Plan:
    """Plan `variations` edits of each picture.

    `read` holds the facts that a judge read, one mapping for each picture, and then sets their
    number. Typed facts win over them.
    """
    pictures = pictures if read is None else len(read)
    _check_settings(pictures, variations, seed, descendants)
    check_length(scene, "The scene text")
    typed, new = read_facts(facts, world.graph, "Facts"), read_change(change, world)
    each = [read_facts(seen, world.graph, "Facts read") | typed for seen in read or [{}]]
    warnings = [*world.warnings, *_near_values(world.graph, [typed, new])]
    world = world.with_values(*each, new)
    new, each = read_change(new, world), [read_facts(f, world.graph, "Facts") for f in each]
    planner = _Planner(world, new, scene, variations, seed, descendants)
    rows = [row for at in range(pictures) for row in planner.rows(at, each[at % len(each)])]
    backdoor = find_backdoor(world.graph, new, set(each[0]).intersection(*each))
    warnings += scene_warnings(world.graph, scene, [*new, *backdoor.descendants], new)
    warnings += [*planner.warnings, *_idle_warnings(rows, new)]
    return Plan(
        world,
        new,
        tuple(rows),
        pictures,
        variations,
        seed,
        descendants,
        backdoor,
        warnings=tuple(dict.fromkeys(warnings)),
        gaps=tuple(planner.gaps),
        scene=scene,
    )


class _Planner:
    """Makes each picture's rows, and gathers what the user should hear about them."""

    def __init__(
        self, world: World, change: Facts, scene: str, variations: int, seed: int, mode: str
    ) -> None:
        self.world, self.change, self.scene = world, change, scene
        self.variations, self.seed, self.mode = variations, seed, mode
        self.follows = world.graph.descendants(change)
        self.deadline = Deadline()
        self.warnings: list[str] = []
        self.gaps: dict[Gap, None] = {}

    def rows(self, picture: int, facts: Facts) -> Iterator[Row]:
        graph = self.world.graph
        _check_old_values(graph, facts, self.change)
        moving = downstream(graph, facts, self.change)
        kept = {name: value for name, value in facts.items() if name not in moving}
        source = write_prompt(graph, self.scene, facts)
        idle = self.change.items() <= facts.items()  # A null edit steers away from nothing.
        reached = () if idle else {*self.change, *self.follows}
        absent_before = absent_words(graph, facts, reached)
        for variation, draw in enumerate(self._draws(picture, facts)):
            values = {**kept, **self.change, **draw}
            expected = {name: values[name] for name in graph.ordered(values)}
            drawn = {name: value for name, value in expected.items() if name in self.follows}
            target = write_prompt(graph, self.scene, expected)
            absent = absent_words(graph, expected, reached), absent_before
            yield Row(picture, variation, facts, drawn, source, target, expected, *absent)

    def _draws(self, picture: int, facts: Facts) -> Sequence[Facts]:
        if self.mode == "left to the model":
            return [{}] * self.variations
        consequences = Consequences(self.world.chances, facts, self.change, self.deadline)
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(picture,)))
        draws, findings = consequences.draw(
            self.variations, rng, likeliest=self.mode == "likeliest"
        )
        self.warnings += [*consequences.warnings, *self._cautions(findings, facts)]
        self.gaps |= dict.fromkeys(findings.gaps)
        return draws

    def _cautions(self, findings: Findings, facts: Facts) -> Iterator[str]:
        if findings.out_of_time:
            yield (
                "Drawing took too long, so some descendants are left to the model. State more "
                "facts, or plan fewer pictures at once."
            )
        for name in findings.impossible:
            source = "table" if name in self.world.chances.tabled else "rules"
            yield (
                f"By the {source}, {name} = {facts[name]} cannot happen with the other facts. The "
                f"edit goes ahead, but has no bound. Correct the facts or the {source}."
            )


def _check_settings(pictures: int, variations: int, seed: int, descendants: str) -> None:
    if descendants not in DESCENDANT_MODES:
        raise CausalError(
            f'Descendants: "{descendants}" is not a choice.'
            f"{did_you_mean(descendants, DESCENDANT_MODES)} There are {listed(DESCENDANT_MODES)}."
        )
    if min(pictures, variations) < 1 or pictures * variations > MAX_ROWS:
        raise CausalError(
            f"A plan cannot have {counted(pictures, 'picture')} with "
            f"{counted(variations, 'variation')}. Use at least one of each, and at most "
            f"{MAX_ROWS:,} edits in all."
        )
    if not 0 <= seed < 2**64:
        raise CausalError(f"Seed: {seed} is out of range. Use 0 to {2**64 - 1}.")


def _check_old_values(graph: Graph, facts: Facts, change: Facts) -> None:
    for name in graph.ordered(change.keys() - facts.keys()):
        old = next((value for value in graph.factors[name].values if value != change[name]), None)
        raise CausalError(
            f"Facts: to change {name}, an edit needs the value that it has now. Add it to the "
            f"facts, like this: {written(name)} = {written(old) if old else '...'}"
        )


def _near_values(graph: Graph, assignments: Sequence[Facts]) -> Iterator[str]:
    """Any value is allowed where none are declared, so a typo can only be warned of."""
    for name, value in (pair for assignment in assignments for pair in assignment.items()):
        factor = graph.factors[name]
        near = get_close_matches(fold(value), map(fold, factor.values), 1, 0.8)
        if near and not factor.find(value):
            yield f'No rule names {name} = {value}. Did you mean "{factor.find(near[0])}"?'


def _idle_warnings(rows: Sequence[Row], change: Facts) -> Iterator[str]:
    same = {row.picture + 1 for row in rows if change.items() <= row.facts.items()}
    if same:
        everywhere = len(same) == rows[-1].picture + 1
        where = "" if everywhere else f" in picture {listed(map(str, sorted(same)))}"
        yield f"The facts already say {facts_text(change)}{where}, so there is nothing to change."
    elif any(row.source_prompt == row.target_prompt for row in rows):
        yield (
            "The source and target prompts are the same, so the picture will not change. Give the "
            f"values of {listed(change)} different words."
        )
