"""A picture's plan depends on its facts and its key: not on other pictures, nor on the clock."""

import time
from itertools import product

import numpy as np
import pytest

from causal import SCENES, World, bound, make_plan, read_graph
from causal.inference import budget
from causal.planning.planner import plan_pictures

FACTORS = [f"f{number}" for number in range(30)]


def tangled_world():
    """All descend from f0, through up to two causes each."""
    rng, lines = np.random.default_rng(0), [f'{name}: no "", yes "{name}"' for name in FACTORS]
    for at, name in enumerate(FACTORS):
        causes = list(map(str, rng.choice(FACTORS[:at], min(at, 2), replace=False)))
        lines += [f"{cause} -> {name}" for cause in causes]
        for values in product(["no", "yes"], repeat=len(causes)):
            conditions = ", ".join(map("{} = {}".format, causes, values))
            lines += [f"{name} = yes: {rng.integers(5, 96)}% {'if' * bool(causes)} {conditions}"]
    return World(read_graph("\n".join(lines)))


def random_facts(count):
    rows = np.random.default_rng(1).choice(["no", "yes"], (count, len(FACTORS)))
    return [dict(zip(FACTORS, map(str, row), strict=True)) | {"f0": "no"} for row in rows]


def slowed(clock):
    return lambda: 100 * clock()


def test_different_pictures_of_30_factors_do_not_share_one_budget(monkeypatch):
    """A sixteenth of the most pictures, with a sixteenth of the budget."""
    monkeypatch.setattr(budget, "MAX_WORK", budget.MAX_WORK // 16)
    plan = make_plan(tangled_world(), random_facts(256), "f0 = yes")
    assert [len(row.drawn) for row in plan.rows] == [29] * 256
    assert plan.warnings == ()


@pytest.mark.parametrize("work", [budget.MAX_WORK, 2_000], ids=["in budget", "over budget"])
def test_the_answers_are_the_same_on_a_machine_a_hundred_times_slower(monkeypatch, work):
    def answers():
        world = tangled_world()
        plan = make_plan(world, "f0 = no, f20 = yes", "f0 = yes", variations=4, pictures=8)
        found = bound(world, given="f0 = no", do="f0 = yes", query="f6 = yes")
        return plan.rows, plan.warnings, found.lower, found.upper

    monkeypatch.setattr(budget, "MAX_WORK", work)
    expected = answers()
    assert any("too much work" in warning for warning in expected[1]) == (work == 2_000)
    for name in ("time", "monotonic", "perf_counter", "process_time"):
        monkeypatch.setattr(time, name, slowed(getattr(time, name)))
    assert answers() == expected


def test_a_picture_planned_alone_gets_the_edits_that_it_gets_among_others():
    scene = SCENES["sunny to rainy"]
    seen = [{"weather": "sunny", "age": age} for age in ("old", "young", "old", "young")]
    plan = make_plan(World(read_graph(scene.graph)), seen, scene.change, variations=5)
    for key in (3, 0, 2):
        assert (
            plan_pictures(plan.request, {key: seen[key]}).rows == plan.rows[5 * key : 5 * key + 5]
        )
