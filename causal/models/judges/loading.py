"""Loading a judge from a folder or from the fixed list, and sharing a GPU with it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import CausalError
from ...judging.judge import CaptioningJudge, Judge, LocatingJudge, PatchComparison, Question
from ...pictures.places import Rect
from ..model import LOADED_UNETS, weight_bytes
from ..pretrained import MODELS, NotLoaded, load_whole, loading, place_of
from . import ANSWERING_JUDGES, HUB_JUDGES, SIGLIP_JUDGES
from .siglip import DINO_MODEL, PatchDistance, SiglipJudge
from .vlm import AnsweringJudge, Calibration, YesNoModel

_VLM_TYPES = ("idefics3", "smolvlm")  # their prompts are known to be a picture and then a question
# Fitted in the same way as the default calibration, which docs/research/scores.md describes.
_CALIBRATIONS = {"SmolVLM-256M-Instruct": Calibration(0.47, 0.54, -0.51)}
_JUDGE_WORKSPACE_BYTES = 2**30
_EDIT_WORKSPACE_BYTES = 8 * 2**30  # for SDXL's largest batch, or for decoding a picture untiled


def load_judge(name: str = ANSWERING_JUDGES[0], folder: str | Path = MODELS) -> Judge:
    """Load a judge of photographs: a model's folder inside `folder`, or one of `HUB_JUDGES`.

    A listed judge is downloaded only if `folder` has no copy of it. It runs on the GPU, if any.
    """
    has_gpu, dtype = torch.cuda.is_available(), None
    if has_gpu:
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = torch.bfloat16 if has_bf16 else torch.float32
    judge = judge_on_cpu(name, [Path(folder)], dtype)
    for text in judge.warnings:
        logging.getLogger(__name__).warning(text)
    return GpuJudge(judge, torch.device("cuda", torch.cuda.current_device())) if has_gpu else judge


def load_siglip(name: str = SIGLIP_JUDGES[0], folder: str | Path = MODELS) -> Judge:
    """Load a judge as `load_judge` does, with SigLIP alone as the default."""
    return load_judge(name, folder)


def judge_on_cpu(name: str, folders: Sequence[Path], dtype: torch.dtype | None = None) -> Any:
    """Load a judge onto the CPU. Each of its models comes from the first folder that holds it."""
    if name not in HUB_JUDGES and not (local := place_of(name, folders)).is_dir():
        raise CausalError(
            f"There is no judge in {local}. Put a model's folder there, or choose one of: "
            f"{', '.join(HUB_JUDGES)}."
        )
    # bf16 halves the time on a CPU that has it, and multiplies it on one that does not.
    has_bf16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    dtype = dtype or (torch.bfloat16 if has_bf16 else torch.float32)
    needed = [name, SIGLIP_JUDGES[0]] if name in ANSWERING_JUDGES else [name]
    with loading("The judge", needed, folders) as (transformers, source):
        kind = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False).model_type
        if kind in ("siglip", "siglip2"):
            network = load_whole(transformers.AutoModel, source).float()
            network.vision_model.to(dtype)
            processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
            return SiglipJudge(network, processor, *_load_dino(folders))
        if kind not in _VLM_TYPES:
            raise CausalError(
                f"{source} holds a {kind} model. Use a SmolVLM one, or a SigLIP one with its text "
                "and picture halves."
            )
        network = load_whole(transformers.AutoModelForImageTextToText, source).to(dtype)
        vlm = YesNoModel(network, transformers.Idefics3Processor.from_pretrained(source))
    siglip = judge_on_cpu(SIGLIP_JUDGES[0], folders, dtype)
    return AnsweringJudge(vlm, siglip, _CALIBRATIONS.get(Path(name).name, Calibration()), folders)


def _load_dino(folders: Sequence[Path]) -> tuple[PatchDistance | None, list[str]]:
    """The model, or else a warning."""
    try:
        with loading("DINOv2", [DINO_MODEL], folders) as (transformers, source):
            return PatchDistance(load_whole(transformers.AutoModel, source).float()), []
    except NotLoaded as error:
        return None, [f"Stray change is checked by outlines and colours alone. {error}"]


@dataclass(frozen=True, eq=False)
class GpuJudge:
    """Runs a judge on a GPU outside ComfyUI, taking turns with the UNet if both do not fit.

    That is planned from the free memory, since a full GPU on Windows only becomes very slow.
    """

    judge: Any
    device: torch.device

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """Run `Judge.weigh` on the GPU."""
        with self._on_gpu():
            return self.judge.weigh(pictures, questions)

    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> PatchComparison:
        """Run the judge's `compare` on the GPU."""
        with self._on_gpu():
            return self.judge.compare(before, after, old, new)

    def caption(self, picture: Tensor) -> str:
        """Run the judge's `caption` on the GPU, if it has one."""
        with self._on_gpu():
            return self.judge.caption(picture) if isinstance(self.judge, CaptioningJudge) else ""

    def locate(self, picture: Tensor, words: str) -> Sequence[Rect]:
        """Run the judge's `locate`, if it has one. The detector stays on the CPU."""
        return self.judge.locate(picture, words) if isinstance(self.judge, LocatingJudge) else ()

    @contextmanager
    def _on_gpu(self) -> Iterator[None]:
        evicted = self._make_room()
        try:
            yield
        finally:
            if evicted or self._free_bytes() < _EDIT_WORKSPACE_BYTES:
                self.judge.cpu()
            for unet in evicted:
                unet.to(self.device)

    def _make_room(self) -> list[nn.Module]:
        """Move the judge to the GPU, if it can fit. Returns the UNets that were moved off."""
        if next(self.judge.parameters()).device == self.device:
            return []
        lacking = weight_bytes(self.judge) + _JUDGE_WORKSPACE_BYTES - self._free_bytes()
        evicted = [unet for unet in LOADED_UNETS if lacking > 0 and unet.device == self.device]
        if lacking > sum(map(weight_bytes, evicted)):
            return []
        for unet in evicted:
            unet.cpu()
        self.judge.to(self.device)
        return evicted

    def _free_bytes(self) -> int:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self.device)[0]
