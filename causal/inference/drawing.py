"""Draws the consequences of a change: first what the facts leave open, then each descendant."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import networkx as nx
import numpy as np

from ..graph import Facts
from ..graph.model import reach
from .chances import OTHER, Chances, Gap
from .effort import Deadline, TooMuchWork
from .network import LOST, UNKNOWN, Node, Values, build_network
from .population import Population
from .question import Variable, downstream

POPULATION = 512
RATE_POPULATION = 20_000


@dataclass
class Findings:
    """What drawing came across that the user should hear of."""

    gaps: list[Gap] = field(default_factory=list)
    impossible: list[str] = field(default_factory=list)
    """Factors whose stated value has no chance."""
    out_of_time: bool = False


class Consequences:
    """What one change does to a picture with these facts."""

    def __init__(self, chances: Chances, facts: Facts, change: Facts, deadline: Deadline) -> None:
        self.chances, self.deadline = chances, deadline
        self.facts, self.change = chances.setting(facts), chances.setting(change)
        self.moving = downstream(chances.graph, facts, change)
        self.nodes, self.warnings = build_network(chances, self.moving, deadline)

    def draw(
        self, count: int, rng: np.random.Generator, *, likeliest: bool = False
    ) -> tuple[list[dict[str, str]], Findings]:
        """`count` stratified draws, without the descendants that the chances leave open.

        With `likeliest`, each descendant in turn takes its likeliest value.
        """
        draws: list[dict[str, str]] = [{} for _ in range(count)]
        findings = Findings()
        for run in self._runs(self.moving, findings):
            try:
                sample = run.sample(count, rng, likeliest=likeliest)
            except TooMuchWork:
                findings.out_of_time = True
                break
            if columns := run.after_columns(self.moving):
                for draw, codes in zip(draws, sample, strict=True):
                    draw.update(self._named(columns, codes))
        return draws, findings

    def rate(self, query: Facts) -> float | None:
        """The share of draws that the query holds in; None if some leave it open.

        Exact, unless it takes more than RATE_POPULATION outcomes at once: then that many sample it.
        """
        rate, wanted = 1.0, self.chances.setting(query)
        for run in self._runs(wanted, Findings()):
            if columns := run.after_columns(wanted):
                try:
                    population = run.population(RATE_POPULATION, RATE_POPULATION, _fixed())
                except TooMuchWork:
                    return None
                values = population.members[:, list(columns.values())]
                if (values < 0).any():
                    return None
                hits = (values == [wanted[name] for name in columns]).all(axis=1)
                rate *= float(population.weights[hits].sum() / population.weights.sum())
        return rate

    def _named(self, names: Collection[str], codes: list[int]) -> Iterator[tuple[str, str]]:
        for name, code in zip(names, codes, strict=True):
            value = self.chances.values[name][code] if code >= 0 else OTHER
            if value != OTHER and not self.chances.graph.factors[name].hidden:
                yield name, value

    def _runs(self, wanted: Collection[str], findings: Findings) -> Iterator["_Run"]:
        """One for each group of variables that is independent of the rest, given the facts."""
        needed = reach([*wanted, *self.facts], lambda name: self.nodes[name].causes)
        moved = reach(wanted, lambda name: self.moving.intersection(self.nodes[name].causes))
        weighing = reach(self.facts, lambda name: self.nodes[name].causes)
        steps = [Variable(name, False) for name in self.nodes if name in weighing]
        for name in self.nodes:
            steps += [Variable(name, False)] * (name in needed and name not in weighing)
            steps += [Variable(name, True)] * (name in moved)
        inputs = {step: self._inputs(step) for step in steps}
        tied = nx.utils.UnionFind(steps)
        for step in steps:
            if unknown := [variable for variable in inputs[step] if self.known(variable) is None]:
                tied.union(step, *unknown)
        groups: dict[Variable, dict[Variable, list[Variable]]] = {}
        for step in steps:
            groups.setdefault(tied[step], {})[step] = inputs[step]
        return (_Run(self, group, wanted, findings) for group in groups.values())

    def _inputs(self, step: Variable) -> list[Variable]:
        """The old causes; after the change, also the old value and then the new causes."""
        causes = self.nodes[step.name].causes
        old = [Variable(cause, False) for cause in causes]
        if not step.after:
            return old
        new = [Variable(cause, cause in self.moving or cause in self.change) for cause in causes]
        return [*old, Variable(step.name, False), *new]

    def known(self, variable: Variable) -> int | None:
        return (self.change if variable.after else self.facts).get(variable.name)


class _Run:
    """One pass over a group of steps, each of which draws a variable or weighs a fact."""

    def __init__(
        self,
        source: Consequences,
        steps: Mapping[Variable, list[Variable]],
        wanted: Collection[str],
        findings: Findings,
    ) -> None:
        self.source, self.wanted, self.findings = source, wanted, findings
        self.steps, self.inputs = list(steps), list(steps.values())
        variables = dict.fromkeys([*steps, *(v for inputs in self.inputs for v in inputs)])
        self.columns = {variable: column for column, variable in enumerate(variables)}

    def after_columns(self, names: Collection[str]) -> dict[str, int]:
        return {s.name: self.columns[s] for s in self.steps if s.after and s.name in names}

    def sample(self, count: int, rng: np.random.Generator, *, likeliest: bool) -> list[list[int]]:
        """The values of the wanted descendants in each of `count` draws."""
        columns = list(self.after_columns(self.wanted).values())
        self.source.deadline.check()
        if len(self.steps) == 1 and (sure := self._without_chance(self.steps[0])) is not None:
            return [sure] * count
        if likeliest:
            population = self.population(POPULATION, POPULATION, _fixed(), likeliest=True)
        else:
            population = self.population(POPULATION, count, rng)
        population.thin(count, sort_by=columns)
        return population.members[:, columns].tolist()

    def _without_chance(self, step: Variable) -> list[int] | None:
        """The result of a step whose inputs are all known, unless there is something to draw."""
        node, fact = self.source.nodes[step.name], self.source.known(step)
        values = cast(Values, tuple(map(self.source.known, self.inputs[0])))
        if fact is not None:
            self.findings.impossible += [step.name] * (node.likelihood(values, fact) == 0)
            return []
        outcomes = self._after(node, values) if step.after else ()
        return [LOST + outcomes.index(1)] if 1 in outcomes else None

    def population(
        self, size: int, sample_size: int, rng: np.random.Generator, *, likeliest: bool = False
    ) -> Population:
        """Once no fact is left to weigh, a sampled population shrinks to `sample_size`."""
        known = [self.source.known(variable) for variable in self.columns]
        start = np.array([UNKNOWN if value is None else value for value in known], np.int8)
        population = Population(start, size, rng)
        facts = [at for at in range(len(self.steps)) if known[at] is not None]
        last_fact, last_use = max(facts, default=-1), self._last_use()
        for at, step in enumerate(self.steps):
            self.source.deadline.check()
            self._take(population, step, [self.columns[v] for v in self.inputs[at]])
            if likeliest and step.after:
                population.keep_likeliest(at)
            if at == last_fact and not population.exact:
                population.thin(sample_size)
            population.forget(last_use > at, size if at < last_fact else sample_size)
        return population

    def _last_use(self) -> np.ndarray:
        last_use = np.zeros(len(self.columns), int)
        for at, inputs in enumerate(self.inputs):
            last_use[[self.columns[variable] for variable in inputs]] = at
        last_use[list(self.after_columns(self.wanted).values())] = len(self.steps)
        return last_use

    def _take(self, population: Population, step: Variable, inputs: list[int]) -> None:
        node, fact = self.source.nodes[step.name], self.source.known(step)
        if fact is None:
            outcomes = partial(self._after, node) if step.after else node.before
            population.draw(self.columns[step], inputs, outcomes, lowest=LOST)
        elif not population.observe(inputs, lambda values: [node.likelihood(values, fact)]):
            self.findings.impossible.append(step.name)

    def _after(self, node: Node, values: Values) -> Sequence[float]:
        count = len(node.causes)
        return node.after(values[:count], values[count], values[count + 1 :], self.findings.gaps)


def _fixed() -> np.random.Generator:
    return np.random.default_rng(0)
