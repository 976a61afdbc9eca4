"""A MODEL, CLIP and VAE as one model, with the settings that suit it."""

from dataclasses import replace
from typing import Any

import comfy.model_base
import comfy.model_sampling

from ...causal.editing.diffusion import Settings
from ...causal.editing.diffusion.settings import MINIATURE_SETTINGS, SDXL_SETTINGS
from ...causal.models.model import Model
from .conditioning import TextEncoder
from .sampling import HostBackend
from .vae import StillVAE

FLOW_CFG = 4.5
MINIATURE_SIDE = 64


def whole_model(model: Any, clip: Any, vae: Any, **method: Any) -> Model:
    """`method` has the fields of BDCLS that differ from the model's own."""
    backend = HostBackend(model)
    is_miniature = backend.native_side <= MINIATURE_SIDE
    settings = MINIATURE_SETTINGS if is_miniature else _settings_for(model)
    return Model(
        backend,
        StillVAE(vae),
        TextEncoder(clip),
        replace(settings, method=replace(settings.method, **method)),  # type: ignore[type-var]
        side=backend.native_side,
        multiple=8 if is_miniature else 64,
        knows=getattr(clip, "knows", None),
    )


def _settings_for(model: Any) -> Settings:
    """Guidance as each family is usually sampled. A Turbo or Lightning model cannot be told."""
    sampling = model.get_model_object("model_sampling")
    is_lcm = any(kind.__name__ == "LCM" for kind in type(sampling).__mro__)
    if is_lcm or isinstance(model.model, comfy.model_base.Flux):
        return replace(SDXL_SETTINGS, cfg=1)
    is_flow = isinstance(sampling, comfy.model_sampling.CONST)
    return replace(SDXL_SETTINGS, cfg=FLOW_CFG) if is_flow else SDXL_SETTINGS
