"""Running a setup's rows through its model, in batches that fit."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from .backend import Batch, Denoiser, Meter
from .job import Job
from .prompt import Prompt
from .setup import Setup

T = TypeVar("T")


def in_batches(
    setup: Setup,
    target: Prompt,
    work: Callable[[Job], T],
    meter: Meter,
    recorded: Sequence[Tensor] | None = None,
) -> Iterator[T]:
    """Run the rows in order, in the inversion's batches if there is one.

    A batch that runs out of memory is halved, and so are the later ones.
    """
    count = len(setup.rows)
    size = recorded[0].shape[1] if recorded else setup.backend.rows_at_once(setup.latent)
    start = 0
    pieces: Sequence[Tensor | None] = recorded or ()
    for known in pieces or [None]:
        first, end = start, count if known is None else start + known.shape[1]
        while start < end:
            stop = min(start + size, end)
            part = None if known is None else known[:, start - first : stop - first]
            try:
                result = _run_batch(setup.select(range(start, stop)), target, work, meter, part)
            except torch.cuda.OutOfMemoryError:
                if stop - start == 1:
                    raise
                size = (stop - start) // 2
                continue
            yield result
            start = stop


def _run_batch(
    setup: Setup, target: Prompt, work: Callable[[Job], T], meter: Meter, recorded: Tensor | None
) -> T:
    rows, schedule, seed = setup.rows, setup.schedule, setup.seed

    def with_model(denoise: Denoiser, latent: Tensor) -> T:
        counted = meter.counting(denoise, setup.passes(1))
        known = None if recorded is None else recorded.to(latent.device)
        job = Job(counted, latent, schedule, rows, seed, setup.chained, 1.0, known, meter.show)
        return work(job)

    batch = Batch(
        setup.latent, rows, setup.source, target, setup.negative, setup.cfg, schedule, seed
    )
    return setup.backend.run(batch, with_model)
