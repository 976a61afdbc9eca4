"""Sequential sampling of one group of dependent variables, before and after a change.

A distribution over many variables, built up one variable at a time.

It lists every outcome with its exact chance for as long as they are few, and after that carries
on with a sample of them.

Drawing outcomes in turn, so that any first few have the right mix.

One more draw then leaves the earlier ones as they were. Outcomes are halved again and again, and
each halving is Deville's systematic sampling (1998), which keeps a count within 1 of its
expectation at every turn, and has no period that two factors could fall in with.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ...graph.rulebook import MAX_SITUATIONS
from ..budget import Budget, TooMuchWork
from ..chances import Gap
from ..change import Variable
from ..tables.table import Codes, Floats, distinct_rows, sums
from .network import LOST, UNKNOWN, Node, ValueCodes

FEW = 64  # up to here, a dictionary finds repeats sooner than sorting does

Outcomes = Callable[[tuple[int, ...]], Sequence[float]]
"""From the values of some variables to a weight for each value of another."""


class Population:
    def __init__(self, start: Codes, size: int, rng: np.random.Generator) -> None:
        self.members = start[None].copy()
        self.weights: Floats = np.ones(1)
        self.size, self.rng = size, rng
        self.exact = True

    def fork(self, rng: np.random.Generator) -> "Population":
        """A copy of an exact population. They can share arrays: only samples are written to."""
        twin = copy(self)
        twin.rng = rng
        return twin

    def draw(self, column: int, inputs: list[int], outcomes: Outcomes, lowest: int) -> None:
        """Fill in a variable, whose values count up from `lowest`."""
        chances = self._each(inputs, outcomes)
        if self.exact:
            rows, values = chances.nonzero()
            self.members = self.members[rows]
            self.weights = self.weights[rows] * chances[rows, values]
        else:
            edges = chances.cumsum(axis=1)
            points = self.rng.permutation(self._strata(len(edges)))
            values = (edges <= points[:, None] * edges[:, -1:]).sum(axis=1)
        self.members[:, column] = values + lowest

    def observe(self, inputs: list[int], likelihood: Outcomes) -> bool:
        """Weigh the members by a fact. If none of them allows it, do nothing and return False."""
        weights = self.weights * self._each(inputs, likelihood)[:, 0]
        if not weights.any():
            return False
        self.weights = weights / weights.sum()
        if self.exact:
            self.members, self.weights = self.members[weights > 0], self.weights[weights > 0]
        elif (self.weights**2).sum() > 2 / self.size:
            self.thin(self.size)
        return True

    def keep_likeliest(self, column: int) -> None:
        """Of values that tie, the first wins."""
        values, groups = np.unique(self.members[:, column], return_inverse=True)
        winner = values[sums(groups, self.weights).round(12).argmax()]
        self.observe([column], lambda value: [value[0] == winner])

    def forget(self, needed: NDArray[np.bool_], sample_size: int) -> None:
        """If there are too many members, merge those that differ only in what is not needed."""
        if self.exact and len(self.members) > self.size:
            groups = distinct_rows(self.members[:, needed])[1]
            self.members = self.members[np.unique(groups, return_index=True)[1]]
            self.weights = sums(groups, self.weights)
            if len(self.members) > self.size:
                self.thin(sample_size)

    def thin(self, count: int) -> None:
        """Keep a systematic sample: evenly spaced along the members, from a random offset."""
        edges = self.weights.cumsum()
        chosen = np.searchsorted(edges, self._strata(count) * edges[-1], side="right")
        self.members = self.members[self.rng.permutation(chosen)]
        self.weights, self.exact = np.full(count, 1 / count), False

    def _strata(self, count: int) -> Floats:
        return ((np.arange(count) + self.rng.random()) / count).clip(max=1 - 1e-15)

    def _each(self, inputs: list[int], outcomes: Outcomes) -> Floats:
        if len(self.members) <= FEW:
            rows = list(map(tuple, self.members.take(inputs, axis=1).tolist()))
            found = {values: outcomes(values) for values in dict.fromkeys(rows)}
            return np.array([found[values] for values in rows], float)
        distinct, groups = distinct_rows(self.members[:, inputs])
        return np.array([outcomes(tuple(values)) for values in distinct.tolist()], float)[groups]


def in_turn(
    outcomes: Codes, weights: Floats, count: int, start: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    """The positions of `count` of the outcomes, which are rows. Earlier columns are mixed best.

    The first is the one that lies at `start`, from 0 to 1, along the outcomes in their order.
    """
    order = np.argsort(distinct_rows(outcomes)[1], kind="stable")
    edges = weights[order].cumsum()
    first = outcomes[order[np.searchsorted(edges, start * edges[-1], side="right")]]
    seed, chosen = int(rng.integers(2**63)), np.zeros(count, np.intp)
    waiting: list[tuple[NDArray[np.intp], NDArray[np.intp], tuple[int, ...]]]
    waiting = [(np.flatnonzero(weights), np.arange(count), (0,))]
    while waiting:
        rows, turns, branch = waiting.pop()
        varying = np.flatnonzero((outcomes[rows] != outcomes[rows[0]]).any(0))
        if not (len(varying) and len(turns)):
            chosen[turns] = rows[0]
            continue
        column = outcomes[rows, varying[0]]
        values = np.unique(column)
        is_low = column < values[len(values) // 2]
        luck = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=branch))
        chance = weights[rows[is_low]].sum() / weights[rows].sum()
        draws = luck.random(len(turns))
        if turns[0] == 0:
            draws[0] = 0 if first[varying[0]] < values[len(values) // 2] else 1
        goes_low = _evenly(chance, draws)
        waiting.append((rows[is_low], turns[goes_low], (*branch, 0)))
        waiting.append((rows[~is_low], turns[~goes_low], (*branch, 1)))
    return chosen


def _evenly(chance: float, luck: Floats) -> NDArray[np.bool_]:
    """Each is true with this chance, and of the first n, n x chance are, rounded up or down."""
    hits, so_far = np.zeros(len(luck), bool), 0
    for turn, drawn in enumerate(luck.tolist()):
        (whole, part), (next_whole, next_part) = (divmod(n * chance, 1) for n in (turn, turn + 1))
        is_ahead = so_far > whole
        if next_whole == whole:
            hit = not is_ahead and drawn * (1 - part) < chance
        else:
            hit = not is_ahead or drawn * part < next_part
        hits[turn], so_far = hit, so_far + hit
    return hits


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
        situations = min(2 ** sum(value < 0 for value in values), MAX_SITUATIONS)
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
