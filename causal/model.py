"""A whole text-to-image model as the pipeline sees it, and the settings that suit it."""

from collections.abc import Callable
from dataclasses import dataclass

from .editing import BDCLS, SEARCH_EFFORTS, Backend, Depth, Prompt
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
    unguided: float = 0.0
    """The cleanest share of the model's timesteps, where guidance is dropped to save passes."""
    allow_oversize: bool = False


_BY_REGION = BDCLS(search=SEARCH_EFFORTS["off"], first_thetas="full", depth=Depth())

SDXL_SETTINGS = Settings(steps=19, cfg=7.5, skip=0.2, method=_BY_REGION, unguided=0.33)
"""Depth by region: 15 levels from about timestep 800, as LEDITS++ edits SDXL, after 4 deep ones."""

MINIATURE_SETTINGS = Settings(steps=13, cfg=4, skip=0.4, method=_BY_REGION, unguided=0.33)

SDXL_UNIFORM_SETTINGS = Settings(steps=38, cfg=7.5, skip=0.2, method=BDCLS())
"""One depth for the whole picture: the authors' guidance, skip and first thetas, with fewer steps
and the quick search. The nodes' widgets default to these, and saved work depends on them."""

MINIATURE_UNIFORM_SETTINGS = Settings(steps=12, cfg=1.5, skip=0.0, method=BDCLS.ddpm_inversion())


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
    uniform_settings: Settings = SDXL_UNIFORM_SETTINGS
    device: str = "CPU"
    """The name of what it runs on."""
    knows: Callable[[str], bool] | None = None
    """Whether it can read a word. None for a model that reads any text."""
