"""Loading SDXL or a miniature by name, for use outside ComfyUI."""

import logging
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from ..errors import CausalError
from ..pictures.tensors import VAE, from_vae_output, to_vae_input
from .diffusers_backend import DiffusersBackend
from .diffusers_library import SD_SCHEDULE, device_name, diffusers, trained_sigmas
from .miniature import WORLDS
from .miniature.files import is_miniature, load_miniature, unet_settings
from .miniature.networks import BlockVAE, LatentSpace, sdxl_vae_file
from .model import Model, miniature_settings
from .pretrained import MODELS, weights_digest
from .sdxl import MODEL_CHOICES, SdxlVAE, load_pipeline, sdxl_model

_NO_GPU = (
    "torch sees no GPU, so SDXL will run on the CPU, which is very slow. If you have an NVIDIA "
    "card, install a CUDA build of torch from pytorch.org: on Windows, PyPI's has none."
)
_SDXL_VAE_SETTINGS = {
    "block_out_channels": (128, 256, 512, 512),
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "layers_per_block": 2,
}


def load_model(
    name: str | Path | None = None,
    device: str | torch.device | None = None,
    dtype: torch.dtype | None = None,
) -> Model:
    """Load "garden", "digits", a miniature file, an SDXL file, a diffusers folder or a hub id.

    By default SDXL's UNet runs in fp16 on a GPU, and all else in fp32.
    """
    if not name:
        raise CausalError(f"No model was named. {MODEL_CHOICES}")
    chosen, path = torch.device(device or best_device()), Path(name)
    # A folder of pictures may well be called garden.
    if name in WORLDS and not (path.is_file() or (path / "model_index.json").is_file()):
        path = WORLDS[str(name)].MODEL_FILE
    if is_miniature(path):
        return _miniature_model(path, chosen, dtype or torch.float32)
    dtype = dtype or (torch.float32 if chosen.type == "cpu" else torch.float16)
    pipeline = load_pipeline(str(name), dtype)
    if device is None and chosen.type == "cpu":
        logging.getLogger(__name__).warning(_NO_GPU)
    return sdxl_model(pipeline, chosen, str(name))


def best_device() -> str:
    """The first of "cuda", "mps" and "cpu" that is available."""
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _miniature_model(path: Path, device: torch.device, dtype: torch.dtype) -> Model:
    mini = load_miniature(path)
    space, unet = mini.space, diffusers.UNet2DConditionModel(**unet_settings(mini.space))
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


def miniature_vae(space: LatentSpace, device: torch.device) -> VAE:
    """The VAE of a miniature's latent space: SDXL's, or the lossless one of pixel blocks."""
    if not space.vae:
        return _PictureBlockVAE()
    network = diffusers.AutoencoderKL.from_config(_SDXL_VAE_SETTINGS).eval().requires_grad_(False)
    network.load_state_dict(load_file(sdxl_vae_file([MODELS])))
    return SdxlVAE(network.to(device, memory_format=torch.channels_last))


class _PictureBlockVAE:
    def encode(self, pictures: Tensor) -> Tensor:
        return BlockVAE().encode(to_vae_input(pictures))

    def decode(self, latent: Tensor) -> Tensor:
        return from_vae_output(BlockVAE().decode(latent))
