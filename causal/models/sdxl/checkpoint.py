"""What the names in an SDXL checkpoint say about it, read before any of its weights."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ...errors import CausalError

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
