"""A diffusers UNet as a back end, for use outside ComfyUI."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..editing import Batch, Denoiser, Schedule
from ..editing.backend import batch_limit
from ..editing.prompt import common_length, mix

T = TypeVar("T")

PIXELS_PER_LATENT = 8
"""For SDXL's size conditioning. ComfyUI assumes 8 for any model, and the miniature learnt that."""


@dataclass(frozen=True, eq=False)
class DiffusersBackend:
    unet: Any
    """A `UNet2DConditionModel` with SDXL's pooled-text and size conditioning."""
    trained: tuple[float, ...]
    """The sigma of each training timestep."""
    predicts_v: bool = False
    scale: float = 1.0
    """The VAE's scaling factor."""

    @property
    def native_area(self) -> int:
        return self.unet.config.sample_size**2

    def schedule(
        self, steps: int, skip: float = 0.0, sigmas: Sequence[float] | None = None
    ) -> Schedule:
        return Schedule.make(self.trained, steps, skip, sigmas)

    def passes_per_call(self, cfg: float) -> int:
        return 1 if math.isclose(cfg, 1) else 2

    def rows_at_once(self, latent: Tensor) -> int:
        return batch_limit(latent)

    def unscale(self, latent: Tensor) -> Tensor:
        return latent / self.scale

    def run(self, batch: Batch, work: Callable[[Denoiser, Tensor], T]) -> T:
        device = self.unet.device
        guided = self.passes_per_call(batch.cfg) == 2
        prompts = [batch.source, batch.target, *(batch.negative if guided else ())]
        tokens = common_length(*prompts)
        picked = [prompt.pick(batch.rows).lengthened(tokens) for prompt in prompts]
        contexts = [prompt.context.to(device) for prompt in picked]
        pooled = [prompt.pooled.to(device) for prompt in picked if prompt.pooled is not None]
        height, width = (side * PIXELS_PER_LATENT for side in batch.latent.shape[-2:])
        size = torch.tensor([[height, width, 0, 0, height, width]], device=device).float()

        def with_negative(encoded: Sequence[Tensor], theta: Tensor) -> Tensor:
            source, target, *negative = encoded
            return torch.cat([mix(source, target, theta), *negative])

        def denoise(x: Tensor, sigma: float, theta: Tensor) -> Tensor:
            x = torch.cat([x, x]) if guided else x
            text = with_negative(contexts, theta), with_negative(pooled, theta)
            denoised = self._denoised(x, sigma, *text, size)
            if not guided:
                return denoised
            positive, negative = denoised.chunk(2)
            return negative + batch.cfg * (positive - negative)

        with torch.no_grad():
            return work(denoise, batch.latent.to(device) * self.scale)

    @cached_property
    def _log_sigmas(self) -> np.ndarray:
        return np.log(self.trained)

    def _denoised(
        self, x: Tensor, sigma: float, context: Tensor, pooled: Tensor, size: Tensor
    ) -> Tensor:
        dtype = self.unet.dtype
        timestep = int(np.abs(self._log_sigmas - math.log(sigma)).argmin())
        shrink = 1 / math.sqrt(1 + sigma**2)
        output = self.unet(
            (x * shrink).to(dtype),
            x.new_full((len(x),), timestep),
            context.to(dtype),
            added_cond_kwargs={
                "text_embeds": pooled.to(dtype),
                "time_ids": size.expand(len(x), -1),
            },
        ).sample.float()
        return shrink * (shrink * x - sigma * output) if self.predicts_v else x - sigma * output
