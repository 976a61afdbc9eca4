"""Loading a judge from a folder, or from the fixed list of those that may be downloaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ...errors import CausalError
from ..pretrained import load_whole
from .answering import AnsweringJudge, Weights
from .catalogue import ANSWERING_JUDGES, HUB_JUDGES, SIGLIP_JUDGES
from .siglip import SiglipJudge
from .vlm import KINDS, Answerer

MODELS = Path("models")
WEIGHTS = {"SmolVLM-256M-Instruct": Weights(0.47, 0.54, -0.51)}
"""For the models that need others than the default judge's. docs/checking.md has the method."""


def load_judge(
    name: str = ANSWERING_JUDGES[0], folder: str | Path = MODELS, dtype: torch.dtype | None = None
) -> AnsweringJudge | SiglipJudge:
    """`name` is a model's folder inside `folder`, or one of `HUB_JUDGES`.

    A listed judge is downloaded only if `folder` has no copy of it. It is loaded on the CPU.
    """
    source = _source(name, Path(folder))
    if name in SIGLIP_JUDGES:
        return load_siglip(name, folder)
    with _loading(name, Path(folder)) as transformers:
        kind = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False).model_type
    if kind.startswith("siglip"):
        return load_siglip(name, folder)
    if kind not in KINDS:
        raise CausalError(f"{source} holds a {kind} model. Use a SmolVLM or a SigLIP one.")
    with _loading(name, Path(folder)) as transformers:
        dtype = dtype or _cpu_dtype()
        network = load_whole(transformers.AutoModelForImageTextToText, source).to(dtype)
        answerer = Answerer(network, transformers.Idefics3Processor.from_pretrained(source))
    weights = WEIGHTS.get(Path(name).name, Weights())
    return AnsweringJudge(answerer, load_siglip(folder=folder), weights)


def load_siglip(name: str = SIGLIP_JUDGES[0], folder: str | Path = MODELS) -> SiglipJudge:
    """As `load_judge`, for SigLIP alone."""
    source = _source(name, Path(folder))
    with _loading(name, Path(folder)) as transformers:
        network = load_whole(transformers.AutoModel, source)
        processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
    if (kind := network.config.model_type) not in ("siglip", "siglip2"):
        raise CausalError(
            f"{source} holds a {kind} model. Use a SigLIP one, with its text and picture halves."
        )
    return SiglipJudge(network.float(), processor)


def _cpu_dtype() -> torch.dtype:
    """bf16 halves the time on a CPU that has it, and multiplies it on one that does not."""
    has_it = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if has_it else torch.float32


def _local(name: str, folder: Path) -> Path:
    return folder / (name.partition("/")[2] if name in HUB_JUDGES else name)


def _source(name: str, folder: Path) -> str:
    local = _local(name, folder)
    if not local.is_dir() and name not in HUB_JUDGES:
        raise CausalError(
            f"There is no judge in {local}. Put a model's folder there, or choose one of: "
            f"{', '.join(HUB_JUDGES)}."
        )
    return str(local) if local.is_dir() else name


@contextmanager
def _loading(name: str, folder: Path) -> Iterator[Any]:
    try:
        import transformers
    except ImportError as error:
        raise CausalError("The judge needs a package: pip install transformers.") from error
    try:
        yield transformers
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        needed = [name, SIGLIP_JUDGES[0]] if name in ANSWERING_JUDGES else [name]
        places = (
            f"from https://huggingface.co/{each} into {_local(each, folder).absolute()}"
            if each in HUB_JUDGES
            else f"into {_local(each, folder)} again"
            for each in needed
        )
        raise CausalError(
            f"The judge {name} could not be loaded ({type(error).__name__}). Download the .json, "
            f".model, .txt and .safetensors files {', and '.join(places)}. Edits and L1 scores "
            "work without a judge."
        ) from error
