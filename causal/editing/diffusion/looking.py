"""Looking at a picture under heavy noise, to see where each prompt would change it.

Only under heavy noise does a model heed the words rather than the picture. But there it cannot see
where anything stands, so it puts a hat where hats are on average. The look is therefore *focused*
first: whatever the model's estimate misses of the picture is added to its input, several times
over. A model that sees the picture already misses little, and gets little added.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from .conditioning import Conditioning
from .denoiser import Meter
from .job import Job
from .schedule import Level
from .setup import Setup
from .state import SamplerState
from .steering import RowSteering, Steering

LOOK_AT = 4.0
"""Times the noise of the first ordinary level."""
GAIN = 5.0
"""How many times over what the estimate misses is added."""
SIGNS = (1, -1)
"""Each estimate is the mean for a noise and its negative, whose false hints cancel."""
LOOK_NOISE, FEWEST_MAPS = 1, 8


class Glance(NamedTuple):
    gaps: Tensor
    """How far each of a row's mapped prompts moves the focused estimate from the source's."""
    missed: Tensor
    """The picture less the unfocused estimate: what is its own, and does not follow from words."""


def look(job: Job, meter: Meter) -> None:
    """Shelve whatever is lacking: a focused view of each picture, and its gap under each prompt."""
    unfocused, unmapped = _lacking(job)
    unfocused.run(_focus, meter, lambda row: [row.source])
    at_once = max(len(job), FEWEST_MAPS)  # More would take more memory than the edits do.
    unmapped.run(_map, meter, lambda row: [row.source, row.target], most_rows=at_once)


def look_passes(job: Job) -> int:
    unfocused, unmapped = _lacking(job)
    estimates = 2 * len(unfocused) + len(unmapped)
    return len(SIGNS) * estimates * job.setup.backend.passes_per_call(1)


def looks(setup: Setup, steering: Steering) -> Iterator[Glance]:
    """For each row, once `look` has run."""
    for view, row in zip(_views(setup, steering), steering.rows, strict=True):
        gaps = setup.shelf.get([(view, prompt.digest) for prompt in row.mapped])
        yield Glance(gaps, setup.shelf.get([(view, "missed")]))


def _lacking(job: Job) -> tuple[Job, Job]:
    """A row for each view to focus, and one for each gap to find, with its prompt as the target."""
    job, shelf = job.of_source(), job.setup.shelf
    views, rows = _views(job.setup, job.steering), job.steering.rows
    wanted = [(at, prompt) for at, row in enumerate(rows) for prompt in row.mapped]
    new = [wanted[at] for at in shelf.lacking([(views[at], p.digest) for at, p in wanted])]
    ends = tuple(RowSteering(rows[at].source, prompt, (), ()) for at, prompt in new)
    unmapped = replace(job.select([at for at, _ in new]), steering=Steering(ends))
    return unmapped.select(shelf.lacking([(views[at], "seen") for at, _ in new])), unmapped


def _focus(state: SamplerState) -> None:
    sources, views = state.steering.sources, _views(state.setup, state.steering)
    missed = state.latent - _estimate(state, state.latent, sources)
    seen = _estimate(state, state.latent + GAIN * missed, sources)
    for part, rows in {"missed": missed, "seen": seen}.items():
        state.setup.shelf.put([(view, part) for view in views], rows)


def _map(state: SamplerState) -> None:
    shelf, views = state.setup.shelf, _views(state.setup, state.steering)
    missed, seen = (
        shelf.get([(view, part) for view in views], state.latent.device)
        for part in ("missed", "seen")
    )
    prompts = [row.target for row in state.steering.rows]
    keys = [(view, prompt.digest) for view, prompt in zip(views, prompts, strict=True)]
    shelf.put(keys, _estimate(state, state.latent + GAIN * missed, prompts) - seen)


def _estimate(state: SamplerState, shown: Tensor, prompts: Sequence[Conditioning]) -> Tensor:
    level, noise = _level(state.setup), next(state.common_noise(LOOK_NOISE))
    noisy = (level.signal * shown + sign * level.noise * noise for sign in SIGNS)
    each = [state.model(x, level.sigma, 1.0, 1.0, (prompts, prompts)) for x in noisy]
    estimate = torch.stack(each).mean(0)
    state.check(estimate, "its first look at the picture")
    return estimate


def _views(setup: Setup, steering: Steering) -> list[Hashable]:
    """A key for each row. All the edits of a picture have the same."""
    level, each = _level(setup), zip(setup.marks, steering.sources, strict=True)
    return [(mark, source.digest, level) for mark, source in each]


def _level(setup: Setup) -> Level:
    return setup.schedule.noisier(LOOK_AT)
