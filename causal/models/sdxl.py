"""Loading SDXL through diffusers, and refusing what the back end would misread.

What the names in an SDXL checkpoint say about it, read before any of its weights.

SDXL's two text encoders outside ComfyUI, which read a prompt as they do inside it.

SDXL's VAE outside ComfyUI, in tiles where a whole picture would not fit beside the UNet.

SDXL outside ComfyUI.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..editing.diffusion import Conditioning
from ..editing.diffusion.backend import torch_ran_out_of_memory
from ..errors import CausalError
from ..pictures.tensors import from_pixels, to_pixels
from .diffusers_backend import DENOISERS, DiffusersBackend
from .diffusers_library import device_name, diffusers, trained_sigmas
from .downloads import SDXL, DownloadFailed, Release, downloaded
from .model import Model, family_settings, weights_digest
from .pretrained import lacking, load_whole

PARTS = {
    "UNet": "model.diffusion_model.",
    "VAE": "first_stage_model.",
    "first text encoder": "conditioner.embedders.0.",
    "second text encoder": "conditioner.embedders.1.",
}
USE_COMFYUI = "Outside ComfyUI only SDXL base and its fine-tunes run. Use this one in ComfyUI."


def checkpoint_schedule(path: Path) -> dict[str, Any]:
    """Scheduler settings from the file's marker keys, which diffusers skips.

    Refuses a file that is not a whole SDXL checkpoint.
    """
    names = _names(path)
    lacks = [part for part, start in PARTS.items() if not any(n.startswith(start) for n in names)]
    if lacks:
        raise CausalError(
            f"{path} is not a whole SDXL checkpoint: it has no {', no '.join(lacks)}. Give a "
            "checkpoint with all its parts. LoRAs, refiners and other models run in ComfyUI only."
        )
    if any(name.startswith("edm_") for name in names):
        raise CausalError(f"{path} was trained with EDM's noise. {USE_COMFYUI}")
    if "v_pred" not in names:
        return {}
    return {"prediction_type": "v_prediction", "rescale_betas_zero_snr": "ztsnr" in names}


def _names(path: Path) -> set[str]:
    if path.suffix != ".safetensors":
        raise CausalError(f"{path} is not a .safetensors file. Pickled checkpoints are not read.")
    if not path.is_file():
        raise CausalError(f"The model file {path} does not exist. Check its path.")
    try:
        with safe_open(path, "pt") as file:
            return set(file.keys())
    except (OSError, SafetensorError) as error:
        raise CausalError(f"{path} cannot be read ({error}). Download it again.") from error


TILE = 512
PIXELS_AT_ONCE = 2**20
"""On a GPU. A CPU gains nothing from a batch."""
ROOMY_CARD = 13 * 2**30
"""Smaller cards tile from the start: Windows would page GPU memory out rather than fail."""


class SdxlVAE:
    """A megapixel at a time, since decoding takes more memory than the UNet's passes."""

    def __init__(self, network: Any) -> None:
        self.network = network
        network.tile_sample_min_size = TILE
        network.tile_latent_min_size = TILE // 2 ** (len(network.config.block_out_channels) - 1)
        device = network.device
        if device.type == "cuda" and torch.cuda.mem_get_info(device)[1] < ROOMY_CARD:
            network.enable_tiling()

    def encode(self, pictures: Tensor) -> Tensor:
        pixels = to_pixels(pictures)
        return self._each(lambda x: self.network.encode(x).latent_dist.mode(), pixels, stride=1)

    def decode(self, latent: Tensor) -> Tensor:
        return from_pixels(self._each(lambda z: self.network.decode(z).sample, latent, stride=8))

    @torch.no_grad()
    def _each(self, apply: Callable[[Tensor], Tensor], batch: Tensor, stride: int) -> Tensor:
        device = self.network.device
        at_once = PIXELS_AT_ONCE // (stride**2 * batch[0, 0].numel()) * (device.type == "cuda")
        try:
            return torch.cat([apply(x.to(device)).cpu() for x in batch.split(max(1, at_once))])
        except RuntimeError as error:
            if self.network.use_tiling or not torch_ran_out_of_memory(error):
                raise
        self.network.enable_tiling()
        return self._each(apply, batch, stride)


BRACKETS_WEIGHT = 1.1
SHORT_PART = 8
"""A part of fewer tokens than this is not split between two windows."""


@torch.no_grad()
def encode_text(pipeline: Any, text: str) -> Conditioning:
    """Both encoders' last states but one, and the second's pooled vector.

    A long text is read in windows of 75 tokens, where diffusers would cut it. A weight, as in
    `(word:1.2)`, multiplies how far its tokens' states are from the empty text's.
    """
    states = []
    for tokenizer, encoder in (
        (pipeline.tokenizer, pipeline.text_encoder),
        (pipeline.tokenizer_2, pipeline.text_encoder_2),
    ):
        ids, weights = torch.tensor(_windows(tokenizer, text)).split(1, -1)
        output = encoder(ids[..., 0].long(), output_hidden_states=True)
        read = output.hidden_states[-2]
        if (weights != 1).any():
            empty = torch.tensor(_windows(tokenizer, ""))[..., 0].long()
            read = encoder(empty, output_hidden_states=True).hidden_states[-2].lerp(read, weights)
        states.append(read.flatten(0, 1))
    return Conditioning(torch.cat(states, -1)[None], output[0][:1], windows=len(ids))


def _windows(tokenizer: Any, text: str) -> list[list[tuple[int, float]]]:
    """Each token with its weight."""
    room = tokenizer.model_max_length - 2
    windows: list[list[tuple[int, float]]] = [[]]
    for part, weight in _weighted(text, 1.0):
        plain = re.sub(r"\\([()])", r"\1", part)
        ids = tokenizer(plain, add_special_tokens=False, verbose=False).input_ids
        for at, token in enumerate(ids):
            if len(windows[-1]) + (len(ids) - at if len(ids) < SHORT_PART else 1) > room:
                windows.append([])
            windows[-1].append((token, weight))
    marks = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    start, end, pad = ((mark, 1.0) for mark in marks)
    return [[start, *tokens, end] + [pad] * (room - len(tokens)) for tokens in windows]


def _weighted(text: str, weight: float) -> Iterator[tuple[str, float]]:
    """The parts of a text between its brackets. A backslash makes a bracket plain text."""
    depth = start = 0
    for mark in re.finditer(r"(?<!\\)[()]", text):
        depth += 1 if mark[0] == "(" else -1
        if (mark[0], depth) == ("(", 1):
            yield text[start : mark.start()], weight
            start = mark.start()
        elif (mark[0], depth) == (")", 0):
            inner, start = text[start + 1 : mark.start()], mark.end()
            if stated := re.fullmatch(r"(?s)(.+):\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*", inner):
                yield from _weighted(stated[1], float(stated[2]))
            else:
                yield from _weighted(inner, weight * BRACKETS_WEIGHT)
    yield text[start:], weight


PIPELINE_INDEX = Release("main", ("model_index.json",))
MODEL_CHOICES = (
    "Give an SDXL .safetensors file, a diffusers folder, a hub id, a miniature file, or garden or "
    "digits for the demo models."
)


def load_pipeline(name: str, dtype: torch.dtype) -> Any:
    path = Path(name)
    load = _from_file if path.is_file() or path.suffix == ".safetensors" else _from_folder
    try:
        pipeline = load(name, dtype)
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        reason, _, _ = str(error).strip().partition("\n")
        raise CausalError(
            f"The model {name} could not be loaded: {reason} {MODEL_CHOICES}"
        ) from error
    _check_whole(pipeline, name)
    _check_kind(pipeline)
    return pipeline


def _from_file(name: str, dtype: torch.dtype) -> Any:
    schedule = checkpoint_schedule(Path(name))
    try:
        config = str(downloaded(SDXL))
    except DownloadFailed as error:
        raise CausalError(
            f"{name} holds only weights, and SDXL's settings and tokenizers could not be "
            f"downloaded from huggingface.co ({error}). Run this once with a network, or give a "
            "diffusers folder, which needs none."
        ) from error
    load = diffusers.StableDiffusionXLPipeline.from_single_file
    pipeline = load(name, config=config, dtype=dtype, local_files_only=True)
    pipeline.scheduler.register_to_config(**schedule)
    return pipeline


def _from_folder(name: str, dtype: torch.dtype) -> Any:
    """A folder on disk, in the hub's cache, or on the hub."""
    if Path(name).exists():
        return _from_parts(name, dtype)
    # Fetching this first also finds a silent hub, on which diffusers would wait for ever.
    copy = downloaded(name, PIPELINE_INDEX)
    try:
        return _from_parts(str(copy), dtype)
    except (OSError, ValueError):  # Only diffusers knows which weights to fetch.
        return _from_parts(name, dtype)


def _from_parts(name: str, dtype: torch.dtype) -> Any:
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


def sdxl_model(pipeline: Any, device: torch.device, name: str) -> Model:
    """Only the UNet and the VAE go to the device, which leaves room on a card of 8 GB."""
    unet, vae, scheduler = pipeline.unet.to(device), pipeline.vae, pipeline.scheduler.config
    for encoder in (pipeline.text_encoder, pipeline.text_encoder_2):
        encoder.float()
    DENOISERS.add(unet)
    backend = DiffusersBackend(
        unet.requires_grad_(False),
        trained_sigmas(scheduler),
        predicts_v=scheduler.get("prediction_type") == "v_prediction",
        scale=vae.config.scaling_factor,
    )
    vae = torch.nn.Module.to(vae, device, torch.float32)  # The stock VAE overflows in fp16.
    factor = pipeline.vae_scale_factor
    side = unet.config.sample_size * factor
    is_lcm = scheduler.get("_class_name") in ("LCMScheduler", "TCDScheduler")
    return Model(
        backend,
        SdxlVAE(vae),
        partial(encode_text, pipeline),
        family_settings(["SDXL", "LCM"] if is_lcm else ["SDXL"], [name]),
        side,
        8 * factor,
        device=device_name(device),
        weights=cache(lambda: weights_digest(_on_disk(name))),
    )


def _on_disk(name: str) -> Path:
    return Path(name) if Path(name).exists() else downloaded(name, PIPELINE_INDEX)
