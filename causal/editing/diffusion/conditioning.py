"""Encoded prompts, and the arithmetic that batches and blends them.

What a plan tells the sampler beside its two prompts: each change, its place and its stage.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ...pictures.batch_index import BatchIndex
from ...pictures.places import Place

MOST_REPEATS = 4
"""Of the longest prompt, to reach a common length. Unpadded prompts would need thousands."""

Theta = float | Tensor
"""The blend of two prompts: one number for all rows, or one for each."""


@dataclass(frozen=True, eq=False)
class Conditioning:
    context: Tensor
    """Rows x tokens x width. One row serves every row of an edit."""
    pooled: Tensor | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else the back end attaches, such as a ControlNet."""
    lengths: tuple[int, ...] | None = None
    """Each row's own token count, if rows were repeated to fill `context`."""
    windows: int = 1
    """How many windows of 75 tokens CLIP read the text in. The pooled vector is of the first."""

    @property
    def tokens(self) -> int:
        return self.context.shape[1]

    @property
    def is_timed(self) -> bool:
        """Whether it applies to only some of the noise levels."""
        return self.extras.get("start_percent", 0) > 0 or self.extras.get("end_percent", 1) < 1

    def pick(self, rows: BatchIndex) -> "Conditioning":
        """The prompts of these rows, repeated no further than they need to share a batch."""
        pooled = None if self.pooled is None else rows.pick(self.pooled, "conditioning")
        context = rows.pick(self.context, "conditioning")
        if self.lengths is None:
            return Conditioning(context, pooled, self.extras)
        lengths = tuple(rows.pick(torch.tensor(self.lengths), "conditioning").tolist())
        own = [row[None, :length] for row, length in zip(context, lengths, strict=True)]
        context = torch.cat([repeat_tokens(row, math.lcm(*lengths)) for row in own])
        return Conditioning(context, pooled, self.extras, lengths)

    def row(self, at: int) -> "Conditioning":
        """One row at its own length."""
        length = self.lengths[at] if self.lengths else self.tokens
        pooled = None if self.pooled is None else self.pooled[at % len(self.pooled)][None]
        return Conditioning(self.context[at : at + 1, :length], pooled, self.extras)

    @cached_property
    def digest(self) -> bytes:
        """Of its tokens and its pooled vector."""
        return digest_of(self.context, *([] if self.pooled is None else [self.pooled]))

    def digests(self, rows: BatchIndex) -> list[bytes]:
        """Of the prompt of each of these rows."""
        positions = rows.pick(torch.arange(len(self.context)), "conditioning")
        return [self._row_digests[at] for at in positions.tolist()]

    @cached_property
    def _row_digests(self) -> list[bytes]:
        return [self.row(at).digest for at in range(len(self.context))]


def digest_of(*tensors: Tensor) -> bytes:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.digest()


def same(a: Any, b: Any) -> bool:
    """Equality of extras, which may hold tensors at any depth."""
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return isinstance(a, Tensor) and isinstance(b, Tensor) and torch.equal(a, b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return a is b or a == b


def common_length(*prompts: Conditioning) -> int:
    """The least common multiple of the token counts or, if that is too long, the largest."""
    counts = [prompt.tokens for prompt in prompts]
    whole = math.lcm(*counts)
    return whole if whole <= MOST_REPEATS * max(counts) else max(counts)


def repeat_tokens(context: Tensor, tokens: int) -> Tensor:
    """Lengthen a context by repeats, which leave cross-attention unchanged, unlike padding."""
    if context.shape[1] == tokens:
        return context
    return context.repeat(1, math.ceil(tokens / context.shape[1]), 1)[:, :tokens]


def stack(prompts: Sequence[Conditioning], tokens: int | None = None) -> Conditioning:
    """One prompt with a row for each of these, which have one row and share their extras."""
    lengths = tuple(prompt.tokens for prompt in prompts)
    tokens = tokens or math.lcm(*lengths)
    pooled = [prompt.pooled for prompt in prompts if prompt.pooled is not None]
    return Conditioning(
        torch.cat([repeat_tokens(prompt.context, tokens) for prompt in prompts]),
        torch.cat(pooled) if pooled else None,
        prompts[0].extras,
        None if set(lengths) == {tokens} else lengths,
    )


def per_row(values: Theta, like: Tensor) -> Theta:
    """One number a row, shaped to multiply `like`."""
    return values.view(-1, *[1] * (like.ndim - 1)) if isinstance(values, Tensor) else values


def is_exactly(theta: Theta, value: float) -> bool:
    """Whether all rows are known to have this theta, without reading it from the device."""
    return not isinstance(theta, Tensor) and theta == value


def mix(source: Tensor, target: Tensor, theta: Theta) -> Tensor:
    """c + theta (c' - c) in fp32: exactly c where theta is 0 or the two agree."""
    source = source.float()
    return source + per_row(theta, source) * (target.float() - source)


def mix_tokens(source: Tensor, target: Tensor, theta: Theta) -> Tensor:
    """`mix` for contexts that cross-attention reads, which may differ in length."""
    tokens = math.lcm(source.shape[1], target.shape[1])
    return mix(repeat_tokens(source, tokens), repeat_tokens(target, tokens), theta)


class Kind(Enum):
    """How a change is made."""

    LIGHT = "light"
    """Light, weather or a season: by inversion, all over the picture."""
    ALTER = "alter"
    """A quality of something that stays, such as its age or colour: by inversion, in its place."""
    ADD = "add"
    REMOVE = "remove"
    """A thing comes or goes: its place is drawn afresh."""
    FREE = "free"
    """Its consequences are left to the model, and may show anywhere: as in the paper."""


THING_KINDS = (Kind.ADD, Kind.REMOVE)
"""Those whose places are drawn afresh."""

PromptPair = tuple[Conditioning, Conditioning]


@dataclass(frozen=True, eq=False)
class Change:
    names: tuple[str, ...]
    """The factors that it changes."""
    kind: Kind
    contrast: PromptPair
    """Two prompts that differ only in these factors, which give its map."""
    place: Place | None = None
    """Without one, the map gives it."""
    side: int = 0
    """-1 if the library expects it above the middle of its subject, 1 if below, and otherwise 0."""

    def reverse(self) -> "Change":
        opposite = {Kind.ADD: Kind.REMOVE, Kind.REMOVE: Kind.ADD}
        return replace(self, kind=opposite.get(self.kind, self.kind))


@dataclass(frozen=True, eq=False)
class Stage:
    """Changes that are made together, on the picture that the stage before has left."""

    changes: tuple[Change, ...]
    before: Conditioning
    after: Conditioning
    against: Conditioning
    """What guidance leads away from: `before`, and the words of anything that must not come."""
    lingering: Conditioning | None = None
    """`after`, but with the words that only go. Guidance leads away from this as well, since the
    words of a bolder change would drown theirs."""

    @property
    def kind(self) -> Kind:
        """Things that come and things that go share a stage, which counts as adding."""
        kinds = [change.kind for change in self.changes]
        return Kind.ADD if Kind.ADD in kinds else kinds[0]

    @property
    def draws(self) -> bool:
        return self.kind in THING_KINDS

    def reverse(self) -> "Stage":
        changes = tuple(change.reverse() for change in self.changes)
        return Stage(changes, self.after, self.before, self.after)


@dataclass(frozen=True, eq=False)
class RowSteering:
    """Every prompt here has one row, and equal texts share one object."""

    source: Conditioning
    target: Conditioning
    stages: tuple[Stage, ...] = ()
    absent: Conditioning | None = None
    """The words of what the target must not show."""
    absent_before: Conditioning | None = None
    """The same for the source, which the reverse edit needs."""
    protected: tuple[Place, ...] = ()
    """The places of things that stay."""
    left_empty: tuple[Place, ...] = ()
    """The places of things that stay away. They give way to a change's own place."""
    subject: PromptPair | None = None
    """With and without whatever the changing things hang on, if that stays and has no place."""

    @classmethod
    def between(cls, source: Conditioning, target: Conditioning) -> "RowSteering":
        """For prompts that come from no plan: all that differs counts as one change."""
        change = Change(("the change",), Kind.ALTER, (source, target))
        return cls(source, target, (Stage((change,), source, target, source),))

    @property
    def changes(self) -> list[Change]:
        return [change for stage in self.stages for change in stage.changes]

    def reverse(self) -> "RowSteering":
        return replace(
            self,
            source=self.target,
            target=self.source,
            stages=tuple(stage.reverse() for stage in reversed(self.stages)),
            absent=self.absent_before,
            absent_before=self.absent,
        )

    def prompts(self) -> Iterator[Conditioning]:
        yield from (self.source, self.target, *(self.subject or ()))
        yield from (p for stage in self.stages for p in (stage.before, stage.after, stage.against))
        yield from (stage.lingering for stage in self.stages if stage.lingering)
        yield from (prompt for change in self.changes for prompt in change.contrast)

    def as_wired(self, source: Conditioning, target: Conditioning) -> "RowSteering":
        """With the prompts that reached the sampler, if other nodes have changed the plan's own.

        A stage between the two keeps the plan's on both sides, lest it undo what they share.
        """
        if (source.digest, target.digest) == (self.source.digest, self.target.digest):
            return self
        if not self.stages:
            return RowSteering.between(source, target)
        *earlier, last = self.stages
        if not earlier:
            last = replace(last, before=source, after=target, against=source)
        return replace(self, stages=(*earlier, replace(last, after=target) if last.draws else last))


@dataclass(frozen=True, eq=False)
class Steering:
    rows: tuple[RowSteering, ...]
    blank: Conditioning | None = None
    """The empty text, which absent words are measured against."""

    @property
    def has_absent_words(self) -> bool:
        return any(row.absent is not None for row in self.rows)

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

        def each() -> Iterator[Conditioning]:
            for at, (blank, absent) in enumerate(zip(*self.absence_prompts(), strict=True)):
                own = negative.row(at)
                if absent is blank:
                    yield own
                elif self.is_blank(own):  # It would only dilute the words.
                    yield replace(absent, extras=own.extras)
                else:
                    yield self.joined(own, absent)

        return stack(list(each()))

    def is_blank(self, prompt: Conditioning) -> bool:
        """Whether it is the empty text, or has been zeroed."""
        is_empty = self.blank is not None and torch.equal(prompt.context, self.blank.context)
        return is_empty or not prompt.context.any()

    def joined(self, prompt: Conditioning, words: Conditioning) -> Conditioning:
        """Tokens are joined as by Conditioning (Concat). The pooled vector gains the words'."""
        pooled, blank = prompt.pooled, self.blank.pooled if self.blank else None
        if pooled is not None and words.pooled is not None and blank is not None:
            pooled = pooled + words.pooled - blank
        return Conditioning(torch.cat([prompt.context, words.context], 1), pooled, prompt.extras)
