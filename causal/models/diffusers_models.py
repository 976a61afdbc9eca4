"""Loading SDXL and miniature models through diffusers, the only use of it in the package."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..editing import Prompt
from ..errors import CausalError
from ..model import MINIATURE_SETTINGS, MINIATURE_UNIFORM_SETTINGS, SDXL_SETTINGS, Model
from ..pictures import from_pixels, to_pixels
from .checkpoint import USE_COMFYUI, checkpoint_schedule
from .diffusers_backend import DiffusersBackend
from .mini_networks import BLOCK, BlockVAE
from .miniature import UNET_SETTINGS, is_miniature, load_miniature
from .pretrained import lacking, load_whole
from .sdxl_vae import SdxlVAE
from .worlds import WORLDS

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
NO_GPU = (
    "torch sees no GPU, so SDXL will run on the CPU, which is very slow. If you have an NVIDIA "
    "card, install a CUDA build of torch from pytorch.org: on Windows, PyPI's has none."
)


def load_model(
    name: str | Path | None = None,
    device: str | torch.device | None = None,
    dtype: torch.dtype | None = None,
) -> Model:
    """An embedded world's name, a miniature file, an SDXL file, a diffusers folder or a hub id.

    With no name, the embedded digits model. SDXL's UNet runs in fp16 on a GPU, all else in fp32.
    """
    chosen = torch.device(device or _best_device())
    path = Path(name or WORLDS["digits"].MODEL_FILE)
    # A folder of pictures may well be called garden.
    if name in WORLDS and not (path.is_file() or (path / "model_index.json").is_file()):
        path = WORLDS[str(name)].MODEL_FILE
    if is_miniature(path):
        return _miniature(path, chosen, dtype or torch.float32)
    dtype = dtype or (torch.float32 if chosen.type == "cpu" else torch.float16)
    pipeline = _pipeline(str(name), dtype)
    if device is None and chosen.type == "cpu":
        logging.getLogger(__name__).warning(NO_GPU)
    return _sdxl(pipeline, chosen)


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


def _named(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


class _MiniVAE:
    def encode(self, pictures: Tensor) -> Tensor:
        return BlockVAE().encode(to_pixels(pictures))

    def decode(self, latent: Tensor) -> Tensor:
        return from_pixels(BlockVAE().decode(latent))


def _miniature(path: Path, device: torch.device, dtype: torch.dtype) -> Model:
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
        uniform_settings=MINIATURE_UNIFORM_SETTINGS,
        device=_named(device),
        knows=mini.text.knows,
    )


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
            f"Give {' or '.join(WORLDS)}, a miniature file, an SDXL .safetensors file, a "
            "diffusers folder or a hub id."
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
    text = {
        part: _in_any_precision(partial(load_whole, kind, name, subfolder=part))
        for part, kind in kinds.items()
    }
    load = diffusers.StableDiffusionXLPipeline.from_pretrained
    return _in_any_precision(partial(load, name, dtype=dtype, use_safetensors=True, **text))


def _in_any_precision(load: Callable[..., Any]) -> Any:
    """Many folders hold only the files named `*.fp16.safetensors`."""
    try:
        return load()
    except OSError as error:
        try:
            return load(variant="fp16")
        except (OSError, ValueError):
            raise error from None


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


def _sdxl(pipeline: Any, device: torch.device) -> Model:
    """Only the UNet and the VAE go to the device, which leaves room on a card of 8 GB."""
    unet, vae, scheduler = pipeline.unet.to(device), pipeline.vae, pipeline.scheduler.config
    for encoder in (pipeline.text_encoder, pipeline.text_encoder_2):
        encoder.float()
    backend = DiffusersBackend(
        unet.requires_grad_(False),
        trained_sigmas(scheduler),
        predicts_v=scheduler.get("prediction_type") == "v_prediction",
        scale=vae.config.scaling_factor,
    )
    vae = torch.nn.Module.to(vae, device, torch.float32)  # The stock VAE overflows in fp16.
    factor = pipeline.vae_scale_factor
    side = unet.config.sample_size * factor
    encode = partial(_encode_text, pipeline)
    return Model(
        backend, SdxlVAE(vae), encode, SDXL_SETTINGS, side, 8 * factor, device=_named(device)
    )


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
