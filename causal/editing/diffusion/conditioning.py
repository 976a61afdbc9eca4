"""What the sampler is conditioned on: encoded prompts, and the stages that a plan steers it by."""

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

Theta = float | Tensor  # the blend from source prompt (0) to target (1): for all rows, or for each


@dataclass(frozen=True, eq=False)
class Conditioning:
    """Encoded prompts: one for all rows, one for each picture, or one for each row."""

    context: Tensor  # prompts x tokens x width
    pooled: Tensor | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)  # the back end's, such as a ControlNet
    lengths: tuple[int, ...] | None = None  # own token counts, if repeated to fill `context`
    windows: int = 1  # of 75 tokens, in which CLIP read the text; `pooled` is of the first

    @property
    def tokens(self) -> int:
        """The length of `context`."""
        return self.context.shape[1]

    @property
    def is_timed(self) -> bool:
        """Whether it applies to only some of the noise levels."""
        return self.extras.get("start_percent", 0) > 0 or self.extras.get("end_percent", 1) < 1

    @cached_property
    def digest(self) -> bytes:
        """A hash of the context and the pooled vector."""
        return digest_of(self.context, *([] if self.pooled is None else [self.pooled]))

    def pick(self, rows: BatchIndex) -> "Conditioning":
        """A prompt for each of these rows, at the shortest length that lets them share a batch."""
        pooled = None if self.pooled is None else rows.pick(self.pooled, "conditioning")
        if self.lengths is None:
            return Conditioning(rows.pick(self.context, "conditioning"), pooled, self.extras)
        return replace(stack([self.row(at) for at in self._positions(rows)]), pooled=pooled)

    def row(self, at: int) -> "Conditioning":
        """The prompt at this position, at its own length."""
        length = self.lengths[at] if self.lengths else self.tokens
        pooled = None if self.pooled is None else self.pooled[at % len(self.pooled)][None]
        return Conditioning(self.context[at : at + 1, :length], pooled, self.extras)

    def digests(self, rows: BatchIndex) -> list[bytes]:
        """A hash of each of these rows' prompts."""
        return [self._row_digests[at] for at in self._positions(rows)]

    def _positions(self, rows: BatchIndex) -> list[int]:
        return rows.positions_in(len(self.context), "conditioning")

    @cached_property
    def _row_digests(self) -> list[bytes]:
        return [self.row(at).digest for at in range(len(self.context))]


PromptPair = tuple[Conditioning, Conditioning]


def digest_of(*tensors: Tensor) -> bytes:
    """The SHA-256 of the tensors' values in fp32. It ignores their shapes."""
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.digest()


def same(a: Any, b: Any) -> bool:
    """Whether two values are equal, where dicts, lists and tuples may hold tensors."""
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return isinstance(a, Tensor) and isinstance(b, Tensor) and torch.equal(a, b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return a is b or a == b


def repeat_tokens(context: Tensor, tokens: int) -> Tensor:
    """Lengthen a context by repeating it, which leaves cross-attention as it is, unlike padding."""
    if context.shape[1] == tokens:
        return context
    return context.repeat(1, math.ceil(tokens / context.shape[1]), 1)[:, :tokens]


def stack(prompts: Sequence[Conditioning], tokens: int | None = None) -> Conditioning:
    """Batch single prompts that share their extras, repeating each to a common length."""
    lengths = tuple(prompt.tokens for prompt in prompts)
    tokens = tokens or math.lcm(*lengths)
    context = torch.cat([repeat_tokens(prompt.context, tokens) for prompt in prompts])
    pooled = [prompt.pooled for prompt in prompts if prompt.pooled is not None]
    own = None if set(lengths) == {tokens} else lengths
    return Conditioning(context, torch.cat(pooled) if pooled else None, prompts[0].extras, own)


def per_row(values: Theta, like: Tensor) -> Theta:
    """Shape one number for each row so that it broadcasts against `like`."""
    return values.view(-1, *[1] * (like.ndim - 1)) if isinstance(values, Tensor) else values


def is_exactly(theta: Theta, value: float) -> bool:
    """Whether all rows are known to have this theta, without reading it from the device."""
    return not isinstance(theta, Tensor) and theta == value


def mix(source: Tensor, target: Tensor, theta: Theta) -> Tensor:
    """Compute c + theta (c' - c) in fp32. It is exactly c where theta is 0 or the two agree."""
    source = source.float()
    return source + per_row(theta, source) * (target.float() - source)


def mix_tokens(source: Tensor, target: Tensor, theta: Theta) -> Tensor:
    """Blend two cross-attention contexts, which may differ in length."""
    tokens = math.lcm(source.shape[1], target.shape[1])
    return mix(repeat_tokens(source, tokens), repeat_tokens(target, tokens), theta)


class Kind(Enum):
    """What sort of change it is, which decides how it is made."""

    LIGHT = "light"  # light, weather or a season: by inversion, all over the picture
    ALTER = "alter"  # a quality, such as age or colour: by inversion, in its place
    ADD = "add"  # a thing comes: its place is drawn afresh
    REMOVE = "remove"  # a thing goes: likewise
    FREE = "free"  # its consequences are left to the model: by the paper's loop


THING_KINDS = (Kind.ADD, Kind.REMOVE)


@dataclass(frozen=True, eq=False)
class Change:
    """One or more factors that change in one place."""

    names: tuple[str, ...]
    kind: Kind
    contrast: PromptPair  # two prompts that differ only in these factors
    place: Place | None = None  # without one, it is where the model tells those prompts apart
    side: int = 0  # -1 if it is expected above the middle of its subject, and 1 if below


@dataclass(frozen=True, eq=False)
class Stage:
    """Changes that are made together, on the result of the stage before.

    Guidance leads from `against` toward `after`. A change that only drops words from the prompt is
    weak beside one that adds words, so guidance also leads away from any `lingering`, which is
    `after` with the dropped words left in.
    """

    changes: tuple[Change, ...]
    before: Conditioning
    after: Conditioning
    against: Conditioning  # `before`, and the words of anything that must not come
    lingering: Conditioning | None = None

    @property
    def kind(self) -> Kind:
        """The kind of its changes. A stage that both adds and removes things counts as adding."""
        kinds = [change.kind for change in self.changes]
        return Kind.ADD if Kind.ADD in kinds else kinds[0]

    @property
    def draws(self) -> bool:
        """Whether it draws its places afresh. Otherwise it edits by inversion."""
        return self.kind in THING_KINDS

    @property
    def is_alone(self) -> bool:
        """Whether it makes one change, with nothing else to bring or to withhold."""
        return len(self.changes) == 1 and self.against.digest == self.before.digest

    def reverse(self) -> "Stage":
        """The stage that undoes this one."""
        opposite = {Kind.ADD: Kind.REMOVE, Kind.REMOVE: Kind.ADD}
        changes = tuple(replace(c, kind=opposite.get(c.kind, c.kind)) for c in self.changes)
        return Stage(changes, self.after, self.before, self.after)


@dataclass(frozen=True, eq=False)
class RowSteering:
    """The prompts, stages and places of one row. Equal texts share one `Conditioning`."""

    source: Conditioning
    target: Conditioning
    stages: tuple[Stage, ...] = ()
    absent: Conditioning | None = None  # the words of what the target must not show
    absent_before: Conditioning | None = None  # the same for the source, for the reverse edit
    protected: tuple[Place, ...] = ()  # the places of things that stay
    left_empty: tuple[Place, ...] = ()  # those of things that stay away; a change's own place wins
    subject: PromptPair | None = None  # with and without the unplaced owner of the changing things

    @classmethod
    def between(cls, source: Conditioning, target: Conditioning) -> "RowSteering":
        """Steer between prompts that come from no plan: all that differs is one alteration."""
        change = Change(("the change",), Kind.ALTER, (source, target))
        return cls(source, target, (Stage((change,), source, target, source),))

    @property
    def changes(self) -> list[Change]:
        """The changes of all its stages."""
        return [change for stage in self.stages for change in stage.changes]

    def prompts(self) -> Iterator[Conditioning]:
        """Yield every prompt that describes the whole scene."""
        yield from (self.source, self.target, *(self.subject or ()))
        for stage in self.stages:
            yield from filter(None, (stage.before, stage.after, stage.against, stage.lingering))
            yield from (prompt for change in stage.changes for prompt in change.contrast)

    def reverse(self) -> "RowSteering":
        """The steering from the target back to the source."""
        stages = tuple(stage.reverse() for stage in reversed(self.stages))
        swapped = replace(self, absent=self.absent_before, absent_before=self.absent)
        return replace(swapped, source=self.target, target=self.source, stages=stages)

    def with_prompts(self, source: Conditioning, target: Conditioning) -> "RowSteering":
        """Adopt the prompts that reached the sampler, where other nodes have changed the plan's.

        With several stages, only a last one that draws takes the new target. One that inverts
        keeps the plan's prompts, or it would undo words that were added to source and target alike.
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
    """What a plan tells the sampler about each row, beyond the source and target prompts."""

    rows: tuple[RowSteering, ...]
    blank: Conditioning | None = None  # the empty text

    @cached_property
    def absent_words(self) -> tuple[list[Conditioning], list[Conditioning]] | None:
        """Each row's empty text, and each row's absent words. None if no row has any."""
        if self.blank is None or not any(row.absent for row in self.rows):
            return None
        return [self.blank] * len(self.rows), [row.absent or self.blank for row in self.rows]

    def with_absent_words(self, negative: Conditioning) -> Conditioning:
        """Append each row's absent words to its negative prompt, or replace an empty one."""
        prompts = [negative.row(at) for at in range(len(self.rows))]
        for at, (own, row) in enumerate(zip(prompts, self.rows, strict=True)):
            if row.absent and self.is_blank(own):
                prompts[at] = replace(row.absent, extras=own.extras)
            elif row.absent:
                prompts[at] = self.concat(own, row.absent)
        return stack(prompts)

    def is_blank(self, prompt: Conditioning) -> bool:
        """Whether a prompt is the empty text, or has been zeroed."""
        is_empty = self.blank is not None and torch.equal(prompt.context, self.blank.context)
        return is_empty or not prompt.context.any()

    def concat(self, prompt: Conditioning, words: Conditioning) -> Conditioning:
        """Join tokens as Conditioning (Concat) does. The pooled vector gains words minus blank."""
        pooled, blank = prompt.pooled, self.blank.pooled if self.blank else None
        if pooled is not None and words.pooled is not None and blank is not None:
            pooled = pooled + words.pooled - blank
        return Conditioning(torch.cat([prompt.context, words.context], 1), pooled, prompt.extras)
