"""SDXL outside ComfyUI: loading it through diffusers, and its VAE and text encoders."""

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
from ..pictures.tensors import from_vae_output, to_vae_input
from .diffusers_backend import DiffusersBackend
from .diffusers_library import device_name, diffusers, trained_sigmas
from .downloads import SDXL, DownloadFailed, Release, downloaded
from .model import LOADED_UNETS, Model, family_settings
from .pretrained import load_whole, refuse_missing_weights, weights_digest

MODEL_CHOICES = (
    "Give an SDXL .safetensors file, a diffusers folder, a hub id, a miniature file, or garden or "
    "digits for the demo models."
)
_USE_COMFYUI = "Outside ComfyUI only SDXL base and its fine-tunes run. Use this one in ComfyUI."
_CHECKPOINT_PREFIXES = {
    "UNet": "model.diffusion_model.",
    "VAE": "first_stage_model.",
    "first text encoder": "conditioner.embedders.0.",
    "second text encoder": "conditioner.embedders.1.",
}
_PIPELINE_INDEX = Release("main", ("model_index.json",))
_VAE_TILE_PIXELS = 512
_VAE_BATCH_PIXELS = 2**20  # on a GPU; a CPU gains nothing from a batch
_MIN_UNTILED_BYTES = 13 * 2**30  # smaller GPUs always tile: Windows would page rather than fail
_BRACKETS_WEIGHT = 1.1
_MIN_SPLIT_TOKENS = 8  # a shorter part of a prompt is not split between two windows


def load_pipeline(name: str, dtype: torch.dtype) -> Any:
    """Load a file, a folder or a hub id. Refuses SDXL's kin, which the back end would misread."""
    is_file = Path(name).is_file() or Path(name).suffix == ".safetensors"
    try:
        pipeline = _load_file(name, dtype) if is_file else _load_folder(name, dtype)
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        why, _, _ = str(error).strip().partition("\n")
        raise CausalError(f"The model {name} could not be loaded: {why} {MODEL_CHOICES}") from error
    for part, network in pipeline.components.items():
        weights = network.named_parameters(part) if isinstance(network, torch.nn.Module) else ()
        refuse_missing_weights(name, [key for key, weight in weights if weight.is_meta])
    unet, scheduler = pipeline.unet.config, pipeline.scheduler.config
    prediction = scheduler.get("prediction_type", "epsilon")
    faults = {
        "is not SDXL base": unet.addition_embed_type != "text_time",
        "is for inpainting or instructions": unet.in_channels != unet.out_channels,
        "was trained with EDM's noise": "sigma_data" in scheduler,
        f'predicts "{prediction}"': prediction not in ("epsilon", "v_prediction"),
    }
    if fault := next(filter(faults.get, faults), None):
        raise CausalError(f"This model {fault}. {_USE_COMFYUI}")
    return pipeline


def sdxl_model(pipeline: Any, device: torch.device, name: str) -> Model:
    """Make a `Model` of a pipeline. The text encoders stay on the CPU, to leave room on 8 GB."""
    unet, scheduler = pipeline.unet.to(device).requires_grad_(False), pipeline.scheduler.config
    LOADED_UNETS.add(unet)
    for encoder in (pipeline.text_encoder, pipeline.text_encoder_2):
        encoder.float()
    vae = torch.nn.Module.to(pipeline.vae, device, torch.float32)  # It overflows in fp16.
    predicts_v = scheduler.get("prediction_type") == "v_prediction"
    is_lcm = scheduler.get("_class_name") in ("LCMScheduler", "TCDScheduler")
    return Model(
        DiffusersBackend(unet, trained_sigmas(scheduler), predicts_v, vae.config.scaling_factor),
        SdxlVAE(vae),
        partial(encode_text, pipeline),
        family_settings(["SDXL", "LCM"] if is_lcm else ["SDXL"], [name]),
        side=unet.config.sample_size * pipeline.vae_scale_factor,
        multiple=8 * pipeline.vae_scale_factor,
        device=device_name(device),
        weights=cache(lambda: weights_digest(_local_path(name))),
    )


def _local_path(name: str) -> Path:
    return Path(name) if Path(name).exists() else downloaded(name, _PIPELINE_INDEX)


def _load_file(name: str, dtype: torch.dtype) -> Any:
    keys = _checkpoint_keys(Path(name))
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
    if "v_pred" in keys:  # diffusers skips these marker keys.
        schedule = {"prediction_type": "v_prediction", "rescale_betas_zero_snr": "ztsnr" in keys}
        pipeline.scheduler.register_to_config(**schedule)
    return pipeline


def _checkpoint_keys(path: Path) -> set[str]:
    """Read the names in a file before any weights, and refuse all but a whole SDXL checkpoint."""
    if path.suffix != ".safetensors":
        raise CausalError(f"{path} is not a .safetensors file. Pickled checkpoints are not read.")
    if not path.is_file():
        raise CausalError(f"The model file {path} does not exist. Check its path.")
    try:
        with safe_open(path, "pt") as file:
            keys = set(file.keys())
    except (OSError, SafetensorError) as error:
        raise CausalError(f"{path} cannot be read ({error}). Download it again.") from error
    prefixes = _CHECKPOINT_PREFIXES.items()
    if lacks := [part for part, start in prefixes if not any(k.startswith(start) for k in keys)]:
        raise CausalError(
            f"{path} is not a whole SDXL checkpoint: it has no {', no '.join(lacks)}. Give a "
            "checkpoint with all its parts. LoRAs, refiners and other models run in ComfyUI only."
        )
    if any(key.startswith("edm_") for key in keys):
        raise CausalError(f"{path} was trained with EDM's noise. {_USE_COMFYUI}")
    return keys


def _load_folder(name: str, dtype: torch.dtype) -> Any:
    if Path(name).exists():
        return _load_parts(name, dtype)
    # Fetching the index first also finds a silent hub, on which diffusers would wait for ever.
    copy = downloaded(name, _PIPELINE_INDEX)
    try:
        return _load_parts(str(copy), dtype)
    except (OSError, ValueError):  # Only diffusers knows which weights to fetch.
        return _load_parts(name, dtype)


def _load_parts(name: str, dtype: torch.dtype) -> Any:
    from transformers import CLIPTextModel, CLIPTextModelWithProjection

    kinds = {"text_encoder": CLIPTextModel, "text_encoder_2": CLIPTextModelWithProjection}
    text = {part: _any_variant(load_whole, kinds[part], name, subfolder=part) for part in kinds}
    load = diffusers.StableDiffusionXLPipeline.from_pretrained
    return _any_variant(load, name, dtype=dtype, use_safetensors=True, **text)


def _any_variant(load: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Load the plain files or else those named `*.fp16.safetensors`, which may be all there is."""
    try:
        return load(*args, **options)
    except OSError as error:
        try:
            return load(*args, **options, variant="fp16")
        except (OSError, ValueError):
            raise error from None


class SdxlVAE:
    """SDXL's VAE, a megapixel at a time, and in tiles where that does not fit beside the UNet."""

    def __init__(self, network: Any) -> None:
        self.network, device = network, network.device
        stride = 2 ** (len(network.config.block_out_channels) - 1)
        network.tile_sample_min_size = _VAE_TILE_PIXELS
        network.tile_latent_min_size = _VAE_TILE_PIXELS // stride
        if device.type == "cuda" and torch.cuda.mem_get_info(device)[1] < _MIN_UNTILED_BYTES:
            network.enable_tiling()

    def encode(self, pictures: Tensor) -> Tensor:
        """Encode pictures to the means of their latents."""
        pixels = to_vae_input(pictures)
        return self._map(lambda x: self.network.encode(x).latent_dist.mode(), pixels, stride=1)

    def decode(self, latent: Tensor) -> Tensor:
        """Decode latents to pictures."""
        return from_vae_output(self._map(lambda z: self.network.decode(z).sample, latent, stride=8))

    @torch.no_grad()
    def _map(self, apply: Callable[[Tensor], Tensor], batch: Tensor, stride: int) -> Tensor:
        device = self.network.device
        at_once = _VAE_BATCH_PIXELS // (stride**2 * batch[0, 0].numel()) * (device.type == "cuda")
        try:
            return torch.cat([apply(x.to(device)).cpu() for x in batch.split(max(1, at_once))])
        except RuntimeError as error:
            if self.network.use_tiling or not torch_ran_out_of_memory(error):
                raise
        self.network.enable_tiling()
        return self._map(apply, batch, stride)


@torch.no_grad()
def encode_text(pipeline: Any, text: str) -> Conditioning:
    """Encode a prompt as ComfyUI does: both encoders' last states but one, and the pooled vector.

    A long text is read in windows of 75 tokens, where diffusers would cut it. A weight, as in
    `(word:1.2)`, multiplies how far its tokens' states are from the empty text's.
    """
    first = pipeline.tokenizer, pipeline.text_encoder
    second = pipeline.tokenizer_2, pipeline.text_encoder_2
    states = []
    for tokenizer, encoder in (first, second):
        ids, weights = torch.tensor(_token_windows(tokenizer, text)).split(1, -1)
        output = encoder(ids[..., 0].long(), output_hidden_states=True)
        state = output.hidden_states[-2]
        if (weights != 1).any():
            empty = torch.tensor(_token_windows(tokenizer, ""))[..., 0].long()
            state = encoder(empty, output_hidden_states=True).hidden_states[-2].lerp(state, weights)
        states.append(state.flatten(0, 1))
    return Conditioning(torch.cat(states, -1)[None], output[0][:1], windows=len(ids))


def _token_windows(tokenizer: Any, text: str) -> list[list[tuple[int, float]]]:
    """Split a text into padded windows of tokens, each with its weight."""
    room = tokenizer.model_max_length - 2
    windows: list[list[tuple[int, float]]] = [[]]
    for part, weight in _weighted_parts(text, 1.0):
        plain = re.sub(r"\\([()])", r"\1", part)
        ids = tokenizer(plain, add_special_tokens=False, verbose=False).input_ids
        for at, token in enumerate(ids):
            if len(windows[-1]) + (len(ids) - at if len(ids) < _MIN_SPLIT_TOKENS else 1) > room:
                windows.append([])
            windows[-1].append((token, weight))
    marks = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    start, end, pad = ((mark, 1.0) for mark in marks)
    return [[start, *tokens, end] + [pad] * (room - len(tokens)) for tokens in windows]


def _weighted_parts(text: str, weight: float) -> Iterator[tuple[str, float]]:
    """Split a text at its brackets, which weight their contents. A backslash escapes one."""
    depth = start = 0
    for mark in re.finditer(r"(?<!\\)[()]", text):
        depth += 1 if mark[0] == "(" else -1
        if (mark[0], depth) == ("(", 1):
            yield text[start : mark.start()], weight
            start = mark.start()
        elif (mark[0], depth) == (")", 0):
            inner, start = text[start + 1 : mark.start()], mark.end()
            if stated := re.fullmatch(r"(?s)(.+):\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*", inner):
                yield from _weighted_parts(stated[1], float(stated[2]))
            else:
                yield from _weighted_parts(inner, weight * _BRACKETS_WEIGHT)
    yield text[start:], weight
