"""Each planted fault must fail its own score, and retry must mend one."""

import json
from dataclasses import dataclass, replace

import pytest
import torch

from benchmarks.tasks import DIAGRAM, TASKS
from causal.editing.diffusion import LatentEditor
from causal.editing.diffusion.editor import at_strength_step
from causal.errors import CausalError
from causal.figures.sheet import draw_scores
from causal.metrics.measuring import RoundTrips, l1
from causal.metrics.scores import scores_json, scores_report
from causal.pipeline.edit import edit
from causal.pipeline.recipes import make_editor
from causal.pipeline.report import result_report
from causal.pipeline.scoring import score
from causal.planning.roles import Role
from support.retries import check_and_retry

NO_TRIPS = RoundTrips(0, 0)


@dataclass(frozen=True, eq=False)
class Faulty(LatentEditor):
    """The real editor, with a fault applied to every result."""

    fault: object = None

    def run(self, meter=None):
        made = super().run(meter)
        return replace(made, latent=self.fault(self.setup, made.latent))


def green_bar(setup, latent):
    """Swaps red and green, four channels each, in the top rows."""
    latent = latent.clone()
    latent[:, :8, :3] = latent[:, :8, :3].roll(4, 1)
    return latent


def with_fault(editor, fault):
    return Faulty(editor.setup, editor.target, editor.method, editor.keep, editor.steering, fault)


def scored(model, edit, fault=None, **options):
    editor = with_fault(edit.editor, fault) if fault else edit.editor
    edited = model.vae.decode(editor.run().latent) if fault else edit.edited
    return score(editor, model.vae, edit.source, edited, edit.plan, model.judge, **options)


def effectiveness(scores):
    return {each.factor: each.editor for each in scores.effectiveness}


def trips(scores):
    return [each.editor for each in scores.distances[1:]]


def test_a_sound_editor_passes_and_doing_nothing_stands_beside_it(digits_model, sevens):
    scores = scored(digits_model, sevens, trips=RoundTrips(2, 2, rows=1))
    assert set(effectiveness(scores).values()) == {1}
    thin = sum(row.drawn["bar_width"] == "thin" for row in sevens.plan.rows) / 4
    assert [each.do_nothing for each in scores.effectiveness] == [0, 1, 1, thin]
    composition, reversibility = trips(scores)
    assert composition < 1e-3 < reversibility < 25
    first = sevens.editor.select([0]).unshared()
    assert first.null().passes() == 0
    there, back = first.passes(), first.reverse().passes()
    assert 2 * there < scores.passes <= 2 * back + there
    assert scores.paper_passes == 5 * back + 4 * there
    assert "4 of 4 pass all three rules" in str(scores_report(scores))
    assert json.loads(json.dumps(scores_json(scores)))["pictures"][3]["outcome"] == "pass"


def test_doing_nothing_wins_the_round_trips_and_fails_effectiveness(digits_model, sevens):
    scores = scored(digits_model, sevens, lambda setup, latent: setup.latent)
    assert max(trips(scores)) < 1e-3
    assert effectiveness(scores)["digit"] == 0
    assert {(v.outcome(Role.SET), v.outcome(Role.STAYS)) for v in scores.verdicts} == {
        ("fail", "pass")
    }


def test_drift_grows_with_each_round_of_composition(digits_model, sevens):
    def drift(setup, latent):
        return latent + 4 / 255  # Two grey levels: the latent spans 2.

    once, thrice = (scored(digits_model, sevens, drift, trips=RoundTrips(m, 0)) for m in (1, 3))
    assert trips(once)[0] == pytest.approx(2, abs=0.1)
    assert trips(thrice)[0] == pytest.approx(6, abs=0.3)
    assert thrice.distances[1].vae < 1e-3
    assert set(effectiveness(once).values()) == {1}


def test_recolouring_a_non_descendant_fails_only_its_own_score(digits_model, sevens):
    scores = scored(digits_model, sevens, green_bar, trips=NO_TRIPS)
    assert effectiveness(scores) == {"digit": 1, "ink": 1, "bar_color": 0, "bar_width": 1}
    assert [scores.verdicts[0].outcome(rule) for rule in Role] == ["pass", "fail", "pass"]
    assert "Bar_color is green, not red" in str(scores_report(scores))


def test_what_cannot_be_judged_is_named_and_left_out_of_the_verdict(digits_model, sevens):
    diagram = DIAGRAM + "pose\nmood: happy, sad"
    plan = TASKS[0].plan(2, 2, 0, named=("digit", "ink"), diagram=diagram)
    model = digits_model
    scores = score(
        sevens.editor, model.vae, sevens.source, sevens.edited, plan, model.judge, NO_TRIPS
    )
    unchecked = {name for name, share in effectiveness(scores).items() if share is None}
    assert unchecked == {"pose", "mood", "bar_width"}  # The bar's colour is held to the source's.
    outcomes = [scores.verdicts[-1].outcome(rule) for rule in (*Role, None)]
    assert outcomes == ["pass", "pass", "not checked", "pass"]
    headline = str(scores_report(scores)).splitlines()[0]
    assert "pass all that could be checked" in headline
    assert headline.endswith("; not checked: mood, pose and bar_width")
    without = score(sevens.editor, model.vae, sevens.source, sevens.edited, trips=NO_TRIPS)
    assert "were not checked" in str(scores_report(without))


def test_facts_about_another_picture_are_reported(digits_model, sevens):
    green = sevens.source[..., [1, 0, 2]]
    model = digits_model
    scores = score(
        sevens.editor, model.vae, green, sevens.edited, sevens.plan, model.judge, NO_TRIPS
    )
    assert "ink = red, but the judge sees green in 2 source pictures" in scores.warnings[0]


def test_a_cropped_source_with_alpha_is_aligned_and_masks_limit_distances(digits_model, sevens):
    padded = torch.rand(2, 33, 35, 4, generator=torch.Generator().manual_seed(0))
    padded[:, :32, 1:33, :3], padded[:, :32, 1:33, 3] = sevens.source, 1
    lower_half = torch.zeros(1, 33, 35)
    lower_half[:, 16:] = 1
    difference = 255 * (sevens.source.repeat_interleave(2, 0) - sevens.edited).abs()
    for mask, region in (
        (None, difference),
        (lower_half, difference[:, 16:]),
        (0 * lower_half, difference),
    ):
        scores = score(
            sevens.editor, digits_model.vae, padded, sevens.edited, trips=NO_TRIPS, mask=mask
        )
        assert scores.distances[0].editor == pytest.approx(region.mean().item(), rel=1e-4)
    assert "mask is empty" in scores.warnings[0]
    assert l1(torch.zeros(1, 2, 2, 3), torch.ones(1, 2, 2, 3)).item() == 255


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: {"edited": e.edited[:3]}, "3 pictures came in as edited"),
        (lambda e: {"source": e.source[:1]}, "1 came in as the source"),
        (lambda e: {"source": torch.zeros(2, 300, 400, 3)}, "are 400x300 but the edited"),
        (lambda e: {"plan": TASKS[0].plan(1, 4, 0)}, "plan has 1 picture x 4 variations"),
    ],
)
def test_counts_and_sizes_that_do_not_match_are_refused(digits_model, sevens, change, message):
    inputs = {"source": sevens.source, "edited": sevens.edited, "plan": sevens.plan}
    with pytest.raises(CausalError, match=message):
        score(sevens.editor, digits_model.vae, trips=NO_TRIPS, **inputs | change(sevens))


def test_retry_mends_only_the_failure_and_keeps_its_drawn_values(digits_model, sevens):
    spoiled, model = sevens.edited.clone(), digits_model
    spoiled[2] = sevens.source[1]
    inputs = model.vae, sevens.plan, model.judge, sevens.source, spoiled
    retry = at_strength_step(sevens.editor.select([2]).attempt(1), 1)
    forecast = sevens.editor.passes_to_look() + retry.passes()
    result = check_and_retry(sevens.editor, *inputs, retries=3)

    assert list(result.attempts) == [0, 0, 1, 0]
    assert result.passes == forecast
    assert [v.outcome() for v in result.verdicts] == ["pass"] * 4
    assert [v.row for v in result.verdicts] == list(sevens.plan.rows)
    assert torch.equal(result.pictures[[0, 1, 3]], sevens.edited[[0, 1, 3]])
    assert (result.pictures[2] - sevens.edited[2]).abs().max() > 0.2  # Fresh noise.
    assert torch.equal(spoiled[2], sevens.source[1])

    hopeless = with_fault(sevens.editor, lambda setup, latent: setup.latent)
    result = check_and_retry(hopeless, *inputs, retries=2)
    assert [len(each) for each in result.history] == [1, 1, 3, 1]
    assert torch.equal(result.pictures, spoiled)
    marked = str(result_report(result))
    assert "3 of 4 pass all three rules, 1 fail" in marked
    assert [line[0] for line in marked.splitlines() if line[1:2] == " "][1:4] == ["3"] * 3


def test_the_pipeline_edits_one_picture_as_it_would_among_others(digits_model, sevens):
    model, settings = digits_model, replace(digits_model.settings, steps=8)
    result = edit(model, sevens.plan, sevens.source, settings, judge=model.judge, retries=1)
    assert (result.pictures - sevens.edited).abs().max() <= 0.5 / 255  # The source's 8 bits.
    assert result.passes == make_editor(model, sevens.plan, sevens.source, settings).passes()
    alone = make_editor(model, sevens.plan, sevens.source[1:], settings, only=1).run()
    torch.testing.assert_close(model.vae.decode(alone.latent), sevens.edited[2:], atol=1e-3, rtol=0)
    with pytest.raises(CausalError, match="plan is for 2 pictures, but 1 came in"):
        make_editor(model, sevens.plan, sevens.source[1:])


def test_the_sheet_marks_failures_in_red(digits_model, sevens):
    def red_text(scores):
        return (abs(draw_scores(scores).astype(int) - (213, 94, 0)).max(-1) < 20).sum()

    assert red_text(scored(digits_model, sevens, trips=NO_TRIPS)) == 0
    assert red_text(scored(digits_model, sevens, green_bar, trips=NO_TRIPS)) > 100
