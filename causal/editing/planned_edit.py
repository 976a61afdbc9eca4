"""One edit as plain data: all that the plan hands to an editor.

How much stronger or gentler than the first attempt a retry is asked to be.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np


@dataclass(frozen=True)
class PlannedEdit:
    """What one variation of one picture should become, as values, prompts and an instruction."""

    picture: int = 0
    variation: int = 0
    facts: Mapping[str, str] = field(default_factory=dict)
    """What the picture shows now."""
    change: Mapping[str, str] = field(default_factory=dict)
    drawn: Mapping[str, str] = field(default_factory=dict)
    """The values that the change's consequences take in this variation."""
    expected: Mapping[str, str] = field(default_factory=dict)
    """All that the edited picture should show: the change, what stays, and the drawn values."""
    source_prompt: str = ""
    target_prompt: str = ""
    absent: str = ""
    """The words of what the edit must not show, for a negative prompt."""
    instruction: str = ""
    seed: int = 0
    """Below 2**32. Each picture, variation and attempt has its own."""
    rung: int = 0
    """On a retry, above 0 asks for a stronger edit than the first, and below 0 a gentler one."""
    is_null: bool = False
    is_reversed: bool = False
    reverse_absent: str = field(default="", repr=False)
    reverse_instruction: str = field(default="", repr=False)
    null_instructions: tuple[str, str] = field(default=("", ""), repr=False)
    """For the picture before this edit, and after it."""
    free: tuple[str, ...] = ()
    """The consequences that are left to the editor. Any others that are not drawn stay."""
    replaces: "PlannedEdit | None" = field(default=None, repr=False)
    """The edit as it was drawn, if a user has chosen other consequences."""

    @property
    def label(self) -> str:
        """As reports name it: 2.1 is the second picture's first variation."""
        return f"{self.picture + 1}.{self.variation + 1}"

    @property
    def request(self) -> Hashable:
        """What is asked of which picture. Variations with the same draws have the same."""
        return self.picture, self.source_prompt, self.target_prompt, self.absent

    def values_with(self, changed: Collection[str]) -> dict[str, str]:
        """What the source's prompt names, with only these factors as they are in the target."""
        values = {n: value for n, value in self.facts.items() if n not in {*changed, *self.free}}
        return values | {n: value for n, value in self.expected.items() if n in changed}

    def null(self) -> "PlannedEdit":
        """The edit that asks for no change: f(x, old, old)."""
        idle = self.null_instructions[0]
        return replace(
            self,
            change=self._old(self.change),
            drawn=self._old(self.drawn),
            expected=self.facts,
            target_prompt=self.source_prompt,
            absent="",
            instruction=idle,
            is_null=True,
            reverse_absent="",
            reverse_instruction=idle,
            null_instructions=(idle, idle),
        )

    def reverse(self) -> "PlannedEdit":
        """The edit that takes this one's result back: f(x, new, old)."""
        if self.is_null:
            return self
        return replace(
            self,
            facts=self.expected,
            change=self._old(self.change),
            drawn=self._old(self.drawn),
            expected=self.facts,
            source_prompt=self.target_prompt,
            target_prompt=self.source_prompt,
            absent=self.reverse_absent,
            instruction=self.reverse_instruction,
            is_reversed=not self.is_reversed,
            reverse_absent=self.absent,
            reverse_instruction=self.instruction,
            null_instructions=self.null_instructions[::-1],
        )

    def for_attempt(self, attempt: int, rung: int = 0) -> "PlannedEdit":
        """The same edit with that attempt's seed. Attempt 0 is the first, and keeps this one."""
        seed = derived_seed(self.seed, attempt) if attempt else self.seed
        return replace(self, seed=seed, rung=rung)

    def _old(self, values: Mapping[str, str]) -> dict[str, str]:
        return {name: self.facts[name] for name in values if name in self.facts}


def derived_seed(seed: int, *key: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


def picture_numbers(edits: Iterable[PlannedEdit]) -> list[int]:
    """The pictures that these edits are of, each once and in order."""
    return list(dict.fromkeys(edit.picture for edit in edits))


def takes_of(edits: Iterable[PlannedEdit]) -> tuple[int, ...]:
    """For each edit, how many before it ask the same. Only such edits need noise of their own.

    They are counted as they were drawn, so that switching one leaves every edit its noise.
    """
    counters: defaultdict[Hashable, count[int]] = defaultdict(count)
    return tuple(next(counters[(edit.replaces or edit).request]) for edit in edits)


GENTLEST, DEEPEST = -2, 4


def rung_name(rung: int) -> str:
    return f"{'stronger' if rung > 0 else 'gentler'} {abs(rung)}" if rung else "as set"
