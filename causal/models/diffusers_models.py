"""Loading SDXL and miniature models through diffusers, the only use of it in the package."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..editing import Prompt
from ..errors import CausalError
from ..model import MINIATURE_SETTINGS, SDXL_SETTINGS, Model
from . import digits
from .checkpoint import USE_COMFYUI, checkpoint_schedule
from .diffusers_backend import DiffusersBackend
from .mini_networks import BLOCK, BlockVAE
from .miniature import UNET_SETTINGS, is_miniature, load_miniature
from .pretrained import lacking, load_whole

try:
    import diffusers
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
except ImportError as error:
    raise CausalError(
        "Editing outside ComfyUI needs diffusers. In the project's folder, run: "
        'pip install ".[diffusers]"'
    ) from error

SD_SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
LAST_ALPHA = 4.9e-8
"""Stands for 0 in a zero-terminal-SNR schedule, so that the top sigma is finite."""


def load_model(
    name: str | Path | None = None,
    device: str | torch.device | None = None,
    dtype: torch.dtype | None = None,
) -> Model:
    """A miniature file, an SDXL .safetensors file, a diffusers folder or a hub id.

    With no name, the embedded digits model. SDXL runs in fp16 on a GPU, all else in fp32.
    """
    device = torch.device(device or _best_device())
    path = Path(name or digits.MODEL_FILE)
    if is_miniature(path):
        return _miniature(path, device, dtype or torch.float32)
    dtype = dtype or (torch.float32 if device.type == "cpu" else torch.float16)
    return _sdxl(_pipeline(str(name), dtype).to(device))


def miniature_unet() -> Any:
    """With fresh random weights."""
    return diffusers.UNet2DConditionModel(**UNET_SETTINGS)


def trained_sigmas(scheduler_settings: Any) -> tuple[float, ...]:
    alphas = diffusers.DDPMScheduler.from_config(dict(scheduler_settings)).alphas_cumprod
    alphas = alphas.clamp(min=LAST_ALPHA)
    return tuple(((1 - alphas) / alphas).sqrt().tolist())


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


class _MiniVAE:
    def encode(self, pictures: Tensor) -> Tensor:
        return BlockVAE().encode(pictures.movedim(-1, 1) * 2 - 1)

    def decode(self, latent: Tensor) -> Tensor:
        return _as_pictures(BlockVAE().decode(latent))


@dataclass(frozen=True, eq=False)
class _SdxlVAE:
    """One picture at a time, since decoding takes more memory than the UNet."""

    network: Any

    @torch.no_grad()
    def encode(self, pictures: Tensor) -> Tensor:
        pixels = (pictures.movedim(-1, 1) * 2 - 1).to(self.network.device)
        return torch.cat([self.network.encode(p).latent_dist.mode().cpu() for p in pixels.split(1)])

    @torch.no_grad()
    def decode(self, latent: Tensor) -> Tensor:
        latents = latent.to(self.network.device).split(1)
        return _as_pictures(torch.cat([self.network.decode(z).sample.cpu() for z in latents]))


def _as_pictures(pixels: Tensor) -> Tensor:
    return ((pixels + 1) / 2).clamp(0, 1).movedim(1, -1)


def _miniature(path: Path, device: torch.device, dtype: torch.dtype) -> Model:
    mini, unet = load_miniature(path), miniature_unet()
    try:
        unet.load_state_dict(mini.unet_weights)
    except RuntimeError as error:
        raise CausalError(f"{path} lacks some of its UNet's weights. Copy it again.") from error
    unet = torch.nn.Module.to(unet, device, dtype).eval().requires_grad_(False)
    backend = DiffusersBackend(unet, trained_sigmas(SD_SCHEDULE), predicts_v=True)
    side = UNET_SETTINGS["sample_size"] * BLOCK
    return Model(backend, _MiniVAE(), mini.text.encode, MINIATURE_SETTINGS, side, 8, mini.judge)


def _pipeline(name: str, dtype: torch.dtype) -> Any:
    path = Path(name)
    load = _from_file if path.is_file() or path.suffix == ".safetensors" else _from_folder
    try:
        pipeline = load(name, dtype)
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        reason, _, _ = str(error).strip().partition("\n")
        raise CausalError(
            f"The model {name} could not be loaded: {reason} "
            "Give a miniature file, an SDXL .safetensors file, a diffusers folder or a hub id."
        ) from error
    _check_whole(pipeline, name)
    _check_kind(pipeline)
    return pipeline


def _from_file(name: str, dtype: torch.dtype) -> Any:
    schedule = checkpoint_schedule(Path(name))
    try:
        pipeline = diffusers.StableDiffusionXLPipeline.from_single_file(name, dtype=dtype)
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        raise CausalError(
            f"{name} holds only weights, and SDXL's settings and tokenizers could not be "
            "downloaded from huggingface.co. Run this once with a network, or give a "
            "diffusers folder, which needs none."
        ) from error
    pipeline.scheduler.register_to_config(**schedule)
    return pipeline


def _from_folder(name: str, dtype: torch.dtype) -> Any:
    """A folder on disk or on the hub."""
    from transformers import CLIPTextModel, CLIPTextModelWithProjection

    kinds = {"text_encoder": CLIPTextModel, "text_encoder_2": CLIPTextModelWithProjection}
    text = {part: load_whole(kind, name, subfolder=part).to(dtype) for part, kind in kinds.items()}
    sdxl = diffusers.StableDiffusionXLPipeline
    return sdxl.from_pretrained(name, dtype=dtype, use_safetensors=True, **text)


def _check_whole(pipeline: Any, name: str) -> None:
    for part, network in pipeline.components.items():
        weights = network.named_parameters() if isinstance(network, torch.nn.Module) else ()
        if absent := next((key for key, weight in weights if weight.is_meta), None):
            raise lacking(name, f"{part}.{absent}")


def _check_kind(pipeline: Any) -> None:
    """Refuse SDXL's kin that load in the same way, but that the back end would misread."""
    unet, scheduler = pipeline.unet.config, pipeline.scheduler.config
    prediction = scheduler.get("prediction_type", "epsilon")
    faults = {
        "is not SDXL base": unet.addition_embed_type != "text_time",
        "is for inpainting or instructions": unet.in_channels != unet.out_channels,
        "was trained with EDM's noise": "sigma_data" in scheduler,
        f'predicts "{prediction}"': prediction not in ("epsilon", "v_prediction"),
    }
    for fault, found in faults.items():
        if found:
            raise CausalError(f"This model {fault}. {USE_COMFYUI}")


def _sdxl(pipeline: Any) -> Model:
    unet, vae, scheduler = pipeline.unet, pipeline.vae, pipeline.scheduler.config
    backend = DiffusersBackend(
        unet.requires_grad_(False),
        trained_sigmas(scheduler),
        predicts_v=scheduler.get("prediction_type") == "v_prediction",
        scale=vae.config.scaling_factor,
    )
    vae = torch.nn.Module.to(vae, torch.float32)  # The stock VAE overflows in fp16.
    factor = pipeline.vae_scale_factor
    side = unet.config.sample_size * factor
    encode = partial(_encode_text, pipeline)
    return Model(backend, _SdxlVAE(vae), encode, SDXL_SETTINGS, side, 8 * factor)


@torch.no_grad()
def _encode_text(pipeline: Any, text: str) -> Prompt:
    """Both encoders' last states but one, and the second's pooled vector.

    A long text is read in windows of 75 tokens, as in ComfyUI, where diffusers would cut it.
    """
    states = []
    for tokenizer, encoder in (
        (pipeline.tokenizer, pipeline.text_encoder),
        (pipeline.tokenizer_2, pipeline.text_encoder_2),
    ):
        ids = torch.tensor(_windows(tokenizer, text), device=encoder.device)
        output = encoder(ids, output_hidden_states=True)
        states.append(output.hidden_states[-2].flatten(0, 1))
    return Prompt(torch.cat(states, -1)[None].float().cpu(), output[0][:1].float().cpu())


def _windows(tokenizer: Any, text: str) -> list[list[int]]:
    ids = tokenizer(text, add_special_tokens=False, verbose=False).input_ids
    room = tokenizer.model_max_length - 2
    parts = [ids[at : at + room] for at in range(0, max(len(ids), 1), room)]
    start, end, pad = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    return [[start, *part, end] + [pad] * (room - len(part)) for part in parts]
