"""The offset edit against the paper's algorithm, and what must hold exactly."""

from dataclasses import replace
from functools import partial
from itertools import islice

import pytest
import torch

from causal.editing.diffusion import (
    BDCLS,
    DDS,
    DEPTHS,
    SEARCH_EFFORTS,
    LatentEditor,
    SDEdit,
)
from support.analytic import (
    AnalyticBackend,
    InFull,
    analytic_setup,
    guided,
    invert,
    plain_edit,
    posterior_mean,
    prompt,
    recorded,
    searching,
    source_path,
    state_for,
)

TARGET = prompt(0.8)
NO_SEARCH = SEARCH_EFFORTS["off"]
METHODS = [searching(), searching(hold=True), BDCLS.ddpm_inversion(), SDEdit(), DDS(rounds=8)]
METHODS += [BDCLS(), searching(depth=DEPTHS["beyond regions"])]


def only_in_a_corner(denoise):
    corner = torch.zeros(6, 8)
    corner[:2, :2] = 1

    def confined(x, sigma, theta, cfg, ends=None):
        return posterior_mean(x, 1, sigma, 0.0).lerp(denoise(x, sigma, theta, cfg, ends), corner)

    return confined


def with_an_empty_cache(editor):
    return editor.on(editor.setup.latent)


def edit(setup, method=None, target=TARGET, keep=None):
    return LatentEditor(setup, target, method or searching(), keep).run()


@pytest.mark.parametrize("steps", [4, 20, 50])
@pytest.mark.parametrize("method", [BDCLS.ddpm_inversion(), searching(strength=0.7)])
def test_equals_algorithm_2_followed_by_ddpm_sampling(steps, method):
    setup = analytic_setup(steps=steps)
    edited = edit(setup, method)

    # The paper's own variables: x_t = sqrt(alpha_bar) x + sqrt(1 - alpha_bar) e_t.
    alpha_bars = [1 / (1 + sigma**2) for sigma in setup.schedule.sigmas[:-1]]
    levels = [(alpha_bar**0.5, (1 - alpha_bar) ** 0.5) for alpha_bar in alpha_bars]
    noise = islice(setup.rows.noise(setup.seed, setup.latent), steps)
    noisy = [a * setup.latent + s * e for (a, s), e in zip(levels, noise, strict=True)]
    centres = -0.5 + edited.thetas.T[..., None, None, None] * (0.8 + 0.5)
    targets = [partial(guided, centre=centre, cfg=2.0) for centre in centres]
    expected = plain_edit(setup.latent, noisy, levels, partial(guided, centre=-0.5, cfg=2), targets)

    assert (expected - setup.latent).abs().mean() > 0.3
    torch.testing.assert_close(edited.latent, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("chained", [False, True])
@pytest.mark.parametrize("hold", [False, True])
def test_null_edit_and_zero_strength_are_exact_through_the_whole_loop(chained, hold):
    setup = analytic_setup(chained=chained)
    method = searching(hold=hold)
    real, in_full = edit(setup, method), InFull(**vars(method))
    null = edit(setup, in_full, target=prompt(-0.5))
    weightless = edit(setup, replace(in_full, strength=0))
    assert not torch.allclose(real.latent, setup.latent, atol=0.1)
    assert torch.equal(null.latent, setup.latent)
    assert torch.equal(weightless.latent, setup.latent)
    assert null.passes == weightless.passes == edit(setup, method).passes


def test_a_row_that_asks_for_nothing_costs_nothing():
    setup = analytic_setup()
    mixed, alone = edit(setup, target=prompt(-0.5, 0.8)), edit(analytic_setup(1))
    assert (mixed.latent == setup.latent).flatten(1).all(1).tolist() == [True, False]
    assert mixed.passes == alone.passes
    assert edit(analytic_setup(), searching(strength=0)).passes == 0


def test_strength_is_a_dial():
    setup = analytic_setup()
    moved = [(edit(setup, searching(s)).latent - setup.latent).mean() for s in (0.3, 0.6, 1.0, 1.4)]
    assert 0 < moved[0] < moved[1] < moved[2] < moved[3]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gentle start", [0.2] * 3 + [1] * 4), ("late start", [0] * 2 + [1] * 5), ("full", [1] * 7)],
)
def test_first_thetas(name, expected):
    thetas = edit(analytic_setup(steps=7), searching(search=NO_SEARCH, first_thetas=name)).thetas
    assert thetas[0].tolist() == pytest.approx(expected)


def test_quick_search_moves_only_the_noisiest_third_and_each_row_its_own_way():
    thetas = edit(analytic_setup(steps=12), searching(first_thetas="full"), prompt(-0.45)).thetas
    assert (thetas[:, :4] != 1).any(0).all()
    assert (thetas[:, 4:] == 1).all()
    assert not torch.equal(thetas[0], thetas[1])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("chained", [False, True])
def test_a_batch_equals_its_rows_alone_and_in_any_chunks(method, chained):
    target = prompt(0.1, 0.4, 0.8, 1.0, 1.2, 1.4)
    editor = LatentEditor(analytic_setup(2, 3, chained=chained), target, method)
    whole = editor.run().latent
    alone = torch.cat([with_an_empty_cache(editor).select([row]).run().latent for row in range(6)])
    chunked = analytic_setup(2, 3, chained=chained, backend=AnalyticBackend(limit=4))
    torch.testing.assert_close(alone, whole)
    torch.testing.assert_close(edit(chunked, method, target).latent, whole)
    assert chunked.backend.batches[-2:] == [4, 2]


def test_noise_depends_on_seed_picture_variation_and_attempt_alone():
    def noise(setup):
        return next(setup.rows.noise(setup.seed, setup.latent))

    few, many = noise(analytic_setup(2, 2)), noise(analytic_setup(3, 5))
    assert torch.equal(few, many[[0, 1, 5, 6]])
    assert len(many.flatten(1).unique(dim=0)) == 15
    retried = LatentEditor(analytic_setup(2, 2), TARGET, searching()).attempt(1).setup
    for other in (retried, analytic_setup(2, 2, seed=3 + 2**32), analytic_setup(2, 2, seed=4)):
        assert (noise(other) != few).all()


@pytest.mark.parametrize("method", [*METHODS, searching(search=SEARCH_EFFORTS["paper"])])
@pytest.mark.parametrize("chained", [False, True])
@pytest.mark.parametrize("target", [TARGET, prompt(0.8, tokens=3)])
@pytest.mark.parametrize("unguided", [0, 0.8])
def test_the_forecast_is_the_count(method, chained, target, unguided):
    backend = AnalyticBackend(spoil=only_in_a_corner)
    setup = analytic_setup(steps=17, backend=backend, chained=chained, unguided=unguided)
    editor = LatentEditor(setup, target, method)
    for each in (editor, editor, editor.attempt(1), with_an_empty_cache(editor)):
        forecast = each.passes()
        assert each.run().passes == forecast


def test_an_inversion_only_saves_work_and_is_never_changed():
    editor = LatentEditor(analytic_setup(), TARGET, searching(hold=True))
    inverting = invert(editor.setup)
    before = recorded(editor.setup), editor.setup.latent.clone()
    after, afresh = editor.run(), LatentEditor(analytic_setup(), TARGET, editor.method).run()
    assert torch.equal(after.latent, afresh.latent)
    assert after.passes + inverting == afresh.passes
    assert all(map(torch.equal, before, (recorded(editor.setup), editor.setup.latent)))


@pytest.mark.parametrize(
    "other",
    [
        {"seed": 4},
        {"cfg": 3.0},
        {"unguided": 0.7},
        {"chained": True},
        {"source": prompt(0.1)},
        {"negative": (prompt(0.3),)},
        {"latent": torch.ones(2, 4, 6, 8)},
        {"schedule": AnalyticBackend().schedule(10, 0.3)},
    ],
    ids=lambda other: next(iter(other)),
)
def test_what_is_cached_for_one_setup_never_serves_another(other):
    backend = AnalyticBackend(spoil=only_in_a_corner)
    used, new = analytic_setup(backend=backend), analytic_setup(backend=backend)
    edit(used, BDCLS())
    after, afresh = (edit(replace(setup, **other), BDCLS()).latent for setup in (used, new))
    assert torch.equal(after, afresh)


def test_chained_noise_is_one_forward_diffusion():
    setup = analytic_setup(pictures=200, steps=5, chained=True, backend=AnalyticBackend(limit=200))
    state = state_for(setup)
    noisy = source_path(setup).latents(state)
    added = torch.stack([(x - setup.latent).flatten() for x in noisy])
    sigmas = torch.tensor(setup.schedule.sigmas[:-1])
    correlation = torch.minimum(sigmas[:, None], sigmas) / torch.maximum(sigmas[:, None], sigmas)
    torch.testing.assert_close(added.std(1), sigmas, rtol=0.02, atol=0)
    torch.testing.assert_close(added.corrcoef(), correlation, rtol=0, atol=0.02)


def test_hold_damps_the_edit_only_where_the_prompts_nearly_agree():
    def weak_on_the_left(denoise):
        scale = torch.tensor([0.05] * 4 + [1.0] * 4)

        def weakened(x, sigma, theta, *more):
            source = denoise(x, sigma, 0.0, *more)
            return source + scale * (denoise(x, sigma, theta, *more) - source)

        return weakened

    setup = analytic_setup(backend=AnalyticBackend(spoil=weak_on_the_left))
    free, held = (
        (edit(setup, searching(search=NO_SEARCH, hold=hold)).latent - setup.latent).abs()
        for hold in (False, True)
    )
    assert held[..., :4].mean() < 0.7 * free[..., :4].mean()
    torch.testing.assert_close(held[..., 4:], free[..., 4:])


@pytest.mark.parametrize("method", METHODS)
def test_masks_keep_wins_and_grey_blends(method):
    keep, may_change = torch.zeros(1, 12, 16), torch.ones(1, 1, 6, 8)
    keep[:, :, :4], keep[:, :, 4:8], may_change[..., :2, :] = 1, 0.5, 0
    setup = analytic_setup(pictures=16, noise_mask=may_change)
    moved = (edit(setup, method, keep=keep).latent - setup.latent).abs()
    assert moved[..., :2].max() == moved[..., :2, :].max() == 0
    assert 0 < moved[..., 2:, 2:4].mean() < 0.8 * moved[..., 2:, 4:].mean()


def test_each_picture_has_its_own_mask():
    setup = analytic_setup(2, 2)
    keep = torch.stack([torch.ones(6, 8), torch.zeros(6, 8)])
    moved = (edit(setup, keep=keep).latent != setup.latent).flatten(1).any(1)
    assert moved.tolist() == [False, False, True, True]


def test_sdedit_from_the_top_samples_the_target():
    setup = analytic_setup(pictures=64, steps=200, cfg=1.0)
    sampled = LatentEditor(setup, TARGET, SDEdit()).run().latent
    assert sampled.mean().item() == pytest.approx(0.8, abs=0.05)
    assert sampled.var().item() == pytest.approx(1.3, abs=0.07)


def test_dds_is_the_published_update():
    setup = analytic_setup(steps=1)
    sigma, z = setup.schedule.sigmas[0], setup.latent

    def eps(x, centre):
        return (x - guided(x, 1, sigma, centre, 2)) / sigma

    for e in islice(setup.rows.noise(setup.seed, z), 5):
        z = z - 0.7 * (eps(z + sigma * e, 0.8) - eps(setup.latent + sigma * e, -0.5))
    torch.testing.assert_close(LatentEditor(setup, TARGET, DDS(5, 0.7)).run().latent, z)
