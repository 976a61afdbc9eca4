"""Encoded prompts, and the arithmetic that blends two of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from .rows import Rows


@dataclass(frozen=True, eq=False)
class Prompt:
    context: Tensor
    """Rows x tokens x width. One row serves every row of an edit."""
    pooled: Tensor | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else the back end attaches, such as a ControlNet."""
    repeated: bool = False
    """Whether tokens were repeated to match a longer prompt."""

    @property
    def tokens(self) -> int:
        return self.context.shape[1]

    def pick(self, rows: Rows) -> "Prompt":
        pooled = None if self.pooled is None else rows.pick(self.pooled, "conditioning")
        return replace(self, context=rows.pick(self.context, "conditioning"), pooled=pooled)

    def lengthened(self, tokens: int) -> "Prompt":
        if tokens == self.tokens:
            return self
        return replace(self, context=repeat_tokens(self.context, tokens), repeated=True)


def common_length(*prompts: Prompt) -> int:
    return math.lcm(*(prompt.tokens for prompt in prompts))


def repeat_tokens(context: Tensor, tokens: int) -> Tensor:
    """Cross-attention reads whole repeats as it reads the original; padding would change it."""
    return context.repeat(1, tokens // context.shape[1], 1)


def stack(prompts: Sequence[Prompt], tokens: int) -> Prompt:
    """One prompt with a row for each of these. They must share their extras."""
    prompts = [prompt.lengthened(tokens) for prompt in prompts]
    pooled = [prompt.pooled for prompt in prompts if prompt.pooled is not None]
    return Prompt(
        torch.cat([prompt.context for prompt in prompts]),
        torch.cat(pooled) if pooled else None,
        prompts[0].extras,
        any(prompt.repeated for prompt in prompts),
    )


def per_row(values: Tensor, like: Tensor) -> Tensor:
    """One number a row, shaped to multiply `like`."""
    return values.view(-1, *[1] * (like.ndim - 1))


def mix(source: Tensor, target: Tensor, theta: Tensor) -> Tensor:
    """c + theta (c' - c) in fp32: exactly c where theta is 0 or the two agree."""
    source = source.float()
    return source + per_row(theta, source) * (target.float() - source)
