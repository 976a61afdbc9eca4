"""Measured rates against bounds, and facts read from pictures."""

from dataclasses import replace

import pytest
import torch

from benchmarks.tasks import DIAGRAM, TASKS
from causal.errors import CausalError
from causal.figures.plots import draw_bounds
from causal.graph import read_graph
from causal.inference import World
from causal.judging.questions import read_picture_facts
from causal.metrics.rates import PlanBounds, Rate, measure_rates
from causal.models import digits
from causal.planning.catalogue import SCENES
from causal.planning.planner import make_plan

SEVEN = {"digit": "7", "ink": "red", "bar_color": "red"}


def compare(plan, query=""):
    return PlanBounds(plan, query).compare(plan.rows, ())


def sevens_with(widths):
    return torch.cat([digits.pictures(SEVEN | {"bar_width": width}, 1) for width in widths])


def test_the_papers_bounds():
    rain = SCENES["sunny to rainy"]
    plan = make_plan(World(read_graph(rain.graph)), rain.facts, rain.change)
    found = [
        *compare(plan, "umbrella = yes"),
        *(c for t in TASKS for c in compare(t.plan(1, 1, 0))),
    ]
    assert [each.label for each in found[1:]] == [
        "bar_width = thick",
        "bar_color = red",
        "bar_width = thin",
    ]
    ends = [end for each in found for end in (each.lower, each.upper)]
    assert ends == pytest.approx([16 / 23, 18 / 23, 13 / 18, 5 / 6, 1 / 3, 1, 8 / 9, 1])


@pytest.mark.parametrize(
    ("rate", "verdict"),
    [
        (Rate(24, 32), "consistent"),
        (Rate(21, 32), "consistent"),
        (Rate(6, 8), "too few"),
        (Rate(0, 8), "outside"),
        (Rate(32, 32), "outside"),
        (Rate(14, 32), "outside"),
        (Rate(14, 32, unsure=10), "too few"),
        (None, "not checked"),
    ],
)
def test_verdicts_on_a_rate(rate, verdict):
    (comparison,) = compare(TASKS[0].plan(1, 1, 0))
    assert replace(comparison, measured=rate).verdict == verdict


def test_the_interval_is_wilsons():
    assert Rate(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe 1998


def test_a_steered_batch_is_headed_by_how_many_obeyed(digits_model):
    plan = TASKS[0].plan(1, 8, 0)
    widths = [row.drawn["bar_width"] for row in plan.rows]
    widths[widths.index("thin")] = "thick"
    (comparison,), report = measure_rates(plan, "", digits_model.judge, sevens_with(widths))
    assert report.blocks[0].text == "7 of 8 show what was drawn"
    assert comparison.measured == Rate(widths.count("thick"), 8)
    assert "Too few" in str(report)
    assert (draw_bounds([comparison]) != draw_bounds([replace(comparison, measured=None)])).any()
    doubtful = replace(
        comparison, bounds=tuple(replace(b, is_doubtful=True) for b in comparison.bounds)
    )
    assert (draw_bounds([comparison]) != draw_bounds([doubtful])).any()
    with pytest.raises(CausalError, match="plan has 8 rows"):
        measure_rates(plan, "", digits_model.judge, sevens_with(widths[:7]))
    assert "takes both" in str(measure_rates(plan, judge=digits_model.judge)[1])


def test_impossible_facts_give_a_warning_and_no_bound():
    graph = read_graph("a -> b\nb = yes if a = yes\nb = no if a = no")
    comparisons, report = measure_rates(make_plan(World(graph), "a = yes, b = no", "a = no"))
    assert comparisons == []
    assert "never happens" in report.warnings[0].text


def test_facts_are_read_for_each_picture_and_typed_ones_win(digits_model):
    graph, pictures = read_graph(DIAGRAM + "pose"), sevens_with(["thin", "thick"])
    read = read_picture_facts(graph, digits_model.judge, pictures)
    assert read.facts == [SEVEN | {"bar_width": width} for width in ("thin", "thick")]
    assert "pose: not checked" in str(read.report())
    assert read.report().warnings == []

    # Thin has chance 25% under a 7 and 90% under a 1: at least 15/25, and 65/75 from thick.
    plan = make_plan(World(graph), read.facts, "digit = 1")
    (mean,) = compare(plan, "bar_width = thin")
    assert (mean.lower, mean.upper) == pytest.approx(((0.6 + 13 / 15) / 2, 1))

    typed = read_picture_facts(graph, digits_model.judge, pictures, "bar_width = thin")
    assert [facts["bar_width"] for facts in typed.facts] == ["thin", "thin"]
    (objection,) = typed.report().warnings
    assert "sees thick in 1 source picture (number 2)" in objection.text
