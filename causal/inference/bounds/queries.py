"""Bounds on P(query after the change | facts), over every model that fits the graph and chances."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import cast

from ...errors import CausalError
from ...graph import Facts, facts_text, read_facts
from ...graph.lint import value_warnings
from ...text.phrasing import join_and
from ...text.report import Report, paragraph, table, warning
from ..budget import Budget, TooMuchWork
from ..chances import (
    Assignment,
    Gap,
    chance_range,
    gap_advice,
    interval_notes,
    same_interval_warnings,
    unquantified_effects,
)
from ..change import Variable, downstream, read_change
from ..world import World
from .counterfactual import Counterfactual, Mechanism, Part, Slot
from .response_types import TOO_LARGE
from .twin import AGREEMENT, RatioSearch, build_layers

_MAX_SETTINGS = 1024  # of one mechanism's inputs, that are tried or checked for gaps
_UNSETTLED = "The search could not close the gap, so this range may be wider than the true one."
_NO_MODEL = "No model was found that gives these facts any chance."


class ImpossibleFacts(CausalError):
    """The rules or the table give the facts no chance, so nothing can be conditioned on them."""


@dataclass(frozen=True)
class Bound:
    """The range of a counterfactual's chance, over all causal models that fit what is known."""

    query: Facts
    lower: float
    upper: float
    exact: bool  # models reach both ends; if not, the range is valid but may be too wide
    method: str
    reached: tuple[float, float] | None = None  # the range that explicit models are known to reach
    notes: tuple[str, ...] = ()  # why the bound is not exact
    gaps: tuple[Gap, ...] = ()  # missing chances that may have widened it
    warnings: tuple[str, ...] = ()  # about the graph, the table or the facts
    intervals: tuple[str, ...] = ()  # how each number that bears on it was cut into intervals
    is_doubtful: bool = False  # whether any of the warnings is more than a notice

    @property
    def label(self) -> str:
        """The query, such as "umbrella = yes"."""
        return ", ".join(f"{name} = {value}" for name, value in self.query.items())

    def __str__(self) -> str:
        lines = [f"{self.label}: {_range_text(self.lower, self.upper)}", *self.intervals]
        return "\n".join(lines + [f"Warning: {text}" for text in self.warnings])


def bound(world: World, *, given: str | Facts, do: str | Facts, query: str | Facts) -> Bound:
    """Bound the chance of `query` after the change `do`, in a picture that shows `given`."""
    outcome = read_facts(query, world.graph, "Query")
    if not outcome:
        raise CausalError("Query: name an outcome, such as umbrella = yes.")
    return _Solver(world, given, do, outcome).bound(outcome)


def descendant_bounds(world: World, *, given: str | Facts, do: str | Facts) -> list[Bound]:
    """Bound each value of each descendant; of two values, only the one that it lacks now."""
    solver = _Solver(world, given, do, {})
    graph, bounds = solver.world.graph, []
    now = graph.classes_of(solver.facts)
    for name in graph.ordered(graph.descendants(solver.change)):
        values = () if graph.factors[name].hidden else graph.factors[name].values
        if len(values) == 2:
            values = values[:1] if now.get(name) == values[1] else values[1:]
        bounds += [solver.bound({name: value}) for value in values]
    return bounds


def bounds_report(bounds: Sequence[Bound]) -> Report:
    """Tabulate bounds, with their warnings and with advice on any missing chances."""
    if not bounds:
        text = (
            "There is nothing to bound: no factor with known values follows the change. "
            "Ask about an outcome, such as umbrella = yes."
        )
        return Report(paragraph(text))
    rows, labels_by_note = [], dict[str, list[str]]()
    for each in bounds:
        reached = f"; models reach {_range_text(*each.reached)}" if each.reached else ""
        standing = "exact" if each.exact else f"not exact{reached}"
        rows.append([each.label, _range_text(each.lower, each.upper), standing, each.method])
        for note in each.notes:
            labels_by_note.setdefault(note, []).append(each.label)
    return Report(
        *map(warning, dict.fromkeys(text for each in bounds for text in each.warnings)),
        table(["After the change", "Chance", "Range", "Method"], rows),
        paragraph(
            "Every causal model that fits the whole diagram and its chances gives a chance in this "
            "range. Treating all descendants as one block would allow a wider one."
        ),
        *map(paragraph, dict.fromkeys(text for each in bounds for text in each.intervals)),
        *(warning(f"For {join_and(labels, 4)}: {note}") for note, labels in labels_by_note.items()),
        *gap_advice(gap for each in bounds for gap in each.gaps),
    )


def _range_text(lower: float, upper: float) -> str:
    return " to ".join(dict.fromkeys(f"{end:.1%}" for end in (lower, upper)))


@dataclass(frozen=True)
class _Interval:
    """The bound on a question, or on one of its parts, before it is worded for the user."""

    lower: float
    upper: float
    method: str
    reached: tuple[float, float] | None = None
    caveats: tuple[str, ...] = ()  # why the range may be wider than the true one
    misfit: float = 0.0  # how far the chances had to move, in L1, before any model fitted them
    gaps: tuple[Gap, ...] = ()

    @property
    def exact(self) -> bool:
        """Whether models reach both ends, as they must if the range is a single point."""
        return self.misfit <= 1e-7 and (not self.caveats or self.upper - self.lower <= AGREEMENT)


_UNBOUNDED = _Interval(0.0, 1.0, "none in reach", caveats=(TOO_LARGE,))


class _Solver:
    """Bounds queries about one picture and one change, which share one budget."""

    def __init__(self, world: World, given: str | Facts, do: str | Facts, query: Facts) -> None:
        facts = read_facts(given, world.graph, "Facts")
        change = read_change(do, world, facts)
        self.warnings = (*world.warnings, *value_warnings(world.graph, facts, change))
        self._notices = set(world.warnings) - set(world.doubts)
        self.world = world.with_values(facts, change, query)
        self.facts = read_facts(facts, self.world.graph, "Facts")
        self.change = read_facts(change, self.world.graph, "Change")
        self.chances, self.budget = self.world.chances, Budget()
        self.warnings += tuple(same_interval_warnings(self.chances, self.facts, self.change))
        self._unquantified = unquantified_effects(self.chances, self.facts, self.change)
        self._facts, self._change = map(self.chances.encode, (self.facts, self.change))
        reached = downstream(self.chances.graph, self._facts, self._change)
        self._known = {n: v for n, v in self._facts.items() if n not in reached} | self._change
        self._check_possible()

    def bound(self, query: Facts) -> Bound:
        graph = self.world.graph
        query = graph.classes_of(read_facts(query, graph, "Query"))
        interval = self._interval(self.chances.encode(query))
        lower, upper = (min(1.0, max(0.0, float(end))) for end in (interval.lower, interval.upper))
        notes = interval.caveats
        if interval.misfit > AGREEMENT:
            notes += (
                "No model of this graph gives exactly these chances, as is common with sampled "
                "counts. The bound is for the nearest that fit, at an L1 distance of "
                f"{interval.misfit:.2g}.",
            )
        return Bound(
            query,
            min(lower, upper),
            upper,
            interval.exact,
            interval.method,
            (lower, upper) if interval.exact else interval.reached,
            notes=() if interval.exact else notes,
            gaps=interval.gaps if upper - lower > AGREEMENT else (),
            warnings=self.warnings,
            is_doubtful=bool(set(self.warnings) - self._notices),
            intervals=tuple(interval_notes(graph, graph.with_ancestors(query))),
        )

    def _interval(self, query: Assignment) -> _Interval:
        if not self._unquantified.isdisjoint(query):
            return _Interval(0.0, 1.0, "no chance says how it follows the number")
        agrees = all(self._known.get(name, value) == value for name, value in query.items())
        query = {name: value for name, value in query.items() if name not in self._known}
        if not agrees or not query:
            return _Interval(float(agrees), float(agrees), "the facts and the change decide it")
        if not self.budget.left:
            return _UNBOUNDED
        question = Counterfactual(self.chances, self._facts, self._change, query)
        interval = self._product(question.parts(question.whole))
        beyond = self.chances.graph.district(question.moved, question.whole) - question.ancestral
        if interval.exact or interval.misfit > AGREEMENT or not beyond:
            return interval
        # The ancestors alone make a smaller problem, which shows independences that were lost.
        other = self._product(question.parts(question.ancestral))
        lower, upper = max(interval.lower, other.lower), min(interval.upper, other.upper)
        if lower > upper + AGREEMENT:  # two estimates from counts that do not quite fit the graph
            return replace(other, caveats=interval.caveats, reached=None, misfit=lower - upper)
        return replace(interval, lower=lower, upper=upper, misfit=other.misfit)

    def _product(self, parts: Sequence[Part]) -> _Interval:
        """Bound each queried part by the simplest method that fits, and multiply the results."""
        found = []
        for part in (part for part in parts if any(m.is_queried for m in part)):
            is_simple = len(part) == 1 and _has_closed_form(part[0])
            try:
                found.append(_closed_form(part[0]) if is_simple else _search(part, self.budget))
            except TooMuchWork:
                found.append(_last_step_alone(part))
        reached = [each.reached for each in found if each.reached]
        ends = prod(low for low, _ in reached), prod(high for _, high in reached)
        return _Interval(
            lower=prod(each.lower for each in found),
            upper=prod(each.upper for each in found),
            method=", ".join(dict.fromkeys(each.method for each in found)),
            reached=ends if len(reached) == len(found) else None,
            caveats=tuple(dict.fromkeys(caveat for each in found for caveat in each.caveats)),
            misfit=sum(each.misfit for each in found),
            gaps=tuple(gap for each in found for gap in each.gaps),
        )

    def _check_possible(self) -> None:
        """Raise ImpossibleFacts if one fact, or several together, have no chance."""
        chances, facts = self.chances, self._facts
        question = Counterfactual(chances, facts, {}, {})
        for name, value in facts.items():
            given = chances.conditioning_set(name, question.whole)
            setting = {other: facts[other] for other in given if other in facts}
            if self.budget.left and chances.row(name, setting)[value] == 0:
                raise self._impossible({**setting, name: value})
        for part in question.parts(question.whole):
            with suppress(TooMuchWork):
                if len(part) > 1 and not len(build_layers(part, self.budget)[1]):
                    inputs = (pair for mechanism in part for pair in mechanism.inputs.items())
                    names = {each for name, causes in inputs for each in (name, *causes)}
                    raise self._impossible({n: v for n, v in facts.items() if n in names})

    def _impossible(self, facts: Assignment) -> ImpossibleFacts:
        source, fix = "rules", "soften a rule with usually"
        if self.chances.tabled.issuperset(facts):
            source, fix = "table", "add such rows"
        return ImpossibleFacts(
            f"Facts: by the {source}, {facts_text(self.chances.decode(facts))} never happens, so "
            f"there is no bound to give. Correct the facts, or {fix}."
        )


def _has_closed_form(mechanism: Mechanism) -> bool:
    """Return whether it is one factor, and all is known but the value that the query asks for."""
    *old, new = mechanism.copies
    asked_alone = mechanism.variables == [new.output] and all(c.wanted is None for c in old)
    return mechanism.is_single and asked_alone


def _closed_form(mechanism: Mechanism) -> _Interval:
    first, last = mechanism.copies[0], mechanism.copies[-1]
    old, new = (Slot(copy.name, cast("tuple[int, ...]", copy.inputs)) for copy in (first, last))
    was, wanted = cast(int, first.output), cast(int, last.wanted)
    if first is last:
        ends = chance_range(mechanism.row(new), wanted)
    elif old == new:
        ends = float(was == wanted), float(was == wanted)
    elif mechanism.has_verbs:
        shares = mechanism.transition(old, was, new)
        ends = (
            sum(share for values, share in shares if values == [wanted]),
            sum(share for values, share in shares if wanted in values),
        )
    else:
        ends = mechanism.tian_pearl(old, was, new, wanted)
    return _Interval(*ends, method="closed form", reached=ends, gaps=mechanism.gaps([new, old]))


def _search(part: Part, budget: Budget) -> _Interval:
    """Maximise the chance of the query for the upper end, and of its opposite for the lower."""
    layers, hits = build_layers(part, budget)
    if not len(hits):
        return replace(_UNBOUNDED, caveats=(_NO_MODEL,))
    hit_reached, hit = RatioSearch(layers, hits, budget).run()
    miss_reached, miss = RatioSearch(layers, ~hits, budget).run()
    if hit + miss < 1 - 1e-6:
        return replace(_UNBOUNDED, caveats=(_NO_MODEL,))
    uncertain = [layer.feasible for layer in layers if not layer.feasible.fixed]
    caveat = next(filter(None, (each.caveat for each in uncertain)), "")
    settled = max(hit - hit_reached, miss - miss_reached) <= AGREEMENT
    witnessed = not caveat and hit_reached + miss_reached > 1 - 1e-6
    gaps: list[Gap] = []
    for each in reversed(uncertain):
        mechanism = each.mechanism
        skipped = () if mechanism.is_single else mechanism.chances.tabled
        gaps += mechanism.gaps([s for s in each.slots if s.name not in skipped][:_MAX_SETTINGS])
    return _Interval(
        lower=min(1 - miss, hit),
        upper=hit,
        method="linear programme" if len(uncertain) <= 1 else "outer and inner search",
        reached=(1 - miss_reached, hit_reached) if witnessed else None,
        caveats=(caveat or _UNSETTLED,) if caveat or not settled else (),
        misfit=sum(each.polytope.misfit for each in uncertain if not each.mechanism.is_single),
        gaps=tuple(gaps),
    )


def _last_step_alone(part: Part) -> _Interval:
    """Bound the queried factor in closed form, under the worst new values of its causes."""
    mechanism, *others = (each for each in part if each.is_queried)
    *old, new = mechanism.copies
    codes = mechanism.chances.codes
    options = [codes(term.name) if isinstance(term, Variable) else [term] for term in new.inputs]
    is_after = isinstance(new.output, Variable) and new.output.after
    if others or prod(map(len, options)) > _MAX_SETTINGS or not is_after:
        return _UNBOUNDED
    cases = [replace(mechanism, copies=(*old, new._replace(inputs=i))) for i in product(*options)]
    if not _has_closed_form(cases[0]):
        return _UNBOUNDED
    found = list(map(_closed_form, cases))
    lower, upper = min(each.lower for each in found), max(each.upper for each in found)
    return _Interval(lower, upper, "closed form on the last step", caveats=(TOO_LARGE,))
