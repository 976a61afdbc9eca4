"""One edit as plain data: all that the plan hands to an editor."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

GENTLEST = -2  # the lowest strength step of a retry
DEEPEST = 4  # the highest


@dataclass(frozen=True)
class PlannedEdit:
    """What one variation of one picture should become, as values, prompts and an instruction."""

    picture: int = 0
    variation: int = 0
    facts: Mapping[str, str] = field(default_factory=dict)  # what the picture shows now
    change: Mapping[str, str] = field(default_factory=dict)
    drawn: Mapping[str, str] = field(default_factory=dict)  # the values drawn for consequences
    expected: Mapping[str, str] = field(default_factory=dict)  # all that the result should show
    source_prompt: str = ""
    target_prompt: str = ""
    absent: str = ""  # the words of what the result must not show, for a negative prompt
    instruction: str = ""
    seed: int = 0  # below 2**32; each picture, variation and attempt has its own
    rung: int = 0  # a retry's strength step: above 0 asks for a stronger edit, below 0 a gentler
    is_null: bool = False
    is_reversed: bool = False
    reverse_absent: str = field(default="", repr=False)
    reverse_instruction: str = field(default="", repr=False)
    null_instructions: tuple[str, str] = field(default=("", ""), repr=False)  # before, and after
    free: tuple[str, ...] = ()  # the consequences that are left to the editor
    replaces: "PlannedEdit | None" = field(default=None, repr=False)  # as drawn, if overridden

    @property
    def label(self) -> str:
        """The edit's name in reports: 2.1 is the second picture's first variation."""
        return f"{self.picture + 1}.{self.variation + 1}"

    @property
    def request(self) -> Hashable:
        """A key of what is asked of which picture. Variations with the same draws share it."""
        return self.picture, self.source_prompt, self.target_prompt, self.absent

    def values_with(self, changed: Collection[str]) -> dict[str, str]:
        """The values that the source's prompt names, with only these factors changed."""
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

    def for_attempt(self, attempt: int, strength_step: int = 0) -> "PlannedEdit":
        """The same edit with that attempt's seed. Attempt 0 is the first, and keeps this one."""
        seed = derived_seed(self.seed, attempt) if attempt else self.seed
        return replace(self, seed=seed, rung=strength_step)

    def _old(self, values: Mapping[str, str]) -> dict[str, str]:
        return {name: self.facts[name] for name in values if name in self.facts}


def derived_seed(seed: int, *key: int) -> int:
    """An independent 32-bit seed for each key."""
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


def picture_numbers(edits: Iterable[PlannedEdit]) -> list[int]:
    """The distinct numbers of these edits' pictures, in order."""
    return list(dict.fromkeys(edit.picture for edit in edits))


def noise_indices(edits: Iterable[PlannedEdit]) -> tuple[int, ...]:
    """For each edit, how many earlier edits ask the same. Each such number has its own noise.

    An overridden edit counts as the one that it replaces, so no other edit's noise changes.
    """
    counters: defaultdict[Hashable, count[int]] = defaultdict(count)
    return tuple(next(counters[(edit.replaces or edit).request]) for edit in edits)


def strength_step_name(step: int) -> str:
    """A strength step in words, such as "stronger 2"."""
    return f"{'stronger' if step > 0 else 'gentler'} {abs(step)}" if step else "as set"
