"""A diffusers UNet as a back end, for use outside ComfyUI.

Sharing a card outside ComfyUI. All is planned from its memory before anything runs, because
Windows' driver pages to system memory, many times slower, where others raise an error.
"""

import math
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..editing.diffusion import BatchPrompts, Conditioning, Schedule, Setup
from ..editing.diffusion.backend import Ends, Loaded, rows_that_fit, torch_ran_out_of_memory
from ..editing.diffusion.conditioning import (
    Theta,
    is_exactly,
    mix,
    mix_tokens,
    repeat_tokens,
    stack,
)
from ..judging.judge import Look, Question

ACTIVATIONS = 30
"""A pass's working memory, in copies of the first block's features. SDXL's tensors peak at 16."""
JUDGE_WORKSPACE, EDIT_WORKSPACE = 2**30, 8 * 2**30
"""In bytes. The second is for SDXL's largest batch, or for decoding a picture untiled."""

DENOISERS: weakref.WeakSet[nn.Module] = weakref.WeakSet()
"""The loaded UNets, which a judge may move off the card while it works."""


def weight_bytes(network: nn.Module) -> int:
    return sum(weight.nbytes for weight in network.parameters())


def pass_bytes(unet: Any, latent: Tensor) -> int:
    """The working memory of one row's pass."""
    features = latent[0, 0].numel() * unet.config.block_out_channels[0]
    return ACTIVATIONS * features * unet.dtype.itemsize


def unet_rows(unet: Any, latent: Tensor) -> int:
    on_card = unet.device.type == "cuda"
    total = torch.cuda.mem_get_info(unet.device)[1] if on_card else torch.inf
    return rows_that_fit(latent, total, weight_bytes(unet), 2 * pass_bytes(unet, latent))


@dataclass(frozen=True, eq=False)
class JudgeOnCard:
    """Runs a judge on the GPU, and leaves it there if that leaves room for an edit."""

    judge: Any
    device: torch.device

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        with self._on_the_card():
            return self.judge.weigh(pictures, questions)

    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> Look:
        with self._on_the_card():
            return self.judge.compare(before, after, old, new)

    def to(self, device: torch.device | str) -> Any:
        """The judge on another card, or on the CPU."""
        if (device := torch.device(device)).type != "cuda":
            return self.judge.to(device)
        return self if device.index is None else JudgeOnCard(self.judge, device)

    @contextmanager
    def _on_the_card(self) -> Iterator[None]:
        away = self._make_room()
        try:
            yield
        finally:
            if away or self._free() < EDIT_WORKSPACE:
                self.judge.cpu()
            for unet in away:
                unet.to(self.device)

    def _make_room(self) -> list[nn.Module]:
        """Bring the judge onto the card, if it can fit. Returns the UNets that gave way."""
        if next(self.judge.parameters()).device == self.device:
            return []
        lacking = weight_bytes(self.judge) + JUDGE_WORKSPACE - self._free()
        away = [unet for unet in DENOISERS if lacking > 0 and unet.device == self.device]
        if lacking > sum(map(weight_bytes, away)):
            return []
        for unet in away:
            unet.cpu()
        self.judge.to(self.device)
        return away

    def _free(self) -> int:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self.device)[0]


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
    probed = None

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
        return unet_rows(self.unet, latent)

    def is_out_of_memory(self, error: Exception) -> bool:
        return torch_ran_out_of_memory(error)

    def unscale(self, latent: Tensor) -> Tensor:
        return latent / self.scale

    def run(self, setup: Setup, batch: BatchPrompts, work: Callable[[Loaded], T]) -> T:
        device = self.unet.device
        height, width = (side * PIXELS_PER_LATENT for side in setup.latent.shape[-2:])
        size = torch.tensor([[height, width, 0, 0, height, width]]).float().to(device)
        given = batch.source, batch.target, *batch.negative, *batch.target_negative, *batch.others
        moved = {prompt: _on(device, prompt) for prompt in given}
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

    @cached_property
    def _log_sigmas(self) -> np.ndarray:
        return np.log(self.trained)

    def denoised(
        self, x: Tensor, sigma: float, prompts: Sequence[Conditioning], size: Tensor
    ) -> Tensor:
        dtype, tokens = self.unet.dtype, math.lcm(*(prompt.tokens for prompt in prompts))
        context = torch.cat([repeat_tokens(prompt.context, tokens) for prompt in prompts])
        pooled = torch.cat([prompt.pooled for prompt in prompts if prompt.pooled is not None])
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


def _on(device: torch.device, prompt: Conditioning) -> Conditioning:
    pooled = None if prompt.pooled is None else prompt.pooled.to(device)
    return Conditioning(prompt.context.to(device), pooled)


def _blend(old: Conditioning, new: Conditioning, theta: Theta) -> Conditioning:
    if old is new or is_exactly(theta, 0):
        return old
    if is_exactly(theta, 1):
        return new
    assert old.pooled is not None
    assert new.pooled is not None
    return Conditioning(
        mix_tokens(old.context, new.context, theta), mix(old.pooled, new.pooled, theta)
    )
