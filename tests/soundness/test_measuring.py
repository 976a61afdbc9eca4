"""Judges that measure a number, and the absolute errors that score it."""

import pytest
import torch

import causal
from causal.datasets.card import summary

WORLD = causal.World(
    causal.read_graph("""
light -> lamp
light: 0..100 "{}% bright"
lamp: off, on
lamp = on: 80% if light < 30
lamp = on: 10% if light >= 30
""")
)


class Meter:
    """The light is the top row's level, and the lamp is never read."""

    def weigh(self, pictures, questions):
        return {}

    def measure(self, pictures, questions):
        assert questions == {"light": causal.NumberQuestion(0, 100, "{}% bright")}
        return {"light": 100 * pictures[:, 0].mean((1, 2))}


def lit(*levels):
    pictures = torch.zeros(len(levels), 8, 8, 3)
    pictures[:, 0] = torch.tensor(levels).view(-1, 1, 1) / 100
    return pictures


def missing_by(error):
    return lambda pictures, edits, attempt: lit(
        *(float(e.expected["light"]) + error for e in edits)
    )


def scores(editor, change="light = 20", judge=None):
    plan = causal.make_plan(WORLD, "light = 70, lamp = off", change, variations=2)
    return causal.score_editor(editor, plan, lit(70.0), judge=judge or Meter())


@pytest.mark.parametrize(("error", "share"), [(0, 1), (-9, 1), (11, 0)])
def test_a_number_passes_within_a_tenth_of_its_range(error, share):
    found = scores(missing_by(error))
    (light,) = found.errors
    assert (light.editor, light.do_nothing) == pytest.approx((abs(error), 50), abs=1e-3)
    assert found.effectiveness[0].editor == share
    assert causal.scores_json(found)["errors"][0]["count"] == 2
    assert "Absolute error" in str(causal.scores_report(found))


def test_errors_of_shards_add():
    (light,) = (scores(missing_by(2)) + scores(missing_by(6))).errors
    assert (light.editor, light.count) == (pytest.approx(4), 4)


def test_a_small_step_that_was_never_taken_is_no_pass():
    found = scores(lambda pictures, edits, attempt: pictures, "light = +5")
    assert [verdict.checks[0].passed for verdict in found.verdicts] == [None, None]


def test_a_blank_picture_fails_and_is_not_measured():
    found = scores(lambda pictures, edits, attempt: 0 * pictures, "light = 0")
    assert (found.effectiveness[0].editor, found.errors) == (0, [])


@pytest.mark.parametrize("answer", [torch.tensor([1.0, 2, 3]), torch.tensor([torch.nan])])
def test_a_bad_measurement_is_refused(answer):
    judge = Meter()
    judge.measure = lambda pictures, questions: {"light": answer}
    with pytest.raises(causal.CausalError, match="one for each picture"):
        scores(missing_by(0), judge=judge)


def test_a_runs_summary_pools_by_interval_and_gives_the_errors():
    def entry(old, new, seen, lamp):
        facts, change = {"light": old, "lamp": "off"}, {"light": new}
        made = {"judge": "own", "verdict": "pass", "seen": {"light": seen, "lamp": lamp}}
        return made | {"facts": facts, "change": change, "expected": change}

    entries = [entry("70", "20", "22", "on"), entry("50", "10", "14", "on")]
    entries.append(entry("90", "60", "60", "off"))
    text = " ".join(str(summary(WORLD, entries)).split())
    assert f"lamp = on {2 / 3 * 7 / 9:.1%} to {2 / 3 * 8 / 9:.1%} 66.7%" in text
    assert "light 2 40 3" in text
    assert "under 30; from 30" in text


def test_a_runs_summary_counts_a_number_that_follows_by_its_interval():
    rules = "heat > 25: 20% if sky = dull\nheat > 25: 80% if sky = clear"
    world = causal.World(causal.read_graph(f"sky -> heat\nheat: 0..40\n{rules}"))
    asked = {"facts": {"sky": "dull", "heat": "18"}, "change": {"sky": "clear"}, "judge": "own"}
    entries = [asked | {"verdict": "pass", "seen": {"heat": n}} for n in ("18", "26", "31", "40")]
    assert "over 25 75.0% to 100.0% 75.0%" in " ".join(str(summary(world, entries)).split())
