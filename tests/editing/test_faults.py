"""Bad settings and failing models."""

import math
from dataclasses import replace

import pytest
import torch

from causal.editing import BDCLS, Editor, Schedule, invert
from causal.editing.masks import mask_warnings
from causal.errors import CausalError
from support.analytic import SIGMAS, AnalyticBackend, analytic_setup, prompt

TARGET = prompt(0.8)


def test_levels_are_the_evenly_spaced_timesteps_less_the_skipped():
    assert Schedule.make(SIGMAS, 4).sigmas == [*(SIGMAS[t] for t in (999, 749, 500, 250)), 0]
    assert Schedule.make(SIGMAS, 38, 0.2).sigmas == Schedule.make(SIGMAS, 38).sigmas[8:]
    assert len(Schedule.make(SIGMAS, 4, 0.95)) == 1


def test_given_sigmas_lose_repeats_and_always_end_clean():
    assert Schedule.make(SIGMAS, 20, sigmas=[5, 2, 2, 1]).sigmas == [5, 2, 1, 0]


@pytest.mark.parametrize("sigmas", [[], [0.0], [0, 1, 5], [5, math.nan, 0], [math.inf, 1], [1, -1]])
def test_bad_sigmas(sigmas):
    with pytest.raises(CausalError, match="sigmas must be finite and fall"):
        Schedule.make(SIGMAS, 20, sigmas=sigmas)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: analytic_setup(steps=0), "steps is 0"),
        (lambda: analytic_setup(skip=1), "skip is 1"),
        (lambda: analytic_setup(cfg=math.nan), "cfg is nan"),
        (lambda: analytic_setup(seed=-1), "seed is -1"),
        (lambda: BDCLS(strength=-1), "strength is -1"),
        (lambda: BDCLS(first_thetas="ful"), "Use one of: gentle start"),
        (lambda: replace(analytic_setup(), latent=torch.tensor([math.inf])), "--fp32-vae"),
        (lambda: replace(analytic_setup(), latent=torch.ones(1, 4, 16, 16)).check_size(), "4.0 ti"),
        (lambda: invert(analytic_setup(source=prompt(1.0, 2.0, 3.0))), "batch of 3, but the edit"),
    ],
)
def test_bad_settings_name_themselves(make, message):
    with pytest.raises(CausalError, match=message):
        make()


def test_a_non_finite_step_is_named():
    def overflowing(denoise):
        return lambda x, sigma, theta: denoise(x, sigma, theta) / float(sigma > SIGMAS[650])

    setup = analytic_setup(backend=AnalyticBackend(spoil=overflowing))
    for run in (lambda: invert(setup), Editor(setup, TARGET, BDCLS.ddpm_inversion()).run):
        with pytest.raises(CausalError, match=r"at step 5 of 10\. Lower cfg"):
            run()


def test_a_batch_that_runs_out_of_memory_is_halved():
    room = 8

    def cramped(denoise):
        def limited(x, sigma, theta):
            if len(x) > room:
                raise torch.cuda.OutOfMemoryError
            return denoise(x, sigma, theta)

        return limited

    editor = Editor(analytic_setup(7, backend=AnalyticBackend(spoil=cramped)), TARGET, BDCLS())
    inversion = invert(editor.setup)
    expected = editor.run(inversion).latent
    room = 2
    torch.testing.assert_close(editor.run(inversion).latent, expected)
    torch.testing.assert_close(editor.run(invert(editor.setup)).latent, expected)
    room = 0
    with pytest.raises(torch.cuda.OutOfMemoryError):
        editor.run(inversion)


def test_masks_that_do_nothing_or_stop_everything_get_a_warning():
    black, white, half = torch.zeros(1, 4, 4), torch.ones(1, 4, 4), torch.eye(4)[None]
    assert mask_warnings(half, half) == mask_warnings(white, None) == []
    assert "keeps nothing" in mask_warnings(None, black)[0]
    assert "nothing can change" in mask_warnings(None, white)[0]
    assert "noise mask is empty" in mask_warnings(black, None)[0]
