"""Draws the consequences of a change: first what the facts leave open, then each descendant."""

from collections.abc import Collection
from functools import cached_property

import networkx as nx
import numpy as np

from ...graph import Facts
from ...graph.diagram import reachable
from ..budget import TooMuchWork
from ..chances import OTHER, Chances, unquantified_effects
from ..change import Variable, downstream
from .group import Findings, Group
from .network import build_network


class Consequences:
    """Samples what one change does to pictures with these facts, which can all share it."""

    def __init__(self, chances: Chances, facts: Facts, change: Facts) -> None:
        self.chances = chances
        self.facts, self.change = chances.encode(facts), chances.encode(change)
        self.moving = downstream(chances.graph, self.facts, self.change)
        self.unquantified = unquantified_effects(chances, facts, change)
        self.nodes, self.warnings = build_network(chances, self.facts, self.moving)

    def draw(
        self, count: int, rng: np.random.Generator, *, likeliest: bool = False
    ) -> tuple[list[dict[str, str]], Findings]:
        """Return `count` stratified draws, omitting descendants that the chances leave open.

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
                for name, code in zip(group.outputs, codes, strict=True):
                    value = self.chances.values[name][code] if code >= 0 else OTHER
                    is_open = value == OTHER or name in self.unquantified
                    if not is_open and not self.chances.graph.factors[name].hidden:
                        draw[name] = value
        return draws, findings

    @cached_property
    def _moving_groups(self) -> list[Group]:
        return self.groups(self.moving)

    def groups(self, wanted: Collection[str]) -> list[Group]:
        """Split the variables into groups that are independent of each other, given the facts."""
        needed = reachable([*wanted, *self.facts], lambda name: self.nodes[name].causes)
        moved = reachable(wanted, lambda name: self.moving.intersection(self.nodes[name].causes))
        evidence = reachable(self.facts, lambda name: self.nodes[name].causes)
        steps = [Variable(name, False) for name in self.nodes if name in evidence]
        for name in self.nodes:
            if name in needed and name not in evidence:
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
        """Return the old causes; after the change, also the old value and the new causes."""
        causes = self.nodes[step.name].causes
        old = [Variable(cause, False) for cause in causes]
        if not step.after:
            return old
        new = [Variable(cause, cause in self.moving or cause in self.change) for cause in causes]
        return [*old, Variable(step.name, False), *new]

    def known(self, variable: Variable) -> int | None:
        """Return the code that the facts or the change give a variable, if any."""
        return (self.change if variable.after else self.facts).get(variable.name)
