"""Bounds on P(query after the change | facts), over every model that fits the graph and chances."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...errors import CausalError
from ...graph import Facts, facts_text, read_facts
from ...graph.lint import value_warnings
from ...text.phrasing import join_and
from ...text.report import Block, Report, paragraph, table, warning
from ..budget import Budget, TooMuchWork
from ..chances import (
    Assignment,
    Chances,
    Gap,
    gap_advice,
    interval_notes,
    same_interval_warnings,
    untold,
)
from ..change import downstream, read_change
from ..world import World
from .counterfactual import Counterfactual, is_asked
from .intervals import ANYTHING, Interval, multiplied, part_interval
from .twin import AGREEMENT, build_twin

UNTOLD = Interval(0.0, 1.0, "no chance says how it follows the number")


class ImpossibleFacts(CausalError):
    """The rules or the table give the facts no chance, so nothing can be conditioned on them."""


@dataclass(frozen=True)
class Bound:
    query: Facts
    lower: float
    upper: float
    exact: bool
    """Whether models reach both ends. If not, the range is valid but may be too wide."""
    method: str
    reached: tuple[float, float] | None = None
    """The range that explicit models are known to reach."""
    notes: tuple[str, ...] = ()
    """Why the bound is not exact."""
    gaps: tuple[Gap, ...] = ()
    """Missing chances that may have widened it."""
    warnings: tuple[str, ...] = ()
    """What may be wrong with the graph, the table or the facts that it comes from."""
    intervals: tuple[str, ...] = ()
    """For each number that bears on it, a sentence on how that was cut into intervals."""
    is_doubtful: bool = False
    """Whether any of the warnings is more than a notice."""

    @property
    def label(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.query.items())

    def __str__(self) -> str:
        lines = [f"{self.label}: {_range_text(self.lower, self.upper)}", *self.intervals]
        return "\n".join(lines + [f"Warning: {text}" for text in self.warnings])


def bound(world: World, *, given: str | Facts, do: str | Facts, query: str | Facts) -> Bound:
    """The chance that `query` would hold after the change `do`, in a picture that shows `given`."""
    outcome = read_facts(query, world.graph, "Query")
    if not outcome:
        raise CausalError("Query: name an outcome, such as umbrella = yes.")
    return _Asker(world, given, do, outcome).bound(outcome)


def descendant_bounds(world: World, *, given: str | Facts, do: str | Facts) -> list[Bound]:
    """A bound for each value of each descendant. Of two values, only the one that it lacks now."""
    asker = _Asker(world, given, do, {})
    graph, bounds = asker.world.graph, []
    now = graph.classes_of(asker.facts)
    for name in graph.ordered(graph.descendants(asker.change)):
        values = () if graph.factors[name].hidden else graph.factors[name].values
        if len(values) == 2:
            values = values[:1] if now.get(name) == values[1] else values[1:]
        bounds += [asker.bound({name: value}) for value in values]
    return bounds


class _Asker:
    """Questions about one picture and one change, which share one budget."""

    def __init__(self, world: World, given: str | Facts, do: str | Facts, query: Facts) -> None:
        facts = read_facts(given, world.graph, "Facts")
        change = read_change(do, world, facts)
        self.warnings = (*world.warnings, *value_warnings(world.graph, facts, change))
        self._routine = set(world.warnings) - set(world.doubts)
        self.world = world.with_values(facts, change, query)
        self.facts = read_facts(facts, self.world.graph, "Facts")
        self.change = read_facts(change, self.world.graph, "Change")
        self.chances, self.budget = self.world.chances, Budget()
        self.warnings += tuple(same_interval_warnings(self.chances, self.facts, self.change))
        self._untold = untold(self.chances, self.facts, self.change)
        self._facts, self._change = map(self.chances.setting, (self.facts, self.change))
        reached = downstream(self.chances.graph, self._facts, self._change)
        self._known = {n: v for n, v in self._facts.items() if n not in reached} | self._change
        _check_possible(self.chances, self._facts, self.budget)

    def bound(self, query: Facts) -> Bound:
        graph = self.world.graph
        query = graph.classes_of(read_facts(query, graph, "Query"))
        is_told = self._untold.isdisjoint(query)
        interval = self._interval(self.chances.setting(query)) if is_told else UNTOLD
        lower, upper = (min(1.0, max(0.0, float(end))) for end in (interval.lower, interval.upper))
        return Bound(
            query,
            min(lower, upper),
            upper,
            interval.exact,
            interval.method,
            (lower, upper) if interval.exact else interval.reached,
            notes=() if interval.exact else tuple(_notes(interval)),
            gaps=interval.gaps if upper - lower > AGREEMENT else (),
            warnings=self.warnings,
            is_doubtful=bool(set(self.warnings) - self._routine),
            intervals=tuple(interval_notes(graph, graph.with_ancestors(query))),
        )

    def _interval(self, query: Assignment) -> Interval:
        agrees = all(self._known.get(name, value) == value for name, value in query.items())
        query = {name: value for name, value in query.items() if name not in self._known}
        if not agrees or not query:
            return Interval(float(agrees), float(agrees), "the facts and the change decide it")
        if not self.budget.left:
            return ANYTHING
        question = Counterfactual(self.chances, self._facts, self._change, query)
        interval = self._within(question, question.whole)
        district = self.chances.graph.district
        beyond = district(question.moved, question.whole) - question.ancestral
        if interval.exact or interval.misfit > AGREEMENT or not beyond:
            return interval
        # The ancestors alone make a smaller problem, which shows independences that were lost.
        other = self._within(question, question.ancestral)
        lower, upper = max(interval.lower, other.lower), min(interval.upper, other.upper)
        if lower > upper + AGREEMENT:  # two estimates from counts that do not quite fit the graph
            return replace(other, doubts=interval.doubts, reached=None, misfit=lower - upper)
        return replace(interval, lower=lower, upper=upper, misfit=other.misfit)

    def _within(self, question: Counterfactual, scope: set[str]) -> Interval:
        parts = filter(is_asked, question.parts(scope))
        return multiplied([part_interval(self.chances, part, self.budget) for part in parts])


def _check_possible(chances: Chances, facts: Assignment, budget: Budget) -> None:
    question = Counterfactual(chances, facts, {}, {})
    for name, value in facts.items():
        given = chances.given(name, question.whole)
        setting = {other: facts[other] for other in given if other in facts}
        if budget.left and chances.row(name, setting)[value] == 0:
            raise _impossible(chances, {**setting, name: value})
    for part in question.parts(question.whole):
        with suppress(TooMuchWork):
            if len(part) > 1 and not len(build_twin(chances, part, budget).hits):
                names = {
                    n for m in part for name, causes in m.inputs.items() for n in (name, *causes)
                }
                raise _impossible(chances, {n: v for n, v in facts.items() if n in names})


def _impossible(chances: Chances, facts: Assignment) -> ImpossibleFacts:
    tabled = chances.tabled.issuperset(facts)
    source, fix = ("table", "add such rows") if tabled else ("rules", "soften a rule with usually")
    return ImpossibleFacts(
        f"Facts: by the {source}, {facts_text(chances.facts(facts))} never happens, so there is no "
        f"bound to give. Correct the facts, or {fix}."
    )


def _notes(interval: Interval) -> Iterator[str]:
    yield from interval.doubts
    if interval.misfit > AGREEMENT:
        yield (
            "No model of this graph gives exactly these chances, as is common with sampled counts. "
            f"The bound is for the nearest that fit, at an L1 distance of {interval.misfit:.2g}."
        )


def bounds_report(bounds: Sequence[Bound]) -> Report:
    if not bounds:
        return Report(
            paragraph(
                "There is nothing to bound: no factor with known values follows the change. "
                "Ask about an outcome, such as umbrella = yes."
            )
        )
    rows = [[b.label, _range_text(b.lower, b.upper), _standing(b), b.method] for b in bounds]
    return Report(
        *map(warning, dict.fromkeys(text for each in bounds for text in each.warnings)),
        table(["After the change", "Chance", "Range", "Method"], rows),
        paragraph(
            "Every causal model that fits the whole diagram and its chances gives a chance in this "
            "range. Treating all descendants as one block would allow a wider one."
        ),
        *map(paragraph, dict.fromkeys(text for each in bounds for text in each.intervals)),
        *_warnings(bounds),
        *gap_advice(gap for each in bounds for gap in each.gaps),
    )


def _warnings(bounds: Sequence[Bound]) -> Iterator[Block]:
    for note in dict.fromkeys(note for each in bounds for note in each.notes):
        yield warning(f"For {join_and((b.label for b in bounds if note in b.notes), 4)}: {note}")


def _standing(each: Bound) -> str:
    if each.exact:
        return "exact"
    return f"not exact; models reach {_range_text(*each.reached)}" if each.reached else "not exact"


def _range_text(lower: float, upper: float) -> str:
    return " to ".join(dict.fromkeys(f"{end:.1%}" for end in (lower, upper)))
