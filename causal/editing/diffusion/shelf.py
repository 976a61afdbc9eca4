"""What the model has said of the sources, in a temporary file so that memory does not grow."""

import os
import tempfile
import weakref
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO

import torch
from torch import Tensor

from ...errors import CausalError


class Shelf:
    """A key holds all that its tensor depends on. The file goes when this object does."""

    def __init__(self) -> None:
        self._places: dict[Hashable, tuple[int, torch.Size]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def lacking(self, keys: Sequence[Hashable]) -> tuple[int, ...]:
        """The first position of each key that is not here yet."""
        firsts: dict[Hashable, int] = {}
        for at, key in enumerate(keys):
            firsts.setdefault(key, at)
        return tuple(at for key, at in firsts.items() if key not in self)

    def put(self, keys: Sequence[Hashable], rows: Tensor) -> None:
        with _explained():
            for key, row in zip(keys, rows.float().cpu().contiguous(), strict=True):
                place = self._file.seek(0, os.SEEK_END)
                self._file.write(row.numpy().data)
                self._file.flush()
                self._places[key] = place, row.shape

    def get(self, keys: Sequence[Hashable], device: torch.device | str = "cpu") -> Tensor:
        pinned = torch.device(device).type == "cuda"  # So that the copy does not wait for the GPU.
        shape = len(keys), *self._places[keys[0]][1]
        rows = torch.empty(shape, dtype=torch.float32, pin_memory=pinned)
        for key, row in zip(keys, rows.numpy(), strict=True):
            self._file.seek(self._places[key][0])
            self._file.readinto(row.data)  # type: ignore[attr-defined]
        return rows.to(device, non_blocking=pinned)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CausalError(
            f"The inversion cannot be kept in the temporary folder: {error.strerror}. Make room "
            "there, or set the TMPDIR variable to another folder."
        ) from error
