"""A whole text-to-image model as the pipeline sees it, and the settings that suit it."""

from collections.abc import Callable
from dataclasses import dataclass

from .editing import BDCLS, SEARCH_EFFORTS, Backend, Prompt
from .editing.editor import Method
from .pictures import VAE
from .soundness.judge import Judge


@dataclass(frozen=True)
class Settings:
    steps: int
    cfg: float
    skip: float
    method: Method
    chained: bool = False
    negative: str = ""


SDXL_SETTINGS = Settings(steps=38, cfg=7.5, skip=0.2, method=BDCLS())
"""The authors' guidance, skip and first thetas, with fewer steps and the quick search."""

MINIATURE_SETTINGS = Settings(
    steps=12, cfg=1.5, skip=0.0, method=BDCLS(search=SEARCH_EFFORTS["off"], first_thetas="full")
)


@dataclass(frozen=True, eq=False)
class Model:
    backend: Backend
    vae: VAE
    encode_text: Callable[[str], Prompt]
    settings: Settings
    side: int
    """The side in pixels of the square pictures that it was trained on."""
    multiple: int
    """What a photograph's sides are fitted to a multiple of."""
    judge: Judge | None = None
