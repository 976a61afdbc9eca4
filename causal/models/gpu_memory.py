"""Sharing a card outside ComfyUI. All is planned from its memory before anything runs, because
Windows' driver pages to system memory, many times slower, where others raise an error."""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..editing.diffusion.memory import rows_that_fit
from ..soundness.judging.judge import Look, Question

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
