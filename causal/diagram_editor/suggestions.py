"""The list under the sentence: what a plan adds to the instruction, for the artist to tick."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from ..graph import Factor
from ..graph.factor import BRINGS, ENDS
from ..planning.instructions import is_worth_adding, sentence_for
from ..planning.plan import Plan
from ..planning.roles import Role
from ..text.phrasing import join_and

Rates = Mapping[str, Mapping[str | None, float]]  # By consequence: the share of each drawn value.


class _Suggestion(NamedTuple):
    name: str
    text: str
    percent: int
    needs: str = ""  # Facts about the photograph that nobody has given yet.


def list_suggestions(plan: Plan, rates: Rates, omitted: Collection[str]) -> list[dict[str, Any]]:
    """Describe each suggestion of a plan that omits nothing. Those with one text share a row."""
    rows: dict[str, dict[str, Any]] = {}
    for each in (each for each in _suggestions(plan, rates) if each.text):
        fields = {"text": each.text, "percent": each.percent, "needs": each.needs}
        rows.setdefault(each.text, fields | {"names": []})["names"].append(each.name)
    return [row | {"is_on": not set(row["names"]) <= set(omitted)} for row in rows.values()]


def _suggestions(plan: Plan, rates: Rates) -> Iterator[_Suggestion]:
    """Yield those that hold for the facts as they stand, and then those that wait for more."""
    graph, row = plan.world.graph, plan.rows[0]
    for name, shares in rates.items():
        factor, old = graph.factors[name], row.facts.get(name)
        for value in sorted(filter(None, shares), key=lambda value: not factor.words(value)):
            new = {**row.expected, name: value}
            is_said = is_worth_adding(factor, Role.FOLLOWS, graph, row.facts, new, row.change)
            if value != old and (is_said or not graph.sentence):
                yield _Suggestion(
                    name, sentence_for(factor, old, value), round(100 * shares[value])
                )
                break
    for name in plan.stays if graph.sentence else ():
        if (kept := row.facts.get(name)) and not graph.directed.degree(name):
            yield _Suggestion(name, sentence_for(graph.factors[name], kept, kept), 100)
    for name in graph.ordered(graph.descendants(row.change)):
        if not any(rates.get(name, ())):
            yield from _waiting(graph.factors[name], plan)


def _waiting(factor: Factor, plan: Plan) -> Iterator[_Suggestion]:
    row = plan.rows[0]
    for rule in (rule for rule in factor.rules if rule.verb in (BRINGS, ENDS)):
        before, after = rule.holds(row.facts), rule.holds(row.expected)
        if {before, after} != {None, False} or (rule.verb == ENDS and after is False):
            continue
        comes = after is None and rule.verb == BRINGS
        value = rule.value if comes else next(v for v in factor.values if v != rule.value)
        unknown = (
            cause if values == ("yes",) else values[0]
            for cause, values in rule.conditions.items()
            if cause not in row.expected and cause not in rule.negated and values != ("no",)
        )
        percent = round(100 * rule.chance) if after is None else 100
        yield _Suggestion(
            factor.name, sentence_for(factor, None, value), percent, join_and(unknown)
        )
        return
