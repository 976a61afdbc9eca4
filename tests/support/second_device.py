"""A second device with real numbers: CPU data that says it is on "meta", and refuses to mix.

Like a GPU, it raises when its tensors meet the CPU's, or are handed to numpy.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = torch.device("meta")
aten = torch.ops.aten
TAKE_CPU_INDICES = (aten.index.Tensor, aten.index_put_.default)


class Far(torch.Tensor):
    def __new__(cls, data):
        layout = {"strides": data.stride(), "storage_offset": data.storage_offset()}
        far = torch.Tensor._make_wrapper_subclass(
            cls, data.shape, dtype=data.dtype, device=DEVICE, **layout
        )
        far.near = data
        return far

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})

    def tolist(self):
        return self.near.tolist()

    def __repr__(self):
        return f"Far({self.near})"


def _near(value):
    return value.near if isinstance(value, Far) else value


def _mapped(change, value):
    """An operator's values nest only in lists. torch's general tree_map is far slower."""
    if type(value) in (list, tuple):
        return type(value)([_mapped(change, each) for each in value])
    return change(value) if isinstance(value, torch.Tensor) else value


def _run(function, args, kwargs):
    tensors = []
    _mapped(tensors.append, (args, list(kwargs.values())))
    takes_far = gives_far = any(isinstance(each, Far) for each in tensors)
    if kwargs.get("device") is not None:
        gives_far = torch.device(kwargs["device"]).type == DEVICE.type
        kwargs = kwargs | {"device": torch.device("cpu")}
    if function is aten.copy_.default:
        gives_far = isinstance(args[0], Far)
    elif takes_far and not (function in TAKE_CPU_INDICES and isinstance(args[0], Far)):
        near = [each for each in tensors if each.ndim and not isinstance(each, Far)]
        if near:
            raise RuntimeError(f"Expected all tensors to be on the same device: {function}")
    result = function(*_mapped(_near, args), **{k: _mapped(_near, v) for k, v in kwargs.items()})
    if function._schema.is_mutable and args and result is _near(args[0]):
        return args[0]
    return _mapped(Far, result) if gives_far else result


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


class _Lists(TorchFunctionMode):
    """torch drops the data of lists that it turns into tensors on "meta", so turn them first."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.__getitem__:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            turned = (torch.tensor(i) if isinstance(i, list | range) else i for i in index)
            args = args[0], tuple(turned)
        if function is torch.tensor and str(kwargs.get("device")) == DEVICE.type:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return function(*args, **kwargs)


@contextmanager
def second_device():
    overwrites = torch.__future__.get_overwrite_module_params_on_conversion()
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    try:
        with torch.inference_mode(False), torch.no_grad(), _Lists(), _Operators():
            yield DEVICE
    finally:
        torch.__future__.set_overwrite_module_params_on_conversion(overwrites)
