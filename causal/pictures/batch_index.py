"""Which pictures and variations a batch holds, and the noise that belongs to each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..errors import CausalError
from ..text.phrasing import pluralize


@dataclass(frozen=True)
class BatchIndex:
    """Some of the rows of a plan, which has `variations` rows for each picture in turn."""

    pictures: int
    variations: int
    indices: tuple[int, ...]
    attempt: int = 0
    picture_keys: tuple[int, ...] = ()  # what seeds each picture's noise; by default its position
    noise_indices: tuple[int, ...] = ()  # each row's noise in the plan; by default its variation

    @classmethod
    def of(cls, pictures: int, variations: int = 1) -> "BatchIndex":
        """The index of every row."""
        return cls(pictures, variations, tuple(range(pictures * variations)))

    def __len__(self) -> int:
        return len(self.indices)

    def __str__(self) -> str:
        return f"{pluralize(self.pictures, 'picture')} x {pluralize(self.variations, 'variation')}"

    @property
    def keys(self) -> list[tuple[int, int]]:
        """Each row's picture key and variation."""
        keys = self.picture_keys or range(self.pictures)
        return [(keys[at // self.variations], at % self.variations) for at in self.indices]

    @property
    def noise_keys(self) -> list[tuple[int, int, int]]:
        """What seeds each row's noise: its picture key, noise index and attempt."""
        rows = zip(self.indices, self.keys, strict=True)
        own = self.noise_indices
        return [(p, own[at] if own else v, self.attempt) for at, (p, v) in rows]

    def first_variations(self) -> "BatchIndex":
        """Replace each row by the first row of its picture, at the first attempt."""
        firsts = tuple(at - at % self.variations for at in self.indices)
        return replace(self, indices=firsts, attempt=0)

    def select(self, positions: Sequence[int]) -> "BatchIndex":
        """The rows at these positions of this index."""
        return replace(self, indices=tuple(self.indices[at] for at in positions))

    def pick(self, batch: Tensor, name: str) -> Tensor:
        """Each row's item, from a batch with one item in all, one per picture or one per row."""
        if len(batch) == 1 < self.pictures:
            return batch.expand(len(self), *batch.shape[1:])
        return batch[torch.tensor(self.positions_in(len(batch), name), dtype=torch.long)]

    def positions_in(self, count: int, name: str) -> list[int]:
        """The position of each row's item in a batch of this length. Errors give its `name`."""
        if count in (total := self.pictures * self.variations, self.pictures, 1):
            return [at * count // total for at in self.indices]
        raise CausalError(
            f"The {name} is a batch of {count}, but the edit has {self}. "
            "Give one for all, one for each picture, or one for each variation of each picture."
        )

    def noise(self, seed: int, like: Tensor, stream: int = 0) -> Iterator[Tensor]:
        """Yield endless batches of normal noise. Each `stream` is independent of the others.

        It is drawn on the CPU, so neither the device nor the other rows change a row's noise.
        """
        keys = [(*key, stream) if stream else key for key in self.noise_keys]
        sources = [np.random.default_rng(np.random.SeedSequence(seed, spawn_key=k)) for k in keys]
        while True:
            yield _draw_normal(sources, like)


def _draw_normal(sources: Sequence[np.random.Generator], like: Tensor) -> Tensor:
    # Pinned memory lets the copy join the GPU's queue without waiting for it.
    batch = torch.empty(like.shape, dtype=torch.float32, pin_memory=like.is_cuda)
    for source, row in zip(sources, batch.numpy(), strict=True):
        source.standard_normal(dtype=np.float32, out=row)
    return batch.to(like.device, non_blocking=like.is_cuda)
