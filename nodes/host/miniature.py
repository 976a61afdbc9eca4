"""Our own networks under ComfyUI's memory management: judges, distances and miniatures."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import comfy.latent_formats
import comfy.model_base
import comfy.model_management
import comfy.model_patcher
import comfy.sd
import comfy.supported_models_base
import comfy.utils
import torch
from torch import Tensor, nn

from ...causal.models.miniature.files import UNET_SETTINGS, Miniature
from ...causal.models.miniature.networks import (
    BLOCK,
    BlockVAE,
    LatentSpace,
    TextEncoder,
    sdxl_vae_file,
)
from .conditioning import as_conditioning
from .files import model_folders

GIB = 2**30
LPIPS_BYTES_PER_PIXEL = 3000


def patcher(network: nn.Module) -> Any:
    """Wrap a network so that the host loads and offloads it."""
    manager = comfy.model_management
    return comfy.model_patcher.ModelPatcher(
        network, manager.get_torch_device(), manager.unet_offload_device()
    )


def judge_dtype() -> torch.dtype | None:
    """Return the judge's type on a GPU. None leaves the choice for a CPU to the judge."""
    device = comfy.model_management.get_torch_device()
    if device.type == "cpu":
        return None
    return torch.bfloat16 if comfy.model_management.should_use_bf16(device) else torch.float32


class _Managed:
    def __init__(self, network: nn.Module) -> None:
        self.patcher = patcher(network)

    def loaded(self, working_memory: float) -> Any:
        """Load the network whole, as plain torch layers cannot fetch offloaded weights."""
        comfy.model_management.throw_exception_if_processing_interrupted()
        comfy.model_management.load_models_gpu([self.patcher], working_memory, force_full_load=True)
        return self.patcher.model


class ManagedJudge(_Managed):
    """A `Judge` that is moved to the device only when it is asked something."""

    def weigh(self, pictures: Tensor, questions: Mapping[str, Any]) -> dict[str, Tensor]:
        """Answer for a few pictures at a time, so that Cancel takes effect."""
        found = [self.loaded(GIB).weigh(some, questions) for some in pictures.split(4)]
        return {name: torch.cat([each[name] for each in found]) for name in found[0]}

    def compare(self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]) -> Any:
        """Compare two pictures patch by patch."""
        return self.loaded(GIB).compare(before, after, old, new)

    def caption(self, picture: Tensor) -> str:
        """Say what a picture shows, if this judge can write."""
        return self.loaded(GIB).caption(picture) if hasattr(self.patcher.model, "caption") else ""

    def locate(self, picture: Tensor, words: str) -> Any:
        """Find a thing, if this judge can. The detector stays on the CPU."""
        judge = self.patcher.model
        return judge.locate(picture, words) if hasattr(judge, "locate") else ()


class ManagedDistance(_Managed):
    """A `Distance` that is moved to the device only when it is called."""

    def __call__(self, a: Tensor, b: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.loaded(LPIPS_BYTES_PER_PIXEL * a.shape[1] * a.shape[2])(a, b, mask)


UNET_CONFIG = {
    "image_size": 32,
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
    """The latent format of a miniature that has no VAE: blocks of pixels as channels."""

    latent_channels = LatentSpace().channels
    spacial_downscale_ratio = BLOCK
    latent_rgb_factors = (torch.eye(3).repeat_interleave(BLOCK**2, 0) / BLOCK**2).tolist()


class MiniConfig(comfy.supported_models_base.BASE):
    """The host's model configuration for a miniature."""

    unet_extra_config: ClassVar = {"num_heads": -1, "num_head_channels": 32}


class MiniClip:
    """The two methods that text nodes call on a CLIP."""

    def __init__(self, encoder: TextEncoder) -> None:
        self.encoder, self.knows = encoder, encoder.knows

    def tokenize(self, text: str, **_: Any) -> str:
        return text

    def encode_from_tokens_scheduled(self, tokens: str, **_: Any) -> list[Any]:
        return as_conditioning(self.encoder.encode(tokens))


def host_model(mini: Miniature, dtype: torch.dtype = torch.float32) -> Any:
    """Return a miniature's UNet as a MODEL."""
    channels = dict.fromkeys(("in_channels", "out_channels"), mini.space.channels)
    config = MiniConfig(UNET_CONFIG | channels | {"dtype": dtype})
    config.latent_format = comfy.latent_formats.SDXL() if mini.space.vae else MiniLatent()
    config.latent_format.miniature_space = mini.space
    model = comfy.model_base.SDXL(config, comfy.model_base.ModelType.V_PREDICTION)
    names = comfy.utils.unet_to_diffusers(config.unet_config)
    # With dynamic VRAM the host's layers adopt these tensors as they are, so cast them here.
    weights = {names[name]: weight.to(dtype) for name, weight in mini.unet_weights.items()}
    model.diffusion_model.load_state_dict(weights)
    return patcher(model.requires_grad_(False))


def host_vae(space: LatentSpace) -> Any:
    """Return SDXL's VAE, or the host's weightless one with our rearrangement of pixels."""
    if space.vae:
        return comfy.sd.VAE(sd=comfy.utils.load_torch_file(str(sdxl_vae_file(model_folders()))))
    vae = comfy.sd.VAE(sd={"pixel_space_vae": torch.tensor(1.0)}, dtype=torch.float32)
    vae.first_stage_model = BlockVAE()
    vae.downscale_ratio = vae.upscale_ratio = BLOCK
    vae.latent_channels = space.channels
    return vae
