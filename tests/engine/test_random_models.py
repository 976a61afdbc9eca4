"""Seeded properties, checked against models and oracles that share no code with the engine."""

from itertools import chain, combinations, product

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linprog

from benchmarks.drawn_rates import drawn_rate
from causal.graph import facts_text, find_backdoor, read_graph
from causal.inference import World, bound, read_table
from causal.planning.planner import make_plan


@pytest.mark.parametrize("links", [0, 1, 2, 3])
@pytest.mark.parametrize("seed", range(30))
def test_true_counterfactual_lies_in_the_bound_from_the_table(random_model, seed, links):
    model = random_model(seed, links=links, most_factors=5 - links // 2)
    given, do, query = model.question()
    given = {name: value for name, value in given.items() if model.rng.random() < 0.8}
    found = bound(model.world_from_table(), given=given, do=do, query=query)
    assert found.lower - 1e-7 <= model.truth(given, do, query) <= found.upper + 1e-7


@pytest.mark.parametrize("seed", range(40))
def test_missing_rules_only_widen_the_bound(random_model, seed):
    model = random_model(seed, links=0, most_factors=4)
    given, do, query = model.question()
    full, part = (
        bound(model.world_from_rules(kept), given=given, do=do, query=query) for kept in (1, 0.7)
    )
    assert full.lower - 1e-7 <= model.truth(given, do, query) <= full.upper + 1e-7
    inner = full.reached or (model.truth(given, do, query),) * 2
    assert part.lower - 1e-7 <= inner[0] <= inner[1] <= part.upper + 1e-7


@pytest.mark.parametrize("links", [0, 1, 2])
def test_drawn_frequencies_lie_in_the_bound(random_model, links):
    """A table may lack the situation that the change brings about. Only then is it left open."""
    compared = 0
    for seed in range(20):
        model = random_model(seed, links=links, most_factors=4)
        world = model.world_from_table() if links else model.world_from_rules(kept=1)
        given, do, query = model.question()
        plan = make_plan(world, facts_text(given), facts_text(do), variations=400, seed=seed)
        if not all(query.keys() <= row.drawn.keys() for row in plan.rows):
            assert any(gap.unseen for gap in plan.gaps), seed
            continue
        found, rate = bound(world, given=given, do=do, query=query), drawn_rate(plan, query)
        hits = np.mean([query.items() <= row.drawn.items() for row in plan.rows])
        assert found.lower - 1e-3 <= rate <= found.upper + 1e-3, seed
        assert hits == pytest.approx(rate, abs=0.06), seed
        compared += 1
    assert compared >= 12


@pytest.mark.parametrize("seed", range(10))
def test_a_clique_matches_the_programme_over_all_response_types(seed):
    """x -> m -> y and x -> y, all confounded: 2 x 4 x 16 types, written out."""
    rng = np.random.default_rng(seed)
    types = list(product(range(2), product(range(2), repeat=2), product(range(2), repeat=4)))
    cells = list(product(range(2), repeat=3))
    seen = [(x, m[x], y[2 * x + m[x]]) for x, m, y in types]
    shares = rng.dirichlet([1] * 8)
    a = [[float(each == cell) for each in seen] for cell in cells]
    hits = np.array(
        [s[1] == 0 and y[2 + m[1]] == 1 for s, (_, m, y) in zip(seen, types, strict=True)]
    )
    evidence = shares @ [cell[1] == 0 for cell in cells]
    ends = [s * linprog(s * hits, A_eq=a, b_eq=shares).fun / evidence for s in (1, -1)]

    graph = read_graph("x -> m -> y; x -> y; x <-> m <-> y <-> x")
    rows = [f"{x},{m},{y},{share}" for (x, m, y), share in zip(cells, shares, strict=True)]
    world = World(graph, read_table("\n".join(["x,m,y,probability", *rows]), graph))
    found = bound(world, given="m = 0", do="x = 1", query="y = 1")
    assert found.exact
    assert [found.lower, found.upper] == pytest.approx(ends, abs=1e-7)


def valid_sets(names, arrows, links, hidden, changed, labelled):
    """Every set that meets the backdoor criterion for the picture, by d-separation."""
    full = nx.DiGraph(arrows)
    full.add_edges_from((name, "picture") for name in names if name not in hidden)
    full.add_edges_from((link, end) for link in links for end in link)
    follows = set().union(*(nx.descendants(full, name) for name in changed))
    full.remove_edges_from(list(full.out_edges(changed)))
    pool = sorted(labelled - changed - follows)
    subsets = chain.from_iterable(combinations(pool, size) for size in range(len(pool) + 1))
    return [set(s) for s in subsets if nx.is_d_separator(full, changed, {"picture"}, set(s))]


def test_backdoor_set_agrees_with_brute_force():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(600):
        names = list("abcdefg"[: rng.integers(3, 8)])
        arrows, links = (
            [p for p in combinations(names, 2) if rng.random() < d] for d in (0.3, 0.1)
        )
        changed = set(map(str, rng.permutation(names)[: rng.integers(1, 3)]))
        hidden = {name for name in names if rng.random() < 0.25} - changed
        labelled = {name for name in names if rng.random() < 0.8} - hidden
        if len(names) == len(changed | hidden):
            continue
        lines = [name + " (hidden)" * (name in hidden) for name in names]
        lines += [f"{a} -> {b}" for a, b in arrows] + [f"{a} <-> {b}" for a, b in links]
        found = find_backdoor(read_graph("\n".join(lines)), changed, labelled)
        valid = valid_sets(names, arrows, links, hidden, changed, labelled)
        assert found.valid == bool(valid), lines
        if valid:
            assert set(found.factors) == max(valid, key=len), lines
            assert set(found.reasons) == min(valid, key=len), lines
        outcomes.add(None if found.factors is None else bool(found.factors))
    assert outcomes == {None, False, True}
