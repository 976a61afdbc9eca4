"""The theta search against equations 8 and 9, and against backpropagation."""

from itertools import islice, pairwise

import pytest
import torch

from causal.editing import SEARCH_EFFORTS, Search
from causal.editing.backprop import backprop_gradient
from causal.editing.search import forward_gradient, rate
from causal.editing.step import Step
from support.analytic import analytic_setup, guided, job_for, prompt


def denoise(x, sigma, theta):
    return guided(x, 1.0, sigma, 0.2 * theta, 2.0)


@pytest.mark.parametrize("nudged", [False, True])
@pytest.mark.parametrize(
    ("gradient", "rtol"), [(backprop_gradient, 1e-3), (forward_gradient, 0.02)]
)
def test_one_update_is_equations_8_and_9(nudged, gradient, rtol):
    setup = analytic_setup(source=prompt(0.0))
    job = job_for(setup, prompt(0.2))
    here, there = next(islice(pairwise(job.source_path(None)), 3, None))
    step = Step(job, here, there, torch.full_like(setup.latent, 0.05))
    s, x = there.level.sigma, there.x
    v = (1 + s**2) ** -0.5

    def eps(x, theta):
        return (x - denoise(x, s, theta)) / s

    ref = x - 0.1 * s**2 * v * (eps(x, 1) - eps(x, 0)) if nudged else x
    pull = v * (eps(x + step(job.for_each_row(0.5)), 1) - eps(ref, 0)) / (6 * 8)
    slope = (step(job.for_each_row(0.55)) - step(job.for_each_row(0.45))) / 0.1
    expected = -200 / 200 * 999 / 100 * (pull * slope).sum((1, 2, 3))  # The stride is 100 of 999.

    update = Search(1, 1, gradient).improve(step, job.for_each_row(0.5), nudged) - 0.5
    assert (expected.abs() > 0.02).all()
    torch.testing.assert_close(update, expected, rtol=rtol, atol=0)


def test_a_fifth_of_the_searched_steps_are_nudged_and_the_last_is_never_searched():
    quick, paper = SEARCH_EFFORTS["quick"], SEARCH_EFFORTS["paper"]
    assert (quick.searched(30), paper.searched(30), paper.searched(1)) == (10, 29, 0)
    chosen = [quick.nudged(30, seed) for seed in range(40)]
    assert {len(steps) for steps in chosen} == {2}
    assert set().union(*chosen) == set(range(10))


def test_the_rate_is_the_authors_at_their_stride_and_smaller_at_a_longer_one():
    def first_rate(steps):
        job = job_for(analytic_setup(steps=steps))
        return rate(Step(job, *islice(job.source_path(None), 2), 0.0))

    assert [first_rate(n) for n in (1000, 200, 40)] == pytest.approx([200, 200, 40], rel=0.01)
