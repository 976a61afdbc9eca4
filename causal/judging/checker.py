"""Holding the edits of some pictures to their plan, attempt after attempt.

Judging a photograph's edit by how far it moved the judge from the source.

A judge of photographs is often unsure of both pictures, and still right about which is the rainier.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..graph import Factor, Graph
from ..numeric import number_text
from ..pictures.registration import is_small
from ..planning.plan import Plan
from ..planning.roles import Role
from .asked import Asked, is_solid, is_wide
from .judge import SURE, Compares, Judge, Reading, Readings, ask
from .questions import read
from .stray import Stray, find_stray, where_to_stay
from .verdict import UNCHANGED, Check, Verdict, verdicts

RISE, NO_RISE = 1.5, 1.0
"""In log odds. From the first a change is confirmed, and below the second it was not made."""
STEP = 0.5
"""Both, for a number or a degree, where the same thing is in both pictures."""
STILL_THE_OLD, PLAINLY_NOT = -4.0, 0.03
"""Log odds below which no rise confirms a change; a chance below which a faint thing is missing."""
FLIP = 4.0
"""The fall that shows that something which should stay has changed."""
IN_ORDER = "as planned"
SMALL_THING = 0.3
"""A change that covers less of the picture, with a margin, is also looked at by itself."""

_DEGREE = re.compile(
    r"(?:(?P<less>only slightly|less|fewer)|very|more|"
    r"(?P<of_air>(?P<thin>thinner|lighter|weaker|fainter)|thicker|heavier|denser|stronger)) "
    r"(?P<what>.+)",
    re.I,
)
"""Thinner fog is less fog, but thinner eyebrows are no fewer."""


class Pair(NamedTuple):
    """One factor in the source and in the edit."""

    before: Reading
    after: Reading

    def rise(self, new: str, old: str | None) -> float:
        return _odds(self.after, new, old) - _odds(self.before, new, old)


class Comparer(NamedTuple):
    judge: Judge
    graph: Graph
    edit: PlannedEdit
    source: Tensor
    picture: Tensor
    stray: Stray

    def __call__(self, check: Check, before: Readings, after: Readings) -> Check:
        """The check again, by comparison."""
        name, factor = check.factor, self.graph.factors[check.factor]
        if check.expected is None:
            return check
        if (
            check.rule is not Role.STAYS
            and (rise := self._in_order(factor, check.expected)) is not None
        ):
            return replace(check, passed=rise >= STEP, seen=IN_ORDER if rise >= STEP else UNCHANGED)
        if name not in before or name not in after or factor.scale:
            return check
        pair = Pair(before[name], after[name])
        passed = self._decide(check, pair)
        if not passed and self._is_a_change(check) and (close := self._close_up(name)):
            passed = self._decide(check, close) or passed
        if passed is False and check.rule is Role.FOLLOWS and self._lacks_a_condition(factor):
            passed = None
        return _settled(check, passed)

    def _lacks_a_condition(self, factor: Factor) -> bool:
        """No umbrella is missing if the judge sees nobody to hold one."""
        there = {name for name in factor.causes if self.edit.facts.get(name) == "yes"}
        (seen,) = read(self.judge, [self.picture], self.graph, there - self.edit.change.keys())
        return any(reading.denies("yes") for reading in seen.values())

    def _is_a_change(self, check: Check) -> bool:
        return check.rule is Role.SET or (check.rule is Role.FOLLOWS and self._is_solid(check))

    def _is_solid(self, check: Check) -> bool:
        factor = self.graph.factors[check.factor]
        return any(is_solid(factor.words(value)) for value in factor.values)

    def _decide(self, check: Check, pair: Pair) -> bool | None:
        new, old = check.expected or "", self.edit.facts.get(check.factor)
        rise, chance = pair.rise(new, old), pair.after.chances[new]
        if check.rule is Role.SET and new != old:
            is_there = _odds(pair.after, new, old) > STILL_THE_OLD
            return False if rise < NO_RISE else True if rise >= RISE and is_there else None
        if chance >= SURE or (rise >= RISE and chance >= 0.5):
            return True
        if check.already_shown or check.rule is Role.STAYS:
            can_intrude = check.rule is not Role.FOLLOWS or self._is_solid(check)
            return False if can_intrude and chance <= 1 - SURE and rise <= -FLIP else None
        if self._is_solid(check):
            return False if chance <= 1 - SURE else None
        is_missing = chance <= PLAINLY_NOT and rise < NO_RISE
        return False if is_missing and self.graph.factors[check.factor].words(new) else None

    def _in_order(self, factor: Factor, new: str) -> float | None:
        """The rise in the planned direction, for a number or for more or less of something."""
        old, degree = self.edit.facts.get(factor.name), _DEGREE.fullmatch(factor.words(new))
        if old in (None, new):
            return None
        if scale := factor.scale:
            was, now = scale.number(old or ""), scale.number(new)
            if was is None or now is None:
                return None
            ends = [factor.words(number_text(end)) for end in (scale.low, scale.high)]
            is_more = now > was
        elif degree and (is_wide(degree["what"]) or not degree["of_air"]):
            ends, is_more = ["", degree["what"]], not (degree["less"] or degree["thin"])
        else:
            return None
        question = {"degree": dict(zip(("low", "high"), ends, strict=True))}
        seen = [
            each.get("degree") for each in ask(self.judge, [self.source, self.picture], question)
        ]
        if seen[0] is None or seen[1] is None:
            return None
        return Pair(seen[0], seen[1]).rise("high", "low") * (1 if is_more else -1)

    def _close_up(self, name: str) -> Pair | None:
        """The judge sees a few hundred pixels a side, and so misses a small thing in the whole."""
        if self.stray.own is None or not self.stray.own.any():
            return None
        size, spans = self.source.shape[:2], []
        for cells, count, side in zip(
            self.stray.own.nonzero().T, self.stray.own.shape, size, strict=True
        ):
            first, last = cells.min().item() / count, (cells.max().item() + 1) / count
            margin = max((last - first) / 4, 0.05)
            spans.append(slice(int(side * max(first - margin, 0)), int(side * (last + margin))))
        crops = [
            each[spans[0], spans[1]]
            for each in self.stray.frame.side_by_side(self.source, self.picture, size)
        ]
        if is_small(crops[0]) or crops[0].numel() > SMALL_THING * self.source.numel():
            return None
        return Pair(*(each[name] for each in read(self.judge, crops, self.graph, {name})))


def _settled(check: Check, passed: bool | None) -> Check:
    is_new = passed and not check.passed
    seen = (
        check.expected
        if is_new
        else UNCHANGED
        if passed is False and check.passed is not False
        else check.seen
    )
    return replace(check, passed=passed, seen=seen or "", half_done=False)


def _odds(reading: Reading, new: str, old: str | None) -> float:
    chance = reading.chances[new]
    against = reading.chances[old] if old and old in reading.chances and old != new else 1 - chance
    return math.log(max(chance, 1e-7) / max(against, 1e-7))


@dataclass(frozen=True, eq=False)
class Checker:
    plan: Plan
    judge: Judge
    sources: Mapping[int, Tensor]
    """RGB, by key."""
    editor: object = None
    """It may know where each of its edits belongs. Only in small pictures is that relied on."""
    masks: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """By picture and variation, white where nothing should change. They win over the editor's."""

    @cached_property
    def before(self) -> dict[int, Readings]:
        seen = self._read(self.sources.values())
        return dict(zip(self.sources, seen, strict=True))

    def __call__(self, edits: Sequence[PlannedEdit], pictures: Iterable[Tensor]) -> list[Verdict]:
        shown = list(pictures)
        found = verdicts(self.plan, edits, self.before, self._read(shown))
        small = [edit for edit in edits if is_small(self.sources[edit.picture])]
        stays = {**where_to_stay(self.editor, small), **self.masks}
        return [
            self._compared(verdict, picture, stays.get((edit.picture, edit.variation)))
            for edit, verdict, picture in zip(edits, found, shown, strict=True)
        ]

    def _compared(self, verdict: Verdict, picture: Tensor, stays: Tensor | None) -> Verdict:
        graph, edit, checks = self.plan.world.graph, verdict.row, verdict.checks
        source = self.sources[edit.picture]
        stray = find_stray(source, picture, stays, Asked.of(graph, edit), self.judge)
        if isinstance(self.judge, Compares):
            compare = Comparer(self.judge, graph, edit, source, picture, stray)
            checks = tuple(compare(c, self.before[edit.picture], verdict.seen) for c in checks)
        return replace(verdict, checks=checks, stray=stray)

    def _read(self, pictures: Iterable[Tensor]) -> list[Readings]:
        return read(self.judge, pictures, self.plan.world.graph, self._worth_asking)

    @cached_property
    def _worth_asking(self) -> set[str]:
        """Not a condition or a consequence that these edits say nothing of. Nor, in photographs,
        whether there is still a sky or a car: the dark hides them, and stray change covers it."""
        graph, roles = self.plan.world.graph, self.plan.roles
        said = {name for row in self.plan.rows for name in (*row.facts, *row.expected, *row.free)}
        if isinstance(self.judge, Compares):
            said -= {
                n for n in said if roles.get(n) is Role.STAYS and "no" in graph.factors[n].values
            }
        return roles.keys() - (graph.conditional - said)
