"""Loading a model by name, for use outside ComfyUI."""

import logging
from pathlib import Path

import torch

from ..errors import CausalError
from .miniature.files import is_miniature
from .miniature.loading import miniature_model
from .miniature.worlds import WORLDS
from .model import Model
from .sdxl import MODEL_CHOICES, load_pipeline, sdxl_model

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

    SDXL's UNet runs in fp16 on a GPU, all else in fp32.
    """
    if not name:
        raise CausalError(f"No model was named. {MODEL_CHOICES}")
    chosen, path = torch.device(device or best_device()), Path(name)
    # A folder of pictures may well be called garden.
    if name in WORLDS and not (path.is_file() or (path / "model_index.json").is_file()):
        path = WORLDS[str(name)].MODEL_FILE
    if is_miniature(path):
        return miniature_model(path, chosen, dtype or torch.float32)
    dtype = dtype or (torch.float32 if chosen.type == "cpu" else torch.float16)
    pipeline = load_pipeline(str(name), dtype)
    if device is None and chosen.type == "cpu":
        logging.getLogger(__name__).warning(NO_GPU)
    return sdxl_model(pipeline, chosen, str(name))


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
