"""Refusing a model that keeps state between calls. An edit is the difference of two answers."""

from collections.abc import Hashable

from torch import Tensor

from ...errors import CausalError
from .denoiser import Meter
from .job import Job
from .schedule import Level
from .setup import Setup
from .state import SamplerState

CALLS = 3
TOLERANCE = 1e-3
STATEFUL_MODEL = (
    "The model gives different answers to the same question, so a patch on it keeps state "
    "between calls. Caches (EasyCache, LazyCache, TeaCache) and APG with momentum do that, and "
    "an edit through them would be wrong. Take that patch off the model."
)


def probe(job: Job, meter: Meter, blends: bool = False) -> None:
    """On one row, and only if the model has not passed before."""
    if probe_passes(job) and (passed := job.setup.backend.probed) is not None:
        job.select([0]).run(_there_and_back, meter, blends=blends)
        passed.add(_kind(job.setup))


def probe_passes(job: Job) -> int:
    setup, passed = job.setup, job.setup.backend.probed
    is_due = len(job) and passed is not None and _kind(setup) not in passed
    return CALLS * setup.passes_at(_level(setup)) if is_due else 0


def _there_and_back(state: SamplerState) -> None:
    """A model's very first answer may differ with no such fault, as when a LoRA is rounded into
    fp8 weights, so a failed probe is repeated."""
    level = _level(state.setup)
    x = level.signal * state.latent + level.noise * next(state.noise())
    cfg = state.setup.cfg_at(level)

    def answers() -> list[Tensor]:
        return [state.model(x, level.sigma, theta, cfg) for theta in (0.0, 1.0, 0.0)][::2]

    first, settled = answers()
    if _differ(first, settled) and any(_differ(settled, each) for each in answers()):
        raise CausalError(STATEFUL_MODEL)


def _kind(setup: Setup) -> Hashable:
    """A patch may act only under guidance, or only at some levels."""
    level = _level(setup)
    return level, setup.cfg_at(level) == 1


def _level(setup: Setup) -> Level:
    """The middle one, when caches are awake, unless guidance and its patches have ended by then."""
    levels = setup.schedule.levels
    guided = sum(setup.cfg_at(level) == setup.cfg for level in levels)
    return levels[min(len(levels) // 2, max(guided - 1, 0))]


def _differ(a: Tensor, b: Tensor) -> bool:
    return bool((a - b).abs().mean() > TOLERANCE * a.abs().mean())
