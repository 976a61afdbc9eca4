"""A plan: what is set, what follows and what stays, and the edits of each picture."""

from collections.abc import Collection
from dataclasses import dataclass

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Backdoor, Facts, facts_text, read_facts
from ..inference import World
from ..inference.chances import Gap
from ..inference.change import moving_factors
from ..inference.consequences.drawing import Consequences
from ..text.phrasing import counted
from ..text.report import Report
from .prompts import absent_words, words_for, write_prompt
from .report import plan_report
from .roles import Role, Roles, with_role


@dataclass(frozen=True)
class Plan:
    world: World
    """Its graph also has the values that only the facts or the change name."""
    change: Facts
    rows: tuple[PlannedEdit, ...]
    """Picture by picture."""
    pictures: int
    variations: int
    seed: int
    descendants: str
    """One of DESCENDANT_MODES."""
    roles: Roles
    backdoor: Backdoor
    """For the factors that every picture's facts state."""
    warnings: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    scene: str = ""
    pattern: str = ""
    """The wording of the instructions. Empty is the usual one."""
    facts_were_read: bool = False
    """Whether a judge read the facts, so that they hold for no other pictures."""
    inferred: tuple[str, ...] = ()
    """The changed factors whose old value was not stated, but is the only other that they have."""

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

    def changed(self, row: PlannedEdit) -> tuple[str, ...]:
        """The factors whose words differ between a row's two prompts."""
        graph = self.world.graph
        return tuple(
            name
            for name in graph.ordered({*row.facts, *row.expected})
            if words_for(graph, row.facts, name) != words_for(graph, row.expected, name)
        )

    def absences(self, row: PlannedEdit) -> dict[str, str]:
        """A row's absent words, factor by factor."""
        graph, asked = self.world.graph, {*self.change, *self.follows} if row.absent else ()
        each = {name: absent_words(graph, row.expected, [name]) for name in graph.ordered(asked)}
        return {name: words for name, words in each.items() if words}

    def partial_prompt(self, row: PlannedEdit, changed: Collection[str]) -> str:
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
        wanted = graph.classes_of(read_facts(query, graph, "Query"))
        is_drawn, expected = self.descendants == "drawn", graph.classes_of(row.expected)
        moving = moving_factors(self.world, row.facts, self.change) if is_drawn else set()
        settled = wanted.keys() - moving
        if any(expected.get(name, wanted[name]) != wanted[name] for name in settled):
            return 0.0
        drawn = {name: value for name, value in wanted.items() if name in moving}
        named = all(value in graph.factors[name].values for name, value in drawn.items())
        if not named or not settled <= row.expected.keys():
            return None
        return Consequences(self.world.chances, row.facts, self.change).rate(drawn)

    def report(self) -> Report:
        asked = self.world.graph, self.roles, self.backdoor, self.rows
        return plan_report(*asked, self.warnings, self.gaps, self.inferred)

    def __str__(self) -> str:
        size = f"{counted(self.pictures, 'picture')} x {counted(self.variations, 'variation')}"
        return f"Plan: set {facts_text(self.change)}; {size}"
