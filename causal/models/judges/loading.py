"""Loading a judge from a folder, or from the fixed list of those that may be downloaded."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ...errors import CausalError
from ...judging.judge import Judge
from ..diffusers_backend import JudgeOnCard
from ..pretrained import MODELS, NotLoaded, load_whole, loading, place_of
from .catalogue import ANSWERING_JUDGES, HUB_JUDGES, SIGLIP_JUDGES
from .siglip import PATCH_MODEL, Patches, SiglipJudge
from .vlm import KINDS, Answerer, AnsweringJudge, Weights

WEIGHTS = {"SmolVLM-256M-Instruct": Weights(0.47, 0.54, -0.51)}
"""For the models that need others than the default judge's. docs/checking.md has the method."""


def load_judge(name: str = ANSWERING_JUDGES[0], folder: str | Path = MODELS) -> Judge:
    """`name` is a model's folder inside `folder`, or one of `HUB_JUDGES`.

    A listed judge is downloaded only if `folder` has no copy of it. It runs on the GPU, if any.
    """
    has_card, dtype = torch.cuda.is_available(), None
    if has_card:
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = torch.bfloat16 if has_bf16 else torch.float32
    judge = judge_on_cpu(name, [Path(folder)], dtype)
    for text in judge.warnings:
        logging.getLogger(__name__).warning(text)
    if not has_card:
        return judge
    return JudgeOnCard(judge, torch.device("cuda", torch.cuda.current_device()))


def load_siglip(name: str = SIGLIP_JUDGES[0], folder: str | Path = MODELS) -> Judge:
    """As `load_judge`, with SigLIP alone as the default."""
    return load_judge(name, folder)


def judge_on_cpu(name: str, folders: Sequence[Path], dtype: torch.dtype | None = None) -> Any:
    """Each model comes from the first of the folders that holds it."""
    if name not in HUB_JUDGES and not (local := place_of(name, folders)).is_dir():
        raise CausalError(
            f"There is no judge in {local}. Put a model's folder there, or choose one of: "
            f"{', '.join(HUB_JUDGES)}."
        )
    needed = [name, SIGLIP_JUDGES[0]] if name in ANSWERING_JUDGES else [name]
    with loading("The judge", needed, folders) as (transformers, source):
        kind = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False).model_type
        is_siglip = kind in ("siglip", "siglip2")
        if is_siglip:
            network = load_whole(transformers.AutoModel, source).float()
            network.vision_model.to(dtype or _cpu_dtype())
            processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
        elif kind in KINDS:
            network = load_whole(transformers.AutoModelForImageTextToText, source)
            network.to(dtype or _cpu_dtype())
            processor = transformers.Idefics3Processor.from_pretrained(source)
        else:
            raise CausalError(
                f"{source} holds a {kind} model. Use a SmolVLM one, or a SigLIP one with its text "
                "and picture halves."
            )
    if is_siglip:
        return SiglipJudge(network, processor, *_patches(folders))
    siglip = judge_on_cpu(SIGLIP_JUDGES[0], folders, dtype)
    weights = WEIGHTS.get(Path(name).name, Weights())
    return AnsweringJudge(Answerer(network, processor), siglip, weights)


def _patches(folders: Sequence[Path]) -> tuple[Patches | None, list[str]]:
    """The model, or else a warning."""
    try:
        with loading("DINOv2", [PATCH_MODEL], folders) as (transformers, source):
            return Patches(load_whole(transformers.AutoModel, source).float()), []
    except NotLoaded as error:
        return None, [f"Stray change is checked by outlines and colours alone. {error}"]


def _cpu_dtype() -> torch.dtype:
    """bf16 halves the time on a CPU that has it, and multiplies it on one that does not."""
    has_it = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if has_it else torch.float32
