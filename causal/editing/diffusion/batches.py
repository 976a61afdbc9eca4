"""Running a setup's rows through its model, in batches that fit."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from .conditioning import Conditioning
from .denoiser import BatchPrompts, Loaded, Meter
from .setup import Setup
from .state import SamplerState
from .steering import Steering

T = TypeVar("T")


def in_batches(
    setup: Setup, work: Callable[[range], T], batches: Sequence[range] | None = None
) -> Iterator[T]:
    """Call `work` on consecutive positions of the rows, within these batches if they are given.

    A batch that runs out of memory is halved, and so are the later ones.
    """
    size = len(batches[0]) if batches else setup.backend.rows_at_once(setup.latent)
    for waiting in batches or [range(len(setup.rows))]:
        while waiting:
            positions = waiting[:size]
            try:
                result = work(positions)
            except Exception as error:
                if len(positions) == 1 or not setup.backend.is_out_of_memory(error):
                    raise
                size = len(positions) // 2
                continue
            yield result
            waiting = waiting[size:]


def run_batch(
    setup: Setup,
    target: Conditioning,
    steering: Steering,
    work: Callable[[SamplerState], T],
    meter: Meter,
    *,
    partial_prompts: bool = False,
    blends: bool = False,
) -> T:
    """Load the model for all of this setup's rows, and hand `work` the sampler's state."""

    def with_model(loaded: Loaded) -> T:
        counted = meter.counting(loaded.denoise, setup.backend.passes_per_call)
        return work(
            SamplerState(counted, loaded.latent, setup, steering, loaded.joined, show=meter.show)
        )

    rows = setup.rows
    negative = target_negative = tuple(entry.pick(rows) for entry in setup.negative)
    others = [p for row in steering.rows for p in row.partial_prompts()] if partial_prompts else []
    if steering.has_absent_words:
        target_negative = tuple(map(steering.added_to, negative))
        others += [prompt for side in steering.absence_prompts() for prompt in side]
    ends, distinct = (setup.source.pick(rows), target.pick(rows)), tuple(dict.fromkeys(others))
    prompts = BatchPrompts(*ends, negative, target_negative, distinct, blends)
    return setup.backend.run(setup, prompts, with_model)
