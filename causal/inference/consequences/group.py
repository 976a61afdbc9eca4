"""Samples one group of dependent variables, before and after a change, with a particle filter."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ...graph.rulebook import MAX_SITUATIONS
from ..budget import Budget, TooMuchWork
from ..chances import Codes, Floats, Gap, distinct_rows, group_sums
from ..change import Variable
from .network import LOST, UNKNOWN, Node, ValueCodes

_MAX_EXACT = 512  # outcomes that a population lists before it becomes a sample
_MIN_SAMPLE = 64  # members of a sample; up to this many draws, one more leaves the others alone
_FEW_MEMBERS = 64  # up to here, a dictionary finds repeats sooner than sorting does

_Weights = Callable[[ValueCodes], Sequence[float]]  # from a step's inputs to its outcomes' weights


class Population:
    """A joint distribution as weighted rows (`members`), filled in one variable at a time.

    It lists every outcome with its exact chance while there are at most `size`. After that it is
    a sample of them, and `exact` is False.
    """

    def __init__(self, start: Codes, size: int, rng: np.random.Generator) -> None:
        self.members = start[None].copy()
        self.weights: Floats = np.ones(1)
        self.size, self.rng = size, rng
        self.exact = True

    def fork(self, rng: np.random.Generator) -> "Population":
        """Copy an exact population. Both share their arrays, as only samples are written to."""
        twin = copy(self)
        twin.rng = rng
        return twin

    def draw(self, column: int, inputs: list[int], outcomes: _Weights) -> None:
        """Fill in a variable. `outcomes` gives a weight to each code from LOST upward."""
        chances = self._weights_by_member(inputs, outcomes)
        if self.exact:
            rows, values = chances.nonzero()
            self.members = self.members[rows]
            self.weights = self.weights[rows] * chances[rows, values]
        else:
            edges = chances.cumsum(axis=1)
            points = self.rng.permutation(self._strata(len(edges)))
            values = (edges <= points[:, None] * edges[:, -1:]).sum(axis=1)
        self.members[:, column] = values + LOST

    def observe(self, inputs: list[int], likelihood: _Weights) -> bool:
        """Condition on a fact. If no member allows it, change nothing and return False."""
        weights = self.weights * self._weights_by_member(inputs, likelihood)[:, 0]
        if not weights.any():
            return False
        self.weights = weights / weights.sum()
        if self.exact:
            self.members, self.weights = self.members[weights > 0], self.weights[weights > 0]
        elif (self.weights**2).sum() > 2 / self.size:
            self.resample(self.size)
        return True

    def keep_likeliest(self, column: int) -> None:
        """Condition on a variable's likeliest value. Of values that tie, the first wins."""
        values, groups = np.unique(self.members[:, column], return_inverse=True)
        winner = values[group_sums(groups, self.weights).round(12).argmax()]
        self.observe([column], lambda value: [value[0] == winner])

    def shrink(self, needed: NDArray[np.bool_], sample_size: int) -> None:
        """If there are too many members, merge those that agree on `needed`, or else resample."""
        if self.exact and len(self.members) > self.size:
            groups = distinct_rows(self.members[:, needed])[1]
            self.members = self.members[np.unique(groups, return_index=True)[1]]
            self.weights = group_sums(groups, self.weights)
            if len(self.members) > self.size:
                self.resample(sample_size)

    def resample(self, count: int) -> None:
        """Keep a systematic sample: evenly spaced along the members, from a random offset."""
        edges = self.weights.cumsum()
        chosen = np.searchsorted(edges, self._strata(count) * edges[-1], side="right")
        self.members = self.members[self.rng.permutation(chosen)]
        self.weights, self.exact = np.full(count, 1 / count), False

    def _strata(self, count: int) -> Floats:
        return ((np.arange(count) + self.rng.random()) / count).clip(max=1 - 1e-15)

    def _weights_by_member(self, inputs: list[int], outcomes: _Weights) -> Floats:
        if len(self.members) <= _FEW_MEMBERS:
            rows = list(map(tuple, self.members.take(inputs, axis=1).tolist()))
            found = {values: outcomes(values) for values in dict.fromkeys(rows)}
            return np.array([found[values] for values in rows], float)
        distinct, groups = distinct_rows(self.members[:, inputs])
        return np.array([outcomes(tuple(values)) for values in distinct.tolist()], float)[groups]


def _stratified_sequence(
    outcomes: Codes, weights: Floats, count: int, start: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Pick `count` row indices of `outcomes`, so that every prefix has nearly the right mix.

    One more draw leaves the earlier ones as they were. The rows are halved again and again, on
    earlier columns first. The first pick lies at `start`, from 0 to 1, along the sorted outcomes.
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
        median = values[len(values) // 2]
        is_low = column < median
        branch_rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=branch))
        chance = weights[rows[is_low]].sum() / weights[rows].sum()
        draws = branch_rng.random(len(turns))
        if turns[0] == 0:
            draws[0] = 0 if first[varying[0]] < median else 1
        goes_low = _deville(chance, draws)
        waiting.append((rows[is_low], turns[goes_low], (*branch, 0)))
        waiting.append((rows[~is_low], turns[~goes_low], (*branch, 1)))
    return chosen


def _deville(chance: float, uniforms: Floats) -> NDArray[np.bool_]:
    """Draw booleans with this chance by Deville's systematic sampling (1998).

    Of the first n, n x chance are true, rounded up or down. Unlike plain systematic sampling, it
    has no period, so two factors cannot fall into step.
    """
    hits, so_far = np.zeros(len(uniforms), bool), 0
    for turn, drawn in enumerate(uniforms.tolist()):
        (whole, part), (next_whole, next_part) = (divmod(n * chance, 1) for n in (turn, turn + 1))
        is_ahead = so_far > whole
        if next_whole == whole:
            hit = not is_ahead and drawn * (1 - part) < chance
        else:
            hit = not is_ahead or drawn * part < next_part
        hits[turn], so_far = hit, so_far + hit
    return hits


@dataclass
class Findings:
    """The work that one picture's draws took, and the problems to report to the user."""

    budget: Budget = field(default_factory=Budget)
    gaps: list[Gap] = field(default_factory=list)
    impossible: list[str] = field(default_factory=list)  # factors whose stated value has no chance
    over_budget: bool = False

    def include(self, other: "Findings") -> None:
        """Add another's problems and work. Raises TooMuchWork if that spends the budget."""
        self.gaps += other.gaps
        self.impossible += other.impossible
        self.budget.spend(other.budget.spent)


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
        self._starts: dict[tuple[int, bool], tuple[Population, int, Findings]] = {}

    def sample(
        self, count: int, rng: np.random.Generator, findings: Findings, *, likeliest: bool
    ) -> list[list[int]]:
        """Return the codes of `outputs` in each of `count` draws."""
        findings.budget.spend(10)
        if len(self.steps) == 1 and (certain := self._certain_result(findings)) is not None:
            return [certain] * count
        start, (rng,) = rng.random(), rng.spawn(1)
        if likeliest:
            population = self.population(_MAX_EXACT, _MAX_EXACT, fixed_rng(), findings, True)
        else:
            population = self.population(_MAX_EXACT, max(count, _MIN_SAMPLE), rng, findings)
        outcomes = population.members[:, list(self.outputs.values())]
        return outcomes[
            _stratified_sequence(outcomes, population.weights, count, start, rng)
        ].tolist()

    def population(
        self,
        size: int,
        sample_size: int,
        rng: np.random.Generator,
        findings: Findings,
        likeliest: bool = False,
    ) -> Population:
        """Run all steps. After the last fact, a sampled population shrinks to `sample_size`."""
        if (size, likeliest) not in self._starts:
            self._starts[size, likeliest] = self._exact_start(size, likeliest)
        start, steps_done, found = self._starts[size, likeliest]
        findings.include(found)
        population = start.fork(rng)
        for at in range(steps_done, len(self.steps)):
            self._advance(population, at, sample_size, findings, likeliest)
        return population

    def _exact_start(self, size: int, likeliest: bool) -> tuple[Population, int, Findings]:
        """Run and count the first steps, which use no random number and so suit every picture."""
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
        return population, steps, findings

    def _advance(
        self, population: Population, at: int, sample_size: int, findings: Findings, likeliest: bool
    ) -> None:
        step, inputs = self.steps[at], self.inputs[at]
        findings.budget.spend(50 + len(population.members) / 10)
        weights = partial(self._weights, at, findings)
        if self.known[at] is None:
            population.draw(at, inputs, weights)
        elif not population.observe(inputs, weights):
            findings.impossible.append(step.name)
        if likeliest and step.after:
            population.keep_likeliest(at)
        if at == self.last_fact and not population.exact:
            population.resample(sample_size)
        most = population.size if at < self.last_fact else sample_size
        population.shrink(self._last_use > at, most)

    def _weights(self, at: int, findings: Findings, values: ValueCodes) -> Sequence[float]:
        """Return the likelihood of a step's fact, or else the chance of each of its outcomes."""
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
        """Return the result of a lone step, whose inputs are known, or None if it is random."""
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
    """Return a generator with a fixed seed, for results that must not depend on the user's."""
    return np.random.default_rng(0)
