"""Our networks under ComfyUI's memory management, which loads and offloads them."""

from collections.abc import Mapping, Sequence
from typing import Any

import comfy.model_management
import comfy.model_patcher
import torch
from torch import Tensor, nn

GIB = 2**30
LPIPS_BYTES_PER_PIXEL = 3000


def patcher(network: nn.Module) -> Any:
    manager = comfy.model_management
    return comfy.model_patcher.ModelPatcher(
        network, manager.get_torch_device(), manager.unet_offload_device()
    )


def judge_dtype() -> torch.dtype | None:
    """None leaves the choice for a CPU to the judge."""
    device = comfy.model_management.get_torch_device()
    if device.type == "cpu":
        return None
    return torch.bfloat16 if comfy.model_management.should_use_bf16(device) else torch.float32


class _Managed:
    def __init__(self, network: nn.Module) -> None:
        self.patcher = patcher(network)

    def loaded(self, working_memory: float) -> Any:
        """Whole, because plain torch layers cannot fetch offloaded weights as the host's can."""
        comfy.model_management.throw_exception_if_processing_interrupted()
        comfy.model_management.load_models_gpu([self.patcher], working_memory, force_full_load=True)
        return self.patcher.model


class ManagedJudge(_Managed):
    def weigh(self, pictures: Tensor, questions: Mapping[str, Any]) -> dict[str, Tensor]:
        """A few at a time, so that Cancel is heard."""
        found = [self.loaded(GIB).weigh(some, questions) for some in pictures.split(4)]
        return {name: torch.cat([each[name] for each in found]) for name in found[0]}

    def compare(self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]) -> Any:
        return self.loaded(GIB).compare(before, after, old, new)


class ManagedDistance(_Managed):
    def __call__(self, a: Tensor, b: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.loaded(LPIPS_BYTES_PER_PIXEL * a.shape[1] * a.shape[2])(a, b, mask)
