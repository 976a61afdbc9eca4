"""Caches in memory and on disk, so that a changed setting repeats no more work than it must."""

import os
import tempfile
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import IO, Any, TypeVar

import torch
from torch import Tensor

from ..errors import CausalError

T = TypeVar("T")


class IdentityKey:
    """A key that compares by identity through a weak reference, so it keeps no model alive."""

    def __init__(self, thing: Any) -> None:
        self._ref = weakref.ref(thing)

    def __eq__(self, other: object) -> bool:
        thing = self._ref()
        return isinstance(other, IdentityKey) and thing is not None and thing is other._ref()


class StageCache:
    """Keeps the last result of each named stage of a run."""

    def __init__(self) -> None:
        self._stages: dict[str, tuple[object, Any]] = {}

    def get(self, stage: str, key: object, make: Callable[[], T]) -> T:
        """The stage's result, made again only if `key`, which is all it depends on, has changed."""
        if stage not in self._stages or self._stages[stage][0] != key:
            self._stages.pop(stage, None)  # Free the old result before making the new one.
            self._stages[stage] = key, make()
        return self._stages[stage][1]


class DiskTensorCache:
    """Keeps tensors in a temporary file, so that memory does not grow with steps and rows."""

    def __init__(self) -> None:
        self._index: dict[Hashable, tuple[int, torch.Size]] = {}  # offsets in the file, and shapes

    def __contains__(self, key: Hashable) -> bool:
        return key in self._index

    def missing(self, keys: Sequence[Hashable]) -> tuple[int, ...]:
        """The position where each key that is not cached first occurs."""
        firsts: dict[Hashable, int] = {}
        for at, key in enumerate(keys):
            firsts.setdefault(key, at)
        return tuple(at for key, at in firsts.items() if key not in self)

    def put(self, keys: Sequence[Hashable], rows: Tensor) -> None:
        """Store each row under its key, which must hold all that the row depends on."""
        try:
            for key, row in zip(keys, rows.float().cpu().contiguous(), strict=True):
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(row.numpy().data)
                self._file.flush()
                self._index[key] = offset, row.shape
        except OSError as error:
            raise CausalError(
                f"The inversion cannot be kept in the temporary folder: {error.strerror}. Make "
                "room there, or set the TMPDIR variable to another folder."
            ) from error

    def get(self, keys: Sequence[Hashable], device: torch.device | str = "cpu") -> Tensor:
        """Read a batch with a row for each key."""
        pinned = torch.device(device).type == "cuda"  # so that the copy does not wait for the GPU
        shape = len(keys), *self._index[keys[0]][1]
        rows = torch.empty(shape, dtype=torch.float32, pin_memory=pinned)
        for key, row in zip(keys, rows.numpy(), strict=True):
            self._file.seek(self._index[key][0])
            self._file.readinto(row.data)  # type: ignore[attr-defined]
        return rows.to(device, non_blocking=pinned)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
