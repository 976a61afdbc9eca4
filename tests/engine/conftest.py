"""Random causal models whose counterfactuals are known, reference cases, and the command line."""

import json
from collections import Counter
from itertools import combinations, product
from math import prod
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from causal.cli import main
from causal.graph import read_graph
from causal.inference import World, read_table


class RandomModel:
    """Each factor is a random function of its causes and of the noise of each link that it has."""

    def __init__(self, seed, *, links, most_factors=5):
        self.rng = rng = np.random.default_rng(seed)
        names = list(
            map(str, rng.permutation(list("abcdefg"))[: rng.integers(3, most_factors + 1)])
        )
        self.sizes = {name: int(rng.choice([2, 2, 3])) for name in names}
        pairs = list(combinations(names, 2))
        self.arrows = [pairs[0], *(pair for pair in pairs[1:] if rng.random() < 0.5)]
        self.links = [pairs[at] for at in rng.permutation(len(pairs))[:links]]
        self.causes = {name: [a for a, b in self.arrows if b == name] for name in names}
        self.noise = {(name,): rng.dirichlet([2] * 3) for name in names}
        self.noise |= {link: rng.dirichlet([2] * 2) for link in self.links}
        self.inputs = {n: [*self.causes[n], *(u for u in self.noise if n in u)] for n in names}
        sizes = self.sizes | {source: len(chances) for source, chances in self.noise.items()}
        self.functions = {
            name: rng.integers(self.sizes[name], size=[sizes[each] for each in inputs])
            for name, inputs in self.inputs.items()
        }
        grid = np.indices([len(chances) for chances in self.noise.values()])
        self.units = dict(zip(self.noise, grid.reshape(len(self.noise), -1), strict=True))
        self.weights = prod(self.noise[source][states] for source, states in self.units.items())

    def values(self, change):
        values = dict(self.units)
        for name, inputs in self.inputs.items():
            values[name] = self.functions[name][tuple(values[each] for each in inputs)]
            if name in change:
                values[name] = np.full(len(self.weights), int(change[name]))
        return values

    def holds(self, facts, change=()):
        values = self.values(change)
        return prod((values[name] == int(value) for name, value in facts.items()), start=True)

    def truth(self, given, do, query):
        weights = self.weights * self.holds(given)
        return (weights * self.holds(query, do)).sum() / weights.sum()

    def question(self):
        """Some facts about a unit that exists, a change to them, and a query on what follows."""
        rng, names = self.rng, list(self.sizes)
        unit = rng.choice(len(self.weights), p=self.weights)
        now = {name: str(values[unit]) for name, values in self.values({}).items()}
        changed = [names[0], *names[2:3] * (rng.random() < 0.2)]
        given = {name: now[name] for name in names if name in changed or rng.random() < 0.6}
        do = {name: str((int(now[name]) + 1) % self.sizes[name]) for name in changed}
        follows = sorted(nx.descendants(nx.DiGraph(self.arrows), names[0]) - set(changed))
        asked = rng.permutation(follows)[: rng.choice([1, 1, 2])]
        return given, do, {str(name): str(rng.integers(self.sizes[name])) for name in asked}

    def diagram(self):
        lines = [f"{a} -> {b}" for a, b in self.arrows] + [f"{a} <-> {b}" for a, b in self.links]
        lines += [f"{n}: {', '.join(map(str, range(size)))}" for n, size in self.sizes.items()]
        return "\n".join(lines)

    def world_from_table(self):
        values, shares = self.values({}), Counter()
        for *row, weight in zip(*(values[name] for name in self.sizes), self.weights, strict=True):
            shares[",".join(map(str, row))] += weight
        lines = [",".join([*self.sizes, "probability"]), *(f"{r},{p}" for r, p in shares.items())]
        graph = read_graph(self.diagram())
        return World(graph, read_table("\n".join(lines), graph))

    def world_from_rules(self, kept):
        """A share of the true chances as rules. Only for a model with no links."""
        lines = [self.diagram()]
        for name, causes in self.causes.items():
            for setting in product(*(range(self.sizes[cause]) for cause in causes)):
                pairs = ", ".join(f"{c} = {v}" for c, v in zip(causes, setting, strict=True))
                row = np.bincount(
                    self.functions[name][setting], self.noise[name,], self.sizes[name]
                )
                lines += [
                    f"{name} = {value}: {100 * chance:.11f}% {'if' * bool(pairs)} {pairs}"
                    for value, chance in enumerate(row[:-1])
                    if self.rng.random() < kept
                ]
        return World(read_graph("\n".join(lines)))


@pytest.fixture
def random_model():
    return RandomModel


@pytest.fixture
def case_texts():
    """The graph and the table of a reference case."""

    def texts(case):
        rows = [[*case["variables"], "count"], *case["table"]]
        return "\n".join(case["edges"]), "\n".join(",".join(map(str, row)) for row in rows)

    return texts


@pytest.fixture
def bound_case(case_texts):
    """A reference case by its id, with its world."""

    def find(name):
        lines = (Path(__file__).parents[1] / "data" / "bound_cases.jsonl").read_text("utf-8")
        (case,) = (case for case in map(json.loads, lines.splitlines()) if case["id"] == name)
        text, table = case_texts(case)
        return case, World(read_graph(text), read_table(table, read_graph(text)))

    return find


@pytest.fixture
def command(tmp_path, capsys):
    """Runs a command on a graph and a table given as text. Returns its exit code and output."""

    def run(name, graph, *options, table=None):
        arguments = [name, *options]
        for option, text in (("graph", graph), ("table", table)):
            if text is not None:
                (tmp_path / option).write_bytes(text.encode() if isinstance(text, str) else text)
                arguments += [f"--{option}", str(tmp_path / option)]
        return main(arguments), *capsys.readouterr()

    return run


@pytest.fixture
def command_json(command):
    def run(*arguments, **table):
        code, out, err = command(*arguments, "--json", **table)
        assert (code, err) == (0, "")
        return json.loads(out)

    return run
