"""A miniature as a model outside ComfyUI."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from ...errors import CausalError
from ...pictures.tensors import VAE, from_pixels, to_pixels
from ..diffusers_backend import DiffusersBackend
from ..diffusers_library import SD_SCHEDULE, device_name, diffusers, trained_sigmas
from ..model import Model, miniature_settings, weights_digest
from ..pretrained import MODELS
from ..sdxl import SdxlVAE
from .files import load_miniature, unet_settings
from .networks import BlockVAE, LatentSpace, sdxl_vae_file

VAE_SETTINGS = {
    "block_out_channels": (128, 256, 512, 512),
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "layers_per_block": 2,
}
"""SDXL's, for diffusers."""


def miniature_unet(space: LatentSpace) -> Any:
    """With fresh random weights."""
    return diffusers.UNet2DConditionModel(**unet_settings(space))


def miniature_vae(space: LatentSpace, device: torch.device) -> VAE:
    if not space.vae:
        return _MiniVAE()
    network = diffusers.AutoencoderKL.from_config(VAE_SETTINGS)
    network.load_state_dict(load_file(sdxl_vae_file([MODELS])))
    return SdxlVAE(
        network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)
    )


class _MiniVAE:
    def encode(self, pictures: Tensor) -> Tensor:
        return BlockVAE().encode(to_pixels(pictures))

    def decode(self, latent: Tensor) -> Tensor:
        return from_pixels(BlockVAE().decode(latent))


def miniature_model(path: Path, device: torch.device, dtype: torch.dtype) -> Model:
    mini = load_miniature(path)
    space, unet = mini.space, miniature_unet(mini.space)
    try:
        unet.load_state_dict(mini.unet_weights)
    except RuntimeError as error:
        raise CausalError(f"{path} lacks some of its UNet's weights. Copy it again.") from error
    unet = torch.nn.Module.to(unet, device, dtype).eval().requires_grad_(False)
    return Model(
        DiffusersBackend(unet, trained_sigmas(SD_SCHEDULE), predicts_v=True, scale=space.scale),
        miniature_vae(space, device),
        mini.text.encode,
        miniature_settings(has_vae=bool(space.vae)),
        space.side,
        space.multiple,
        judge=mini.judge,
        device=device_name(device),
        knows=mini.text.knows,
        weights=cache(lambda: weights_digest(path)),
    )
