"""One edit's values, put into words: its prompts, its absent words and its instructions."""

from collections.abc import Collection
from dataclasses import dataclass

from ..editing.planned_edit import PlannedEdit
from ..graph import Facts, Graph
from .instructions import Pattern, write_instruction
from .prompts import absent_words, write_prompt
from .roles import Role


@dataclass(frozen=True)
class Wording:
    graph: Graph
    scene: str
    pattern: Pattern
    names: Collection[str]
    """The factors that the edit speaks of."""

    def edit(self, facts: Facts, change: Facts, drawn: Facts, free: Collection[str]) -> PlannedEdit:
        """`free` is left to the editor, so neither prompt names it. All that is not said stays."""
        graph, kept = self.graph, {name: v for name, v in facts.items() if name not in free}
        values = {**kept, **change, **drawn}
        expected = {name: values[name] for name in graph.ordered(values)}
        drawn = {name: value for name, value in expected.items() if name in drawn}
        stay = dict.fromkeys(self.names, Role.STAYS)
        roles = (
            stay | dict.fromkeys([*drawn, *free], Role.FOLLOWS) | dict.fromkeys(change, Role.SET)
        )
        source, target = (write_prompt(graph, self.scene, each) for each in (kept, expected))
        is_null = change.items() <= facts.items() and expected == facts
        reached = () if is_null else (*change, *drawn, *free)  # A null edit steers from nothing.
        back = {**self._taken_back(drawn), **facts}
        return PlannedEdit(
            facts=facts,
            change=change,
            drawn=drawn,
            free=graph.ordered(free),
            expected=expected,
            source_prompt=source,
            target_prompt=target,
            absent=absent_words(graph, expected, reached),
            instruction=write_instruction(self.pattern, graph, roles, facts, expected, target),
            reverse_absent=absent_words(graph, back, reached),
            reverse_instruction=write_instruction(
                self.pattern, graph, roles, expected, back, source
            ),
            null_instructions=(
                write_instruction(self.pattern, graph, stay, facts, facts, source),
                write_instruction(self.pattern, graph, stay, expected, expected, target),
            ),
        )

    def _taken_back(self, drawn: Facts) -> dict[str, str]:
        """On the way back, what a verb brought goes, though the facts never said it was absent."""
        factors = (self.graph.factors[name] for name in drawn)
        return {
            factor.name: value
            for factor in factors
            for value in factor.values
            if not factor.words(value) and any(rule.verb for rule in factor.rules)
        }
