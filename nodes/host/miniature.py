"""A miniature model as ComfyUI's own MODEL, CLIP and VAE."""

from typing import Any, ClassVar

import comfy.latent_formats
import comfy.model_base
import comfy.sd
import comfy.supported_models_base
import comfy.utils
import torch

from ...causal.models.miniature.files import UNET_SETTINGS, Miniature
from ...causal.models.miniature.networks import BLOCK, BlockVAE, TextEncoder
from .conditioning import as_conditioning
from .memory import patcher

CHANNELS = UNET_SETTINGS["in_channels"]
UNET_CONFIG = {
    "image_size": 32,
    "in_channels": CHANNELS,
    "out_channels": CHANNELS,
    "model_channels": 64,
    "channel_mult": [1, 1, 1],
    "num_res_blocks": [1, 1, 1],
    "transformer_depth": [0, 1, 1],
    "transformer_depth_output": [0, 0, 1, 1, 1, 1],
    "transformer_depth_middle": 1,
    "context_dim": UNET_SETTINGS["cross_attention_dim"],
    "adm_in_channels": UNET_SETTINGS["projection_class_embeddings_input_dim"],
    "num_classes": "sequential",
    "use_spatial_transformer": True,
    "use_linear_in_transformer": True,
    "legacy": False,
}
"""`UNET_SETTINGS` in the host's terms."""


class MiniLatent(comfy.latent_formats.LatentFormat):
    latent_channels = CHANNELS
    native_side = UNET_SETTINGS["sample_size"] * BLOCK
    spacial_downscale_ratio = BLOCK
    latent_rgb_factors = (torch.eye(3).repeat_interleave(BLOCK**2, 0) / BLOCK**2).tolist()


class MiniConfig(comfy.supported_models_base.BASE):
    unet_extra_config: ClassVar = {"num_heads": -1, "num_head_channels": 32}
    latent_format = MiniLatent


class MiniClip:
    """The two methods that text nodes call on a CLIP."""

    def __init__(self, encoder: TextEncoder) -> None:
        self.encoder, self.knows = encoder, encoder.knows

    def tokenize(self, text: str, **_: Any) -> str:
        return text

    def encode_from_tokens_scheduled(self, tokens: str, **_: Any) -> list[Any]:
        return as_conditioning(self.encoder.encode(tokens))


def host_model(mini: Miniature, dtype: torch.dtype = torch.float32) -> Any:
    config = MiniConfig(UNET_CONFIG | {"dtype": dtype})
    model = comfy.model_base.SDXL(config, comfy.model_base.ModelType.V_PREDICTION)
    names = comfy.utils.unet_to_diffusers(config.unet_config)
    # With dynamic VRAM the host's layers adopt these tensors as they are, so cast them here.
    weights = {names[name]: weight.to(dtype) for name, weight in mini.unet_weights.items()}
    model.diffusion_model.load_state_dict(weights)
    return patcher(model.requires_grad_(False))


def host_vae() -> Any:
    """The host's weightless pixel-space VAE, given our rearrangement in place of its identity."""
    vae = comfy.sd.VAE(sd={"pixel_space_vae": torch.tensor(1.0)}, dtype=torch.float32)
    vae.first_stage_model = BlockVAE()
    vae.downscale_ratio = vae.upscale_ratio = BLOCK
    vae.latent_channels = CHANNELS
    return vae
