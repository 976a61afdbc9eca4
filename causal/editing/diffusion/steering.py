"""The prompts that a plan adds to its source and target: absent words and partial changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from .conditioning import Conditioning, stack


@dataclass(frozen=True, eq=False)
class RowSteering:
    """Every prompt here has one row, and equal texts share one object."""

    source: Conditioning
    target: Conditioning
    only: tuple[Conditioning, ...]
    """For each changed factor, the source with that factor alone changed."""
    all_but: tuple[Conditioning, ...]
    """For each changed factor, the source with all the others changed."""
    absent: Conditioning | None = None
    """The words of what the target must not show."""
    absent_before: Conditioning | None = None
    """The same for the source, which the reverse edit needs."""
    with_withheld: Conditioning | None = None
    """The source, naming what is absent from it and must stay so."""
    sought: tuple[Conditioning, ...] = ()
    """Like `only`, but also naming things to remove that the facts omit, so that they are found."""
    names: tuple[tuple[str, ...], ...] = (("the change",),)
    """For each of `only`, the factors that it changes."""
    things: tuple[int, ...] = ()
    """Which of `only` make a thing come or go, and so leave whatever it hangs on as it is."""

    def reverse(self) -> "RowSteering":
        ends = self.target, self.source, self.all_but, self.only
        return RowSteering(
            *ends, self.absent_before, self.absent, names=self.names, things=self.things
        )

    @property
    def mapped(self) -> tuple[Conditioning, ...]:
        """The prompts that each get a map: the changed factors, and then anything withheld."""
        factors = self.sought or self.only
        return (*factors, self.with_withheld) if self.with_withheld else factors

    def partial_prompts(self) -> tuple[Conditioning, ...]:
        return self.source, self.target, *self.only, *self.mapped, *self.all_but


@dataclass(frozen=True, eq=False)
class Steering:
    rows: tuple[RowSteering, ...]
    blank: Conditioning | None = None
    """The empty text, which absent words are measured against."""

    @classmethod
    def between(cls, source: Conditioning, target: Conditioning) -> "Steering":
        """For prompts that come from no plan: all that differs counts as one factor."""
        ends = ((source.row(at), target.row(at)) for at in range(len(source.context)))
        return cls(tuple(RowSteering(old, new, (new,), (old,)) for old, new in ends))

    @property
    def has_absent_words(self) -> bool:
        return any(row.absent is not None for row in self.rows)

    @property
    def sources(self) -> list[Conditioning]:
        return [row.source for row in self.rows]

    def select(self, indices: Sequence[int]) -> "Steering":
        return Steering(tuple(self.rows[index] for index in indices), self.blank)

    def reverse(self) -> "Steering":
        return Steering(tuple(row.reverse() for row in self.rows), self.blank)

    def absence_prompts(self) -> tuple[list[Conditioning], list[Conditioning]]:
        """For each row, the empty text and its absent words."""
        assert self.blank is not None
        return [self.blank] * len(self.rows), [row.absent or self.blank for row in self.rows]

    def added_to(self, negative: Conditioning) -> Conditioning:
        """A negative that has a row for each of ours, with each row's absent words appended."""

        def joined() -> Iterator[Conditioning]:
            for at, (blank, absent) in enumerate(zip(*self.absence_prompts(), strict=True)):
                own = negative.row(at)
                yield own if absent is blank else _appended(own, absent, blank)

        return stack(list(joined()))


def _appended(negative: Conditioning, absent: Conditioning, blank: Conditioning) -> Conditioning:
    """Tokens are joined as by Conditioning (Concat), and the pooled vector gains the words' part.

    An empty or zeroed negative is replaced, since it would only dilute the words.
    """
    context = negative.context
    if torch.equal(context, blank.context) or not context.any():
        return Conditioning(absent.context, absent.pooled, negative.extras)
    pooled = negative.pooled
    if pooled is not None and absent.pooled is not None and blank.pooled is not None:
        pooled = pooled + absent.pooled - blank.pooled
    return Conditioning(torch.cat([context, absent.context], 1), pooled, negative.extras)
