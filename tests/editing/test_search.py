"""The theta search against equations 8 and 9, and against backpropagation."""

from dataclasses import replace
from itertools import islice, pairwise

import pytest
import torch

from causal.editing.diffusion import SEARCH_EFFORTS, ThetaSearch
from causal.editing.diffusion.bdcls import Step
from support.analytic import analytic_setup, guided, prompt, source_path, state_for


def denoise(x, sigma, theta):
    return guided(x, 1.0, sigma, 0.2 * theta, 2.0)


@pytest.mark.parametrize("nudged", [False, True])
@pytest.mark.parametrize(("backpropagates", "rtol"), [(True, 1e-3), (False, 0.02)])
def test_one_update_is_equations_8_and_9(nudged, backpropagates, rtol):
    setup = analytic_setup(source=prompt(0.0))
    state = state_for(setup, prompt(0.2))
    here, there = next(islice(pairwise(source_path(state.setup).points(state)), 3, None))
    step = Step(state, here, there, torch.full_like(setup.latent, 0.05))
    s, x = there.level.sigma, there.x
    v = (1 + s**2) ** -0.5

    def eps(x, theta):
        return (x - denoise(x, s, theta)) / s

    ref = x - 0.1 * s**2 * v * (eps(x, 1) - eps(x, 0)) if nudged else x
    pull = v * (eps(x + step(state.for_each_row(0.5)), 1) - eps(ref, 0)) / (6 * 8)
    slope = (step(state.for_each_row(0.55)) - step(state.for_each_row(0.45))) / 0.1
    expected = -200 / 200 * 999 / 100 * (pull * slope).sum((1, 2, 3))  # The stride is 100 of 999.

    update = ThetaSearch(1, 1, backpropagates).improve(step, state.for_each_row(0.5), nudged) - 0.5
    assert (expected.abs() > 0.02).all()
    torch.testing.assert_close(update, expected, rtol=rtol, atol=0)

    published = replace(SEARCH_EFFORTS["backprop"], iterations=1)
    update = published.improve(step, state.for_each_row(0.5), nudged) - 0.5
    summed = (6 * 8 * pull * slope).sum((1, 2, 3))
    torch.testing.assert_close(update, -0.01 * summed, rtol=2e-3, atol=0)


def test_a_fifth_of_the_searched_steps_are_nudged_and_the_last_is_never_searched():
    quick, paper = SEARCH_EFFORTS["quick"], SEARCH_EFFORTS["paper"]
    assert (quick.searched(30), paper.searched(30), paper.searched(1)) == (10, 29, 0)
    chosen = [quick.nudged(30, seed) for seed in range(40)]
    assert {len(steps) for steps in chosen} == {2}
    assert set().union(*chosen) == set(range(10))


def test_the_rate_is_the_authors_at_their_stride_and_smaller_at_a_longer_one():
    def first_rate(steps):
        state = state_for(analytic_setup(steps=steps))
        return Step(state, *islice(source_path(state.setup).points(state), 2), 0.0).rate

    assert [first_rate(n) for n in (1000, 200, 40)] == pytest.approx([200, 200, 40], rel=0.01)
