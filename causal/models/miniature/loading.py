"""A miniature as a model outside ComfyUI."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...errors import CausalError
from ...pictures.tensors import from_pixels, to_pixels
from ..diffusers_backend import DiffusersBackend
from ..diffusers_library import SD_SCHEDULE, device_name, diffusers, trained_sigmas
from ..digest import weights_digest
from ..families import MINIATURE_SETTINGS
from ..model import Model
from .files import UNET_SETTINGS, load_miniature
from .networks import BLOCK, BlockVAE


def miniature_unet() -> Any:
    """With fresh random weights."""
    return diffusers.UNet2DConditionModel(**UNET_SETTINGS)


class _MiniVAE:
    def encode(self, pictures: Tensor) -> Tensor:
        return BlockVAE().encode(to_pixels(pictures))

    def decode(self, latent: Tensor) -> Tensor:
        return from_pixels(BlockVAE().decode(latent))


def miniature_model(path: Path, device: torch.device, dtype: torch.dtype) -> Model:
    mini, unet = load_miniature(path), miniature_unet()
    try:
        unet.load_state_dict(mini.unet_weights)
    except RuntimeError as error:
        raise CausalError(f"{path} lacks some of its UNet's weights. Copy it again.") from error
    unet = torch.nn.Module.to(unet, device, dtype).eval().requires_grad_(False)
    backend = DiffusersBackend(unet, trained_sigmas(SD_SCHEDULE), predicts_v=True)
    side = UNET_SETTINGS["sample_size"] * BLOCK
    return Model(
        backend,
        _MiniVAE(),
        mini.text.encode,
        MINIATURE_SETTINGS,
        side,
        multiple=8,
        judge=mini.judge,
        device=device_name(device),
        knows=mini.text.knows,
        weights=cache(lambda: weights_digest(path)),
    )
