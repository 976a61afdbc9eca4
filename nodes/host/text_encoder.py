"""A text encoder that can write, such as Qwen3-VL's or Flux.2 Klein's, as a planner."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from ...causal.models.planners import MAX_REPLY_TOKENS, BasePlanner, PlannerFailed
from ...causal.pictures.tensors import as_floats

_CANNOT_WRITE = (
    "is a text encoder that cannot write. Wire a Qwen3, Qwen3-VL or Gemma one, in ComfyUI 0.15 or "
    "later"
)
_BLIND = "You cannot see the photograph, so give null for every box. {}\n\n"


class TextEncoderPlanner(BasePlanner):
    """Writes as the host's Generate Text does. One with no eyes is told the judge's caption."""

    def __init__(self, clip: Any, caption: Callable[[], str] | None) -> None:
        super().__init__()
        self._clip, self._caption = clip, caption

    def write(self, request: str, picture: Image.Image) -> str:
        clip, image = self._clip, as_floats(np.array(picture)[None])
        try:
            tokens = clip.tokenize(request, image=image, min_length=1)
            rows = (row for each in tokens.values() for row in each)
            sees = any(isinstance(token[0], dict) for row in rows for token in row)
            if not sees:
                if self._caption is None:  # It is to compare pictures.
                    raise PlannerFailed("cannot see pictures")
                shown = f"It shows: {caption}" if (caption := self._caption()) else ""
                tokens = clip.tokenize(_BLIND.format(shown) + request, min_length=1)
            return clip.decode(clip.generate(tokens, do_sample=False, max_length=MAX_REPLY_TOKENS))
        except AttributeError:  # An older host has no `generate`, and nor has a CLIP or a T5.
            raise PlannerFailed(_CANNOT_WRITE) from None
