"""The editors that can be compared by name: ours, the paper's, and its baselines."""

from dataclasses import replace
from typing import Any, NamedTuple

from torch import Tensor

from ..editing.diffusion import BDCLS, DDS, SDEdit, Settings
from ..editing.interface import Editor
from ..errors import CausalError, chosen
from ..models.families import PAPER_SETTINGS
from ..models.model import Model
from .own_code import load_function, names_a_function

_PLAIN = BDCLS.ddpm_inversion()
MINIATURE_BASELINES = {
    "ddpm-inversion": Settings(16, cfg=2, skip=0, method=_PLAIN),
    "sdedit": Settings(16, cfg=3.5, skip=0, method=SDEdit()),
    "dds": Settings(50, cfg=3.5, skip=0.05, method=DDS(rounds=100, rate=1)),
}
"""The best that we found for each on the digits."""
_LARGE = {"ddpm-inversion": (_PLAIN, 0.2), "sdedit": (SDEdit(), 0.4), "dds": (DDS(), 0.05)}
LARGE_STEPS = 38
NAMES = ("ours", "paper", *MINIATURE_BASELINES, "identity")
USUAL_ENTRANTS = ("ours", *MINIATURE_BASELINES)


class Entrant(NamedTuple):
    editor: Model | Editor
    descendants: str = "drawn"


def entrant(given: Any, model: Model | None) -> Entrant:
    """From a name, FILE.py:FUNCTION, a function, a model, or settings for `model`.

    The paper's editor and its baselines are told no consequence, as they were published.
    """
    if isinstance(given, Model) or callable(given):
        return Entrant(given)
    if not isinstance(given, str | Settings):
        raise CausalError(f"An editor is a name, a function, a model or Settings, not {given!r}.")
    if isinstance(given, str) and names_a_function(given):
        return Entrant(load_function(given))
    if isinstance(given, str) and chosen("The editor", given, NAMES) == "identity":
        return Entrant(_identity)
    if model is None:
        raise CausalError(f"The editor {given} needs a model. Give one.")
    if given == "ours":
        return Entrant(model)
    if isinstance(given, Settings):
        return Entrant(replace(model, settings=given))
    return Entrant(replace(model, settings=_published(given, model)), "left to the model")


def _published(name: str, model: Model) -> Settings:
    if name == "paper":
        return PAPER_SETTINGS
    if model.knows:
        return MINIATURE_BASELINES[name]
    method, skip = _LARGE[name]
    return Settings(LARGE_STEPS, model.settings.cfg, skip, method)


def _identity(pictures: Tensor, *_: object) -> Tensor:
    return pictures
