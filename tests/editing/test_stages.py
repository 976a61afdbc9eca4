"""Places, stages and escalation, on a denoiser whose factors each show in a known place."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from unittest import mock

import pytest
import torch

from causal import SCENES, World, make_editor, make_plan, read_graph
from causal.editing.diffusion import (
    BDCLS,
    DEPTHS,
    Conditioning,
    Depth,
    LatentEditor,
    Meter,
    Schedule,
    SDEdit,
    stages,
)
from causal.editing.diffusion.conditioning import (
    Change,
    Kind,
    RowSteering,
    Stage,
    Steering,
    mix,
    stack,
)
from causal.editing.diffusion.editor import at_strength_step
from causal.editing.diffusion.regions import OVERSAMPLING
from causal.editing.diffusion.stages import push_pull_fill
from causal.editing.planned_edit import DEEPEST, GENTLEST
from causal.models import garden
from causal.pictures.places import Place
from support.analytic import (
    SIGMAS,
    AnalyticBackend,
    analytic_setup,
    loaded,
    posterior_mean,
    searching,
)

SIDE = 32
SHOWN = torch.zeros(5, SIDE, SIDE)
SHOWN[0], SHOWN[1, 4:12, 4:12], SHOWN[2, 20:28, 18:30], SHOWN[3, 16:24, 2:8] = 1, 1, 1, 1
SHOWN[4, 12:24, 6:10] = 1
LIGHT, HAT, PIN, TAN, LADY = torch.eye(5) * torch.tensor([1, 2, 0.05, 1, 1])
"""A change of everything, a bold and a faint thing, a quality, and who wears the hat."""
KINDS = Kind.LIGHT, Kind.ADD, Kind.ADD, Kind.ALTER
HATS_BOX = Place.given("hat", (4, 4, 12, 12), (SIDE, SIDE))


@dataclass(frozen=True)
class Painter(AnalyticBackend):
    """A prompt's numbers say how much is added where each factor shows."""

    def run(self, setup, batch, work):
        def denoise(x, sigma, theta, cfg, ends=None):
            pair = map(stack, ends) if ends else (batch.source, batch.target)
            amounts = mix(*(each.context.sum(1) for each in pair), theta)
            self.batches.append((sigma, amounts))
            return posterior_mean(x, 1, sigma, torch.einsum("rp,phw->rhw", amounts, SHOWN)[:, None])

        return work(loaded(denoise, setup.latent))


def words(*things):
    return Conditioning(sum(things, torch.zeros(5)).view(1, 1, 5))


def row_of(things, places=None, **more):
    own_stages, done = [], []
    for kind in (Kind.LIGHT, Kind.ALTER, Kind.ADD):
        if own := {int(t.argmax()): t for t in things if KINDS[t.argmax()] is kind}:
            changes = (
                Change((f"factor {n}",), kind, (words(), words(t)), (places or {}).get(n))
                for n, t in own.items()
            )
            before, done = words(*done), [*done, *own.values()]
            own_stages.append(Stage(tuple(changes), before, words(*done), before))
    return RowSteering(words(), words(*things), tuple(own_stages), **more)


def editor(*rows, method=BDCLS(), **settings):  # noqa: B008
    """Variations of one picture."""
    rows = tuple(row if isinstance(row, RowSteering) else row_of(row) for row in rows)
    latent = torch.randn(1, 4, SIDE, SIDE, generator=torch.Generator().manual_seed(1))
    settings = {"source": words(), "negative": (words(),), "cfg": 1.0, "skip": 0.2} | settings
    setup = analytic_setup(1, len(rows), backend=Painter(), **settings)
    setup = replace(setup, latent=latent.expand(len(rows), -1, -1, -1))
    return LatentEditor(setup, stack([row.target for row in rows]), method, None, Steering(rows))


def moved(recipe):
    return (recipe.run().latent - recipe.setup.latent).abs().amax(1)


def test_the_model_places_each_change_on_its_own_scale_and_light_needs_no_place():
    regions = editor([LIGHT, HAT, PIN], [TAN], [LIGHT]).run().regions
    for region, shown in zip(regions, (SHOWN[1] + SHOWN[2], SHOWN[3]), strict=False):
        assert (region >= shown).all()
        assert region.sum() < 4 * shown.sum()
    assert not regions[2].any()


@pytest.mark.parametrize("things", [[HAT], [TAN], [HAT, TAN]])
def test_a_local_edit_changes_nothing_outside_its_places(things):
    recipe = editor(things)
    (change,), (region,) = moved(recipe), recipe.run().regions.bool()
    assert change[region].mean() > 0.3
    assert change[~region].max() == 0
    assert region.float().mean() < 0.4


def test_an_alteration_may_fill_most_of_the_picture(monkeypatch):
    portrait = SHOWN.clone()
    portrait[3] = 0
    portrait[3, :, :24], portrait[3, 10:16, 6:18] = 0.4, 1  # The whole face ages, the eyes most.
    monkeypatch.setitem(globals(), "SHOWN", portrait)
    (region,) = editor([TAN]).run().regions
    assert region[:, :24].all()
    assert not region[:, 28:].any()


def guided_over_plain(row):
    """How many times further an alteration moves with guidance than by the words alone."""
    guided = editor(row, cfg=7.5, unguided=0.35)
    with mock.patch.dict(stages._MAX_GAIN, {Kind.ALTER: 0}):
        plain = moved(guided.unshared())
    return (moved(guided) * SHOWN[3]).sum() / (plain * SHOWN[3]).sum()


def test_a_faint_alteration_is_pushed_and_one_that_the_words_settle_is_not_overshot():
    assert guided_over_plain([0.05 * TAN]) > 3
    assert guided_over_plain([12 * TAN]) < 1.05


def test_an_alteration_that_withholds_a_thing_keeps_its_whole_push():
    row = row_of([12 * TAN])
    row = replace(row, stages=(replace(row.stages[0], against=words(PIN)),))
    assert guided_over_plain(row) > 1.1


def test_an_alteration_is_guided_down_to_its_detail_but_not_at_deep_levels():
    recipe = editor(row_of([TAN], {3: HATS_BOX}), cfg=7.5, unguided=0.35, skip=0.5)
    recipe.run()
    levels, called = (
        recipe.setup.schedule.levels,
        Counter(s for s, _ in recipe.setup.backend.batches),
    )
    assert called[levels[0].sigma] == called[min(called)] == 3  # The source, and both prompts.
    assert {count for sigma, count in called.items() if sigma > levels[0].sigma} == {2}


def test_a_given_place_wins_over_the_map_and_costs_none():
    elsewhere = Place.given("hat", (20, 2, 30, 10), (SIDE, SIDE))
    given, found = editor(row_of([HAT], {1: elsewhere})).run(), editor([HAT]).run()
    assert given.regions[0, 2:10, 20:30].all()
    assert not (given.regions[0] * SHOWN[1]).any()
    assert found.passes - given.passes == 4


@pytest.mark.parametrize("is_removal", [False, True])
def test_a_place_is_drawn_from_nothing_of_what_was_in_it(is_removal):
    one = editor(row_of([HAT], {1: HATS_BOX}))
    one = one.reverse() if is_removal else one
    other = one.on(one.setup.latent + 5 * SHOWN[1])
    torch.testing.assert_close(one.run().latent, other.run().latent, atol=1e-4, rtol=0)


def test_the_fill_of_a_hole_continues_its_surroundings():
    ramp = torch.linspace(0, 1, 21).expand(1, 2, 13, 21)
    hole = torch.zeros(1, 1, 13, 21)
    hole[..., 4:9, 7:14] = 1
    filled = push_pull_fill(ramp + 9 * hole, hole)
    assert (filled - ramp).abs().max() < 0.12
    assert torch.equal(filled * (1 - hole), ramp * (1 - hole))


def test_what_stays_is_protected_unless_the_new_thing_lies_on_it():
    beside, under = (
        Place.given("lady", box, (SIDE, SIDE)) for box in ((9, 0, 20, 20), (0, 0, 20, 20))
    )
    (spared,), (covered,) = (
        moved(editor(row_of([HAT], {1: HATS_BOX}, protected=(place,)))) for place in (beside, under)
    )
    assert spared[4:12, 4:9].min() > 0
    assert spared[:, 9:].max() == 0
    assert covered[4:12, 4:12].min() > 0


def test_a_place_that_stays_empty_stops_the_models_guess_but_not_the_artists_box():
    empty = {"left_empty": (Place.given("brim", (0, 0, 14, 5), (SIDE, SIDE)),)}
    assert not editor(row_of([HAT], **empty)).run().regions[0, :5, :14].any()
    assert editor(row_of([HAT], {1: HATS_BOX}, **empty)).run().regions[0, 4, 4:12].all()


def test_a_thing_to_come_keeps_clear_of_the_subject_that_the_model_sees():
    alone, beside = (
        editor(row_of([HAT], subject=subject)).run().regions[0]
        for subject in (None, (words(LADY), words()))
    )
    assert (beside * SHOWN[4]).sum() == 0 < (alone * SHOWN[4]).sum()
    assert beside[4:11, 4:12].all()


@pytest.mark.parametrize(("side", "found"), [(0, 2), (1, 2), (-1, 1)])
def test_a_map_is_read_only_on_the_side_of_its_subject_where_the_thing_belongs(side, found):
    both = words(), words(0.4 * HAT, 20 * PIN)  # The patch above the lady is the fainter.
    stage = Stage((Change(("thing",), Kind.REMOVE, both, side=side),), *both, both[0])
    region = editor(RowSteering(*both, (stage,), subject=(words(LADY), words()))).run().regions[0]
    assert [n for n in (1, 2) if (region * SHOWN[n]).any()] == [found]


def test_each_stage_is_guided_against_the_prompt_that_lacks_only_its_own_changes():
    recipe = editor(row_of([LIGHT, HAT], {1: HATS_BOX}), cfg=7.5, unguided=0.35)
    recipe.run()
    asked = [(sigma, tuple(amounts[0].tolist())) for sigma, amounts in recipe.setup.backend.batches]
    plain, lit, whole = (tuple(each.tolist()) for each in (0 * HAT, LIGHT, LIGHT + HAT))
    pairs = {(a[1], b[1]) for a, b in pairwise(asked[3:]) if a[0] == b[0]}
    assert pairs == {(lit, plain), (whole, lit)}
    assert max(sigma for sigma, amounts in asked if amounts == whole) == SIGMAS[-1]


def test_a_negative_joins_what_a_thing_is_guided_against():
    usual, steered = (editor([HAT], cfg=4.0, negative=(words(n),)) for n in (0 * HAT, 2 * HAT))
    assert (usual.run().latent - steered.run().latent)[0, :, 4:12, 4:12].mean() > 0.3


def test_variations_share_their_light_and_each_is_the_same_alone():
    among, meter = editor([LIGHT], [LIGHT, HAT], [LIGHT, PIN]), Meter()
    forecast, together = among.passes(), among.run(meter)
    alone = [among.unshared().select([row]).run() for row in range(3)]
    torch.testing.assert_close(together.latent, torch.cat([each.latent for each in alone]))
    light = alone[0].passes
    assert forecast == together.passes == sum(each.passes for each in alone) - 2 * light - 2 + 3
    assert among.passes() == among.run().passes == 0


def test_strength_is_a_dial_for_light_and_for_things():
    for things, shown in (([LIGHT], SHOWN[0]), ([HAT], SHOWN[1])):
        recipes = [editor(things, method=BDCLS(strength)) for strength in (0, 0.3, 0.6, 1)]
        shifts = [((r.run().latent - r.setup.latent) * shown).mean().item() for r in recipes]
        assert shifts[0] == 0
        assert shifts == sorted(set(shifts))


def test_the_search_keeps_to_the_places_of_a_local_edit():
    recipe = editor(row_of([HAT], {1: HATS_BOX}), method=searching(depth=Depth()))
    edited = recipe.run()
    assert edited.thetas.std() > 0
    assert moved(recipe)[0, 14:].max() == 0 < moved(recipe)[0, 4:12, 4:12].min()
    assert edited.reach.shape == (1, OVERSAMPLING * SIDE, OVERSAMPLING * SIDE)


def test_a_level_above_the_top_has_its_ratio_and_the_variance_that_the_model_expects():
    schedule = Schedule.make(SIGMAS, 10, 0.2)
    within, above = schedule.noisier(2), schedule.noisier(10)
    assert within.sigma in SIGMAS
    assert within.ratio == pytest.approx(2 * schedule.sigmas[0], rel=0.01)
    assert (above.sigma, above.ratio) == pytest.approx((SIGMAS[-1], 10 * schedule.sigmas[0]))
    assert schedule.at_ratio(above.ratio) == above
    assert above.signal**2 + above.noise**2 == pytest.approx(1 + SIGMAS[-1] ** 2)


def test_a_flow_model_has_nothing_above_pure_noise():
    def flow(skip):
        trained = [n / 1000 for n in range(1, 1001)]
        return Schedule.make(trained, 10, skip, scaling=lambda sigma: (1 - sigma, sigma))

    assert Depth().deep_levels(flow(0)) == []
    sigmas = [level.sigma for level in Depth().deep_levels(flow(0.2))]
    assert 1 > sigmas[0] > sigmas[1] > sigmas[2] > 0.8


def test_each_strength_step_reaches_further_than_the_one_below():
    base = editor([HAT], cfg=4.0)
    areas = [
        at_strength_step(base, step).run().regions.sum().item() for step in range(GENTLEST, DEEPEST)
    ]
    assert areas == sorted(areas)
    assert len(set(areas)) >= len(areas) - 1


def test_with_no_places_each_gentler_step_moves_the_picture_less():
    base = editor(*[[0.3 * LIGHT, HAT]] * 4, method=BDCLS(depth=None))
    shifts = [moved(at_strength_step(base, step)).mean().item() for step in range(GENTLEST, 1)]
    assert shifts == sorted(set(shifts))


def test_escalation_keeps_cfg_1_and_leaves_a_baseline_as_it_is():
    deepest = editor([HAT], method=BDCLS(depth=DEPTHS["everywhere"]))
    assert {at_strength_step(deepest, step).setup.cfg for step in range(GENTLEST, DEEPEST + 1)} == {
        1
    }
    assert at_strength_step(deepest, 1).method.depth == DEPTHS["everywhere"]
    sdedit = editor([HAT], method=SDEdit())
    assert at_strength_step(sdedit, 2) is sdedit


def test_each_row_says_what_placed_its_changes():
    mute = Change(("mood",), Kind.ALTER, (words(), words()))
    first = row_of([LIGHT, HAT, PIN], {1: HATS_BOX})
    made = editor(replace(first, stages=(*first.stages, Stage((mute,), *[words()] * 3))), [PIN])
    assert list(made.run().regional) == [
        "Places: factor 0 all over the picture; factor 1 by you; factor 2 by the model; mood "
        "nowhere, as the model saw no difference.",
        "Places: factor 2 by the model.",
    ]
    assert replace(made, method=BDCLS(depth=None)).run().regional is None


def test_the_model_finds_a_thing_where_this_picture_has_it(garden_model):
    facts = {"weather": "rainy", "age": "old", "umbrella": "no"}
    scene, pictures = SCENES["garden"], garden.pictures(facts, 16, 7)
    plan = make_plan(World(read_graph(scene.graph)), [facts] * 16, "umbrella = yes")
    regions = make_editor(garden_model, plan, pictures).expected_regions(Meter()).sum(1)
    centres = (regions * torch.arange(16)).sum(1) / regions.sum(1)
    stands = garden.sample_unnamed(16, 7)[:, 0]
    assert torch.stack([centres, stands]).corrcoef()[0, 1] > 0.8


def test_removing_an_umbrella_leaves_the_coat_below_it_alone(garden_model):
    facts = {"weather": "rainy", "age": "old", "umbrella": "yes"}
    plan = make_plan(World(read_graph(SCENES["garden"].graph)), [facts] * 32, "umbrella = no")
    regions = make_editor(garden_model, plan, garden.pictures(facts, 32, 1)).run().regions
    assert regions[:, :6].flatten(1).any(1).all()
    assert not regions[:, 12:].any()
