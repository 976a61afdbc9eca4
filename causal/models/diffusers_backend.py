"""A diffusers UNet as the sampler's `Backend`, for use outside ComfyUI."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from ..editing.diffusion import Backend, BatchPrompts, Conditioning, Schedule, Setup
from ..editing.diffusion.backend import Ends, Loaded, rows_that_fit
from ..editing.diffusion.conditioning import Theta, is_exactly, mix, mix_tokens, stack
from .model import weight_bytes

_ACTIVATION_COPIES = 30  # a pass's memory, in copies of the first block's features; SDXL needs 16
_PIXELS_PER_CELL = 8  # ComfyUI's size conditioning assumes this of any model; miniatures learnt it

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class DiffusersBackend(Backend):
    """Runs a `UNet2DConditionModel` that has SDXL's pooled-text and size conditioning."""

    unet: Any
    trained: tuple[float, ...]  # the sigma of each training timestep
    predicts_v: bool = False
    scale: float = 1.0  # the VAE's scaling factor
    probed = None

    @property
    @override
    def native_area(self) -> int:
        return self.unet.config.sample_size**2

    @override
    def schedule(
        self, steps: int, skip: float = 0.0, sigmas: Sequence[float] | None = None
    ) -> Schedule:
        return Schedule.make(self.trained, steps, skip, sigmas)

    @override
    def rows_at_once(self, latent: Tensor) -> int:
        device = self.unet.device
        total = torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else torch.inf
        return rows_that_fit(latent, total, weight_bytes(self.unet), 2 * self.pass_bytes(latent))

    @override
    def unscale(self, latent: Tensor) -> Tensor:
        return latent / self.scale

    @override
    def run(self, setup: Setup, batch: BatchPrompts, work: Callable[[Loaded], T]) -> T:
        device = self.unet.device
        size = size_ids(setup.latent[:1]).to(device)
        given = batch.source, batch.target, *batch.negative, *batch.target_negative, *batch.others
        moved = {prompt: _to_device(prompt, device) for prompt in given}
        positives = moved[batch.source], moved[batch.target]
        (negative,), (target_negative,) = batch.negative, batch.target_negative

        def denoise(
            x: Tensor, sigma: float, theta: Theta, cfg: float, ends: Ends | None = None
        ) -> Tensor:
            old, new = (stack([moved[p] for p in end]) for end in ends) if ends else positives
            prompts = [_blend(old, new, theta)]
            if self.passes_per_call(cfg) == 1:
                return self.denoised(x, sigma, prompts, size)
            prompts.append(_blend(moved[negative], moved[target_negative], theta))
            wanted, unwanted = self.denoised(torch.cat([x, x]), sigma, prompts, size).chunk(2)
            return unwanted + cfg * (wanted - unwanted)

        def contrast(x: Tensor, sigma: float, _: float, ends: Ends) -> tuple[Tensor, Tensor]:
            prompts = [stack([moved[prompt] for prompt in end]) for end in ends]
            wanted, unwanted = self.denoised(torch.cat([x, x]), sigma, prompts, size).chunk(2)
            return wanted, wanted - unwanted

        with torch.no_grad():
            return work(Loaded(denoise, contrast, setup.latent.to(device) * self.scale))

    def denoised(
        self, x: Tensor, sigma: float, prompts: Sequence[Conditioning], size: Tensor
    ) -> Tensor:
        """Estimate the clean latents in one run of the UNet. The prompts' rows follow x's."""
        dtype, prompt = self.unet.dtype, stack(prompts)
        assert prompt.pooled is not None
        timestep = x.new_full((len(x),), int(np.abs(self._log_sigmas - math.log(sigma)).argmin()))
        added = {"text_embeds": prompt.pooled.to(dtype), "time_ids": size.expand(len(x), -1)}
        c_in = 1 / math.sqrt(1 + sigma**2)
        inputs = (x * c_in).to(dtype), timestep, prompt.context.to(dtype)
        output = self.unet(*inputs, added_cond_kwargs=added).sample.float()
        return c_in * (c_in * x - sigma * output) if self.predicts_v else x - sigma * output

    def pass_bytes(self, latent: Tensor) -> int:
        """An estimate of the working memory of one row's pass."""
        features = latent[0, 0].numel() * self.unet.config.block_out_channels[0]
        return _ACTIVATION_COPIES * features * self.unet.dtype.itemsize

    @cached_property
    def _log_sigmas(self) -> np.ndarray:
        return np.log(self.trained)


def size_ids(latent: Tensor) -> Tensor:
    """SDXL's size conditioning for each of these latents, as ComfyUI passes it."""
    height, width = (float(_PIXELS_PER_CELL * side) for side in latent.shape[-2:])
    return latent.new_tensor([height, width, 0, 0, height, width]).expand(len(latent), -1)


def _to_device(prompt: Conditioning, device: torch.device) -> Conditioning:
    pooled = None if prompt.pooled is None else prompt.pooled.to(device)
    return Conditioning(prompt.context.to(device), pooled)


def _blend(old: Conditioning, new: Conditioning, theta: Theta) -> Conditioning:
    if old is new or is_exactly(theta, 0):
        return old
    if is_exactly(theta, 1):
        return new
    assert old.pooled is not None
    assert new.pooled is not None
    pooled = mix(old.pooled, new.pooled, theta)
    return Conditioning(mix_tokens(old.context, new.context, theta), pooled)
