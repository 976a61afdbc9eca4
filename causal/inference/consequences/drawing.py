"""Draws the consequences of a change: first what the facts leave open, then each descendant."""

from collections.abc import Collection, Iterator
from functools import cached_property

import networkx as nx
import numpy as np

from ...graph import Facts
from ...graph.diagram import reachable
from ..budget import Budget, TooMuchWork
from ..chances import OTHER, Chances, untold
from ..change import Variable, downstream
from .group import Findings, Group
from .network import build_network


class Consequences:
    """What one change does to a picture with these facts. All such pictures can share it."""

    def __init__(self, chances: Chances, facts: Facts, change: Facts) -> None:
        self.chances = chances
        self.facts, self.change = chances.setting(facts), chances.setting(change)
        self.moving = downstream(chances.graph, self.facts, self.change)
        self.untold = untold(chances, facts, change)
        self.nodes, self.warnings = build_network(chances, self.facts, self.moving, Budget())

    def draw(
        self, count: int, rng: np.random.Generator, *, likeliest: bool = False
    ) -> tuple[list[dict[str, str]], Findings]:
        """`count` stratified draws, without the descendants that the chances leave open.

        With `likeliest`, each descendant in turn takes its likeliest value. Every call has a
        budget of its own. A number is drawn as its interval.
        """
        draws: list[dict[str, str]] = [{} for _ in range(count)]
        findings = Findings()
        for group in self._moving_groups:
            try:
                sample = group.sample(count, rng, findings, likeliest=likeliest)
            except TooMuchWork:
                findings.over_budget = True
                break
            for draw, codes in zip(draws, sample, strict=True):
                draw.update(self._named(group.outputs, codes))
        return draws, findings

    @cached_property
    def _moving_groups(self) -> list[Group]:
        return self.groups(self.moving)

    def _named(self, names: Collection[str], codes: list[int]) -> Iterator[tuple[str, str]]:
        for name, code in zip(names, codes, strict=True):
            value = self.chances.values[name][code] if code >= 0 else OTHER
            is_open = value == OTHER or name in self.untold
            if not is_open and not self.chances.graph.factors[name].hidden:
                yield name, value

    def groups(self, wanted: Collection[str]) -> list[Group]:
        """Split the variables into groups that are independent of each other, given the facts."""
        needed = reachable([*wanted, *self.facts], lambda name: self.nodes[name].causes)
        moved = reachable(wanted, lambda name: self.moving.intersection(self.nodes[name].causes))
        weighing = reachable(self.facts, lambda name: self.nodes[name].causes)
        steps = [Variable(name, False) for name in self.nodes if name in weighing]
        for name in self.nodes:
            if name in needed and name not in weighing:
                steps.append(Variable(name, False))
            if name in moved:
                steps.append(Variable(name, True))
        inputs = {step: self._inputs(step) for step in steps}
        tied = nx.utils.UnionFind(steps)
        for step in steps:
            if unknown := [variable for variable in inputs[step] if self.known(variable) is None]:
                tied.union(step, *unknown)
        groups: dict[Variable, dict[Variable, list[Variable]]] = {}
        for step in steps:
            groups.setdefault(tied[step], {})[step] = inputs[step]
        return [Group(self.nodes, self.known, group, wanted) for group in groups.values()]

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
