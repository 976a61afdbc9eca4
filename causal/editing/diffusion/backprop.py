"""The slope in theta by backpropagation, as the paper has it. It stores a pass's activations."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

MEMORY_IN_ROWS = 8
"""A row that is backpropagated takes about the memory of so many that are not."""


def backpropagated(
    step: Callable[[Tensor], Tensor], theta: Tensor, pull: Callable[[Tensor], Tensor]
) -> Tensor:
    """The gradient of sum(pull * step(theta)) in theta, with the pull taken as a constant."""
    tensors = _OrdinaryTensors() if torch.is_inference_mode_enabled() else nullcontext()
    with torch.inference_mode(False), torch.enable_grad():
        theta = theta.detach().clone().requires_grad_()
        with tensors:
            offset = step(theta)
    direction = pull(offset.detach())
    with torch.inference_mode(False):
        return torch.autograd.grad(offset, theta, direction.clone())[0]


class _OrdinaryTensors(TorchFunctionMode):
    """ComfyUI makes its weights in inference mode, and autograd refuses to save such tensors.

    So each operation is handed ordinary tensors that share their memory.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ not in ("__get__", "__set__"):
            args, kwargs = tree_map_only(Tensor, _ordinary, (args, kwargs))
        return func(*args, **kwargs or {})


def _ordinary(tensor: Tensor) -> Tensor:
    if not tensor.is_inference():
        return tensor
    empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return empty.set_(tensor.untyped_storage(), *layout)
