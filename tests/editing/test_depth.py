"""Regions, deep levels and escalation, on a denoiser whose factors each have a known place."""

from dataclasses import dataclass, replace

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
)
from causal.editing.diffusion.conditioning import mix, stack
from causal.editing.diffusion.denoiser import Loaded
from causal.editing.diffusion.escalation import at_rung
from causal.editing.diffusion.steering import RowSteering, Steering
from causal.editing.escalation import DEEPEST, GENTLEST
from causal.models import garden
from support.analytic import SIGMAS, AnalyticBackend, analytic_setup, posterior_mean

METHOD = BDCLS()
PLACES = torch.zeros(4, 6, 8)
PLACES[0], PLACES[1, :2, :2], PLACES[2, 4:, 5:], PLACES[3, :1, :2] = 1, 1, 1, 1
LIGHT, HAT, PIN, BRIM = torch.eye(4) * torch.tensor([1, 2, 0.05, 1])
"""A change of everything, a bold and a faint local one, and a part of the hat's place."""


@dataclass(frozen=True)
class Painter(AnalyticBackend):
    """A prompt's four numbers say how much is added in each of the places."""

    def run(self, setup, batch, work):
        def denoise(x, sigma, theta, cfg, ends=None):
            pair = map(stack, ends) if ends else (batch.source, batch.target)
            amounts = mix(*(each.context[:, 0] for each in pair), theta)
            self.batches.append((sigma, amounts))
            return posterior_mean(
                x, 1, sigma, torch.einsum("rp,phw->rhw", amounts, PLACES)[:, None]
            )

        return work(Loaded(denoise, setup.latent))


def words(*things):
    return Conditioning(sum(things, torch.zeros(4)).view(1, 1, 4))


def editor(*rows, withheld=None, method=METHOD):
    def steering(things):
        only = tuple(words(thing) for thing in things)
        all_but = tuple(words(*things, -thing) for thing in things)
        return RowSteering(words(), words(*things), only, all_but, with_withheld=withheld)

    steered = tuple(map(steering, rows))
    setup = analytic_setup(len(rows), skip=0.4, backend=Painter(), source=words(), cfg=1.0)
    return LatentEditor(
        setup, stack([row.target for row in steered]), method, None, Steering(steered)
    )


def test_each_factor_has_a_region_on_its_own_scale_and_a_wide_one_has_none():
    regions = editor([LIGHT, HAT, PIN], [LIGHT, PIN], [LIGHT]).run().regions
    assert torch.equal(regions, torch.stack([PLACES[1] + PLACES[2], PLACES[2], 0 * PLACES[0]]))


def test_a_withheld_things_place_is_left_out_of_the_regions():
    (region,) = editor([HAT], withheld=words(BRIM)).run().regions
    assert torch.equal(region, PLACES[1] - PLACES[3])


def test_deep_levels_make_only_the_local_changes_and_only_in_their_regions():
    deep = editor([LIGHT, HAT, PIN], method=replace(METHOD, depth=Depth(elsewhere=1)))
    shallow = replace(deep, method=replace(METHOD, depth=Depth(threshold=1, elsewhere=1)))
    moved = deep.run().latent - shallow.run().latent
    inside = (PLACES[1] + PLACES[2]).bool()
    assert moved[..., ~inside].abs().max() == 0
    assert moved[..., PLACES[1].bool()].mean() > 0.05
    top = METHOD.depth.deep_levels(deep.setup.schedule)[0].sigma
    asked = [amounts[0] for sigma, amounts in deep.setup.backend.batches if sigma == top]
    assert torch.equal(asked[1], HAT + PIN)


def test_rows_with_no_region_skip_the_deep_levels_even_among_others():
    alone, among = editor([LIGHT]), editor([LIGHT], [LIGHT, HAT])
    forecast, meter = alone.passes(), Meter()
    made = alone.run()
    assert made.passes == forecast - 2 * METHOD.depth.levels
    torch.testing.assert_close(among.run(meter).latent[:1], made.latent)
    assert meter.by_picture[0] == made.passes


def test_where_no_factor_matters_the_noisy_levels_change_less():
    faint = torch.tensor([0.1, 0, 0, 0])
    outside = ~PLACES[1].bool()

    def moved(elsewhere):
        made = editor([HAT + faint], method=replace(METHOD, depth=Depth(elsewhere=elsewhere)))
        return (made.run().latent - made.setup.latent)[..., outside].abs().mean()

    assert moved(0) < 0.5 * moved(1)


def test_a_level_above_the_top_has_its_ratio_and_the_variance_that_the_model_expects():
    schedule = Schedule.make(SIGMAS, 10, 0.2)
    within, above = schedule.noisier(2), schedule.noisier(10)
    assert within.sigma in SIGMAS
    assert within.ratio == pytest.approx(2 * schedule.sigmas[0], rel=0.01)
    assert (above.sigma, above.ratio) == pytest.approx((SIGMAS[-1], 10 * schedule.sigmas[0]))
    assert above.signal**2 + above.noise**2 == pytest.approx(1 + SIGMAS[-1] ** 2)


def test_a_flow_model_has_nothing_above_pure_noise():
    def flow(skip):
        trained = [n / 1000 for n in range(1, 1001)]
        return Schedule.make(trained, 10, skip, scaling=lambda sigma: (1 - sigma, sigma))

    assert Depth().deep_levels(flow(0)) == []
    sigmas = [level.sigma for level in Depth().deep_levels(flow(0.2))]
    assert 1 > sigmas[0] > sigmas[1] > sigmas[2] > 0.8


@pytest.mark.parametrize("method", [METHOD, replace(METHOD, depth=None)])
def test_each_rung_moves_the_picture_further_than_the_one_below(method):
    base = editor(*[[0.3 * LIGHT, HAT]] * 32, method=method)
    moved = [
        (at_rung(base, rung).run().latent - base.setup.latent).mean().item()
        for rung in range(GENTLEST, DEEPEST)
    ]
    assert moved == sorted(set(moved))


def test_escalation_keeps_cfg_1_and_leaves_a_baseline_as_it_is():
    deepest = editor([HAT], method=replace(METHOD, depth=DEPTHS["everywhere"]))
    assert {at_rung(deepest, rung).setup.cfg for rung in range(GENTLEST, DEEPEST + 1)} == {1}
    assert at_rung(deepest, 1).method.depth == DEPTHS["everywhere"]
    sdedit = editor([HAT], method=SDEdit())
    assert at_rung(sdedit, 2) is sdedit


def test_each_row_says_which_factors_got_a_region():
    made = editor([LIGHT, HAT, 0 * PIN], [PIN])
    names = [(("light",), ("hat", "scarf"), ("mood",)), (("pin",),)]
    rows = (replace(row, names=own) for row, own in zip(made.steering.rows, names, strict=True))
    made = replace(made, steering=Steering(tuple(rows)))
    assert list(map(str, made.run().regional)) == [
        "A region was found for hat and scarf; no region was needed for light, whose effects are "
        "all over the picture; the model saw no difference in mood.",
        "A region was found for pin.",
    ]
    assert replace(made, method=BDCLS(depth=None)).run().regional is None


def test_a_focused_look_finds_a_thing_where_this_picture_has_it(garden_model):
    """Under heavy noise alone, every picture's map would be over the middle."""
    facts = {"weather": "rainy", "age": "old", "umbrella": "no"}
    scene, pictures = SCENES["garden"], garden.pictures(facts, 16, 7)
    plan = make_plan(World(read_graph(scene.graph)), [facts] * 16, "umbrella = yes")
    regions = make_editor(garden_model, plan, pictures).expected_regions(Meter()).sum(1)
    centres = (regions * torch.arange(16)).sum(1) / regions.sum(1)
    stands = garden.sample_unnamed(16, 7)[:, 0]
    assert torch.stack([centres, stands]).corrcoef()[0, 1] > 0.8
