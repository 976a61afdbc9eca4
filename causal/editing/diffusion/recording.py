"""An inversion's estimates, kept in a temporary file so that memory does not grow with them."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ...errors import CausalError

FLOAT_BYTES = 4


class Recording:
    """D_i for every step and row. The file has no name, and goes when this object does."""

    def __init__(self, shape: torch.Size) -> None:
        """`shape` is that of all the rows' latents."""
        self._rows, self._latent_shape = shape[0], shape[1:]
        with _explained():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, step: int, rows: range, denoised: Tensor) -> None:
        self._seek(step, rows.start)
        with _explained():
            self._file.write(denoised.float().cpu().contiguous().numpy().data)
            self._file.flush()

    def read(self, step: int, rows: range, device: torch.device | str = "cpu") -> Tensor:
        pinned = torch.device(device).type == "cuda"  # So that the copy does not wait for the GPU.
        shape = len(rows), *self._latent_shape
        denoised = torch.empty(shape, dtype=torch.float32, pin_memory=pinned)
        self._seek(step, rows.start)
        self._file.readinto(denoised.numpy().data)
        return denoised.to(device, non_blocking=pinned)

    def _seek(self, step: int, row: int) -> None:
        self._file.seek((step * self._rows + row) * math.prod(self._latent_shape) * FLOAT_BYTES)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CausalError(
            f"The inversion cannot be kept in the temporary folder: {error.strerror}. Make room "
            "there, or set the TMPDIR variable to another folder."
        ) from error
