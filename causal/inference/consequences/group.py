"""Sequential sampling of one group of dependent variables, before and after a change."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from ...graph.rulebook import MOST_SITUATIONS
from ..budget import Budget, TooMuchWork
from ..chances import Gap
from ..change import Variable
from .network import LOST, UNKNOWN, Node, ValueCodes
from .population import Population
from .turns import in_turn

POPULATION = 512
FEWEST_SAMPLED = 64
"""Where outcomes are too many to list. Up to this count, more draws leave the first alone."""


@dataclass
class Findings:
    """What one picture's drawing cost, and what it came across that the user should hear of."""

    budget: Budget = field(default_factory=Budget)
    gaps: list[Gap] = field(default_factory=list)
    impossible: list[str] = field(default_factory=list)
    """Factors whose stated value has no chance."""
    over_budget: bool = False

    def include(self, other: "Findings") -> None:
        self.gaps += other.gaps
        self.impossible += other.impossible
        self.budget.spend(other.budget.spent)


class _ExactStart(NamedTuple):
    """A group's first steps, which use no random number and so are the same for every picture."""

    population: Population
    steps: int
    findings: Findings


class Group:
    """Steps in causal order, each of which draws a variable or conditions on a fact."""

    def __init__(
        self,
        nodes: Mapping[str, Node],
        known: Callable[[Variable], int | None],
        steps: Mapping[Variable, list[Variable]],
        wanted: Collection[str],
    ) -> None:
        self.nodes, self.steps = nodes, list(steps)
        variables = dict.fromkeys([*steps, *(v for inputs in steps.values() for v in inputs)])
        columns = {variable: column for column, variable in enumerate(variables)}
        self.known = [known(variable) for variable in variables]
        self.inputs = [[columns[variable] for variable in inputs] for inputs in steps.values()]
        self.outputs = {s.name: columns[s] for s in steps if s.after and s.name in wanted}
        facts = (at for at in range(len(steps)) if self.known[at] is not None)
        self.last_fact = max(facts, default=-1)
        self._starts: dict[tuple[int, bool], _ExactStart] = {}

    def sample(
        self, count: int, rng: np.random.Generator, findings: Findings, *, likeliest: bool
    ) -> list[list[int]]:
        """The values of `outputs` in each of `count` draws."""
        findings.budget.spend(10)
        if len(self.steps) == 1 and (certain := self._certain_result(findings)) is not None:
            return [certain] * count
        start, (rng,) = rng.random(), rng.spawn(1)
        if likeliest:
            population = self.population(POPULATION, POPULATION, fixed_rng(), findings, True)
        else:
            population = self.population(POPULATION, max(count, FEWEST_SAMPLED), rng, findings)
        outcomes = population.members[:, list(self.outputs.values())]
        return outcomes[in_turn(outcomes, population.weights, count, start, rng)].tolist()

    def population(
        self,
        size: int,
        sample_size: int,
        rng: np.random.Generator,
        findings: Findings,
        likeliest: bool = False,
    ) -> Population:
        """Once no fact is left to condition on, a sampled population shrinks to `sample_size`."""
        if (size, likeliest) not in self._starts:
            self._starts[size, likeliest] = self._exact_start(size, likeliest)
        start = self._starts[size, likeliest]
        findings.include(start.findings)
        population = start.population.fork(rng)
        for at in range(start.steps, len(self.steps)):
            self._advance(population, at, sample_size, findings, likeliest)
        return population

    def _exact_start(self, size: int, likeliest: bool) -> _ExactStart:
        codes = np.array([UNKNOWN if value is None else value for value in self.known], np.int8)
        population, findings, steps = Population(codes, size, fixed_rng()), Findings(), 0
        with suppress(TooMuchWork):  # The spent budget then stops each picture that includes it.
            while steps < len(self.steps):
                trial, found = population.fork(population.rng), Findings()
                try:
                    self._advance(trial, steps, size, found, likeliest)
                except TooMuchWork:
                    findings.include(found)
                if not trial.exact:
                    break
                findings.include(found)
                population, steps = trial, steps + 1
        return _ExactStart(population, steps, findings)

    def _advance(
        self, population: Population, at: int, sample_size: int, findings: Findings, likeliest: bool
    ) -> None:
        step, inputs = self.steps[at], self.inputs[at]
        findings.budget.spend(50 + len(population.members) / 10)
        weights = partial(self._weights, at, findings)
        if self.known[at] is None:
            population.draw(at, inputs, weights, lowest=LOST)
        elif not population.observe(inputs, weights):
            findings.impossible.append(step.name)
        if likeliest and step.after:
            population.keep_likeliest(at)
        if at == self.last_fact and not population.exact:
            population.thin(sample_size)
        most = population.size if at < self.last_fact else sample_size
        population.forget(self._last_use > at, most)

    def _weights(self, at: int, findings: Findings, values: ValueCodes) -> Sequence[float]:
        """Given a step's inputs, the likelihood of its fact or else the chance of each outcome."""
        step, fact = self.steps[at], self.known[at]
        node = self.nodes[step.name]
        # The rules are tried in every situation that the unknown causes allow.
        situations = min(2 ** sum(value < 0 for value in values), MOST_SITUATIONS)
        findings.budget.spend(10 + node.size + situations)
        if fact is not None:
            return [node.likelihood(values, fact)]
        if not step.after:
            return node.before(values)
        count = len(node.causes)
        old, new = values[:count], values[count + 1 :]
        new = tuple(was if now == UNKNOWN else now for was, now in zip(old, new, strict=True))
        return node.after(old, values[count], new, findings.gaps)

    def _certain_result(self, findings: Findings) -> list[int] | None:
        """The result of a lone step, whose inputs are all known, unless it needs a draw."""
        step, fact = self.steps[0], self.known[0]
        if fact is None and not step.after:
            return None
        values = cast(ValueCodes, tuple(self.known[column] for column in self.inputs[0]))
        weights = self._weights(0, findings, values)
        if fact is None:
            return [LOST + weights.index(1)] if 1 in weights else None
        if not weights[0]:
            findings.impossible.append(step.name)
        return []

    @cached_property
    def _last_use(self) -> np.ndarray:
        """For each column, the last step that reads it."""
        last_use = np.zeros(len(self.known), int)
        for at, inputs in enumerate(self.inputs):
            last_use[inputs] = at
        last_use[list(self.outputs.values())] = len(self.steps)
        return last_use


def fixed_rng() -> np.random.Generator:
    return np.random.default_rng(0)
