"""Judging the edits of some pictures against their plan, attempt after attempt.

A judge of photographs is often unsure of both pictures, and still right about which is the rainier.
So its checks are decided by how far the edit moved its readings from those of the source.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..graph import Factor, Graph
from ..numeric import number_text
from ..pictures.places import WHOLE, Place, Rect
from ..pictures.registration import estimate_affine, is_small
from ..planning.plan import Plan
from ..planning.roles import Role
from .asked import ChangeWords, is_solid, is_wide
from .effects import physical_effects
from .inspection import Finding, Inspection
from .judge import SURE, TUNING, ComparingJudge, Judge, Reading, Readings, ask
from .questions import read_factors
from .review import Reviewer
from .stray import Stray, find_stray, stay_masks
from .verdict import NOT_READ, UNCHANGED, Check, Verdict, in_artists_words, make_verdict

_FACES = "(faces)"  # names the check on faces, which is of no factor
_DEGREE = re.compile(  # Thinner fog is less fog, but thinner eyebrows are no fewer.
    r"(?:(?P<less>only slightly|less|fewer)|very|more|"
    r"(?P<of_air>(?P<thin>thinner|lighter|weaker|fainter)|thicker|heavier|denser|stronger)) "
    r"(?P<what>.+)",
    re.I,
)


@dataclass(frozen=True, eq=False)
class Checker:
    """Gives verdicts on edits of these sources, each of which is read only once."""

    plan: Plan
    judge: Judge
    sources: Mapping[int, Tensor]  # RGB, by key
    editor: object = None  # its regions, if it has any, are relied on only in small pictures
    masks: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """By picture and variation, white where nothing should change. They win over the editor's."""
    places: Mapping[int, Mapping[str, Place]] = field(default_factory=dict)
    """By key, where each source's factors show."""
    reviewer: Reviewer | None = None  # has the last word on each effect, if it is sure

    @cached_property
    def before(self) -> dict[int, Readings]:
        """The judge's readings of the sources, by key."""
        return dict(zip(self.sources, self._read(self.sources.values()), strict=True))

    def __call__(self, edits: Sequence[PlannedEdit], pictures: Iterable[Tensor]) -> list[Verdict]:
        """The verdict on each edit, given its RGB picture."""
        pictures, graph, verdicts = list(pictures), self.plan.world.graph, []
        readings, read = self.before, self._read(pictures)
        small = [edit for edit in edits if is_small(self.sources[edit.picture])]
        masks = {**stay_masks(self.editor, small), **self.masks}
        for edit, picture, after in zip(edits, pictures, read, strict=True):
            source, before = self.sources[edit.picture], readings[edit.picture]
            stays = masks.get((edit.picture, edit.variation))
            verdict = make_verdict(self.plan, edit, before, after)
            places, asked = self.places.get(edit.picture, {}), ChangeWords.of(graph, edit)
            if not isinstance(self.judge, ComparingJudge):
                stray = find_stray(source, picture, stays, asked)
                checks = [_placed(check, places) for check in verdict.checks]
            else:
                frame = estimate_affine(source, picture)
                seen = Inspection(self.judge, graph, edit, source, picture, frame, places)
                asked = replace(asked, is_wide=True) if seen.is_relit else asked
                stray = find_stray(source, picture, stays, asked, self.judge, frame, seen.excused)
                pair = _PhotoPair(self.judge, graph, edit, source, picture, stray)
                checks = [pair.recheck(check, before, after) for check in verdict.checks]
                checks = [_placed(self._inspected(c, seen, after), places, WHOLE) for c in checks]
                checks = [_with_surroundings(check, seen) for check in checks]
                checks += map(_face_check, seen.changed_faces())
            verdicts.append(Verdict(edit, tuple(checks), after, stray))
        return verdicts

    def _inspected(self, check: Check, seen: Inspection, after: Readings) -> Check:
        """Let the pixels overrule the judge's reading, where they say more."""
        name, old = check.factor, seen.edit.facts.get(check.factor)
        if found := seen.findings.get(name):
            found = seen.reviewed(name, self.reviewer) if self.reviewer else found
        elif (thing := seen.things.get(name)) and (
            not check.passed or thing.count or name in seen.destinations
        ):
            found = seen.see_change(thing)
        elif any(effect.factor == name and effect.leaves for effect in seen.effects):
            return replace(check, passed=None, seen=NOT_READ, half_done=False)
        if found:
            told = {True: check.expected or "", False: UNCHANGED, None: "unsure"}[found.passed]
            return replace(
                check,
                seen=told,
                already_shown=False,
                half_done=found.passed is None,
                **found._asdict(),
            )
        factor, thing = seen.graph.factors[name], seen.things.get(name)
        if thing and check.passed and thing.done:
            return replace(check, said=thing.done)
        if check.rule is Role.SET and check.seen == NOT_READ and check.expected != old:
            check = replace(check, passed=False, seen=UNCHANGED) if seen.is_as_it_was else check
        elif thing and check.passed is False and seen.has_changed:
            # A judge that does not plainly still read the old may only be unable to read the new.
            could_tell = thing.event not in ("comes", "moves") and not thing.is_one_of_several
            could_tell |= check.already_shown  # It saw one in the photograph.
            if not (could_tell and old and name in after and after[name].shows(old)):
                check = replace(check, passed=None, seen="unsure", half_done=True)
        return in_artists_words(check, factor, old)

    def _read(self, pictures: Iterable[Tensor]) -> list[Readings]:
        return read_factors(self.judge, pictures, self.plan.world.graph, self._worth_asking)

    @cached_property
    def _worth_asking(self) -> set[str]:
        """All factors but the conditional ones that these edits say nothing of.

        In photographs, nor is it asked whether there is still a sky or a car: the dark hides them,
        and stray change covers it. Whether a shadow has gone is measured, and not asked.
        """
        graph, roles = self.plan.world.graph, self.plan.roles
        said = {name for row in self.plan.rows for name in (*row.facts, *row.expected, *row.free)}
        if isinstance(self.judge, ComparingJudge):
            staying = {name for name in said if roles.get(name) is Role.STAYS}
            said -= {name for name in staying if "no" in graph.factors[name].values}
            rows = {row.request: row for row in self.plan.rows}.values()
            leaving = {e.factor for row in rows for e in physical_effects(graph, row) if e.leaves}
            return roles.keys() - (graph.conditional - said) - leaving
        return roles.keys() - (graph.conditional - said)


@dataclass(frozen=True, eq=False)
class _PhotoPair:
    """A photograph and its edit, with what is needed to ask the judge more about them."""

    judge: Judge
    graph: Graph
    edit: PlannedEdit
    source: Tensor
    picture: Tensor
    stray: Stray

    def recheck(self, check: Check, before: Readings, after: Readings) -> Check:
        """Decide a check again, by comparing the edit's reading with the source's."""
        name, factor = check.factor, self.graph.factors[check.factor]
        if check.expected is None:
            return check
        rise = None if check.rule is Role.STAYS else self._rise_in_degree(factor, check.expected)
        if rise is not None:
            has_risen = rise >= TUNING.degree_rise
            return replace(check, passed=has_risen, seen="as planned" if has_risen else UNCHANGED)
        if name not in before or name not in after or factor.scale:
            return check
        passed = self._decide(check, before[name], after[name])
        is_plain = check.rule is Role.SET or (check.rule is Role.FOLLOWS and _is_solid(factor))
        if not passed and is_plain and (close := self._read_close_up(name)):
            passed = self._decide(check, *close) or passed
        if passed is False and check.rule is Role.FOLLOWS and self._lacks_a_condition(factor):
            passed = None
        seen = check.seen
        if passed is not None and passed is not check.passed:
            seen = check.expected if passed else UNCHANGED
        return replace(check, passed=passed, seen=seen, half_done=False)

    def _decide(self, check: Check, before: Reading, after: Reading) -> bool | None:
        factor = self.graph.factors[check.factor]
        new, old = check.expected or "", self.edit.facts.get(check.factor)
        odds, chance = _log_odds(after, new, old), after.chances[new]
        rise = odds - _log_odds(before, new, old)
        if check.rule is Role.SET and new != old:
            is_confirmed = rise >= TUNING.confirming_rise and odds > TUNING.min_log_odds
            return False if rise < TUNING.min_rise else is_confirmed or None
        if chance >= SURE or (rise >= TUNING.confirming_rise and chance >= 0.5):
            return True
        if check.already_shown or check.rule is Role.STAYS:
            can_intrude = check.rule is not Role.FOLLOWS or _is_solid(factor)
            fails = can_intrude and after.denies(new) and rise <= -TUNING.refuting_fall
        elif _is_solid(factor):
            fails = after.denies(new)
        else:
            is_missing = chance <= TUNING.missing_chance and rise < TUNING.min_rise
            fails = is_missing and bool(factor.words(new))
        return False if fails else None

    def _rise_in_degree(self, factor: Factor, new: str) -> float | None:
        """The rise in the planned direction, for a number or for more or less of something."""
        old, degree = self.edit.facts.get(factor.name), _DEGREE.fullmatch(factor.words(new))
        if old is None or old == new:
            return None
        if scale := factor.scale:
            was, now = scale.number(old), scale.number(new)
            if was is None or now is None:
                return None
            low, high = (factor.words(number_text(end)) for end in (scale.low, scale.high))
            is_more = now > was
        elif degree and (is_wide(degree["what"]) or not degree["of_air"]):
            low, high, is_more = "", degree["what"], not (degree["less"] or degree["thin"])
        else:
            return None
        seen = ask(self.judge, [self.source, self.picture], {"degree": {"low": low, "high": high}})
        if not all(seen):
            return None
        before, after = (_log_odds(each["degree"], "high", "low") for each in seen)
        return after - before if is_more else before - after

    def _read_close_up(self, name: str) -> list[Reading]:
        """The judge sees a few hundred pixels a side, and so misses a small thing in the whole."""
        if (changed := self.stray.own) is None or not changed.any():
            return []
        size, window = self.source.shape[:2], []
        for cells, count, side in zip(changed.nonzero().T, changed.shape, size, strict=True):
            first, last = cells.min().item() / count, (cells.max().item() + 1) / count
            margin = max((last - first) / 4, 0.05)
            window.append(slice(int(side * max(first - margin, 0)), int(side * (last + margin))))
        crop = self.source[tuple(window)]
        if is_small(crop) or crop.numel() > TUNING.close_up_share * self.source.numel():
            return []
        crops = crop, self.stray.frame.warp_pair(self.source, self.picture, size)[1][tuple(window)]
        return [seen[name] for seen in read_factors(self.judge, crops, self.graph, {name})]

    def _lacks_a_condition(self, factor: Factor) -> bool:
        """No umbrella is missing if the judge sees nobody to hold one."""
        there = {name for name in factor.causes if self.edit.facts.get(name) == "yes"}
        (seen,) = read_factors(self.judge, [self.picture], self.graph, there - {*self.edit.change})
        return any(reading.denies("yes") for reading in seen.values())


def _placed(check: Check, places: Mapping[str, Place], default: Rect | None = None) -> Check:
    place = places.get(check.factor)
    return replace(check, place=check.place or (place.bounds if place else default))


def _with_surroundings(check: Check, seen: Inspection) -> Check:
    thing = seen.things.get(check.factor)
    return replace(check, amount=seen.change_around(thing)) if thing else check


def _face_check(found: Finding) -> Check:
    return Check(_FACES, Role.STAYS, "the same", "another", already_shown=True, **found._asdict())


def _is_solid(factor: Factor) -> bool:
    return any(is_solid(factor.words(value)) for value in factor.values)


def _log_odds(reading: Reading, new: str, old: str | None) -> float:
    """Of the new value against the old one or, if that is unknown, against all others."""
    chance = reading.chances[new]
    against = reading.chances[old] if old and old in reading.chances and old != new else 1 - chance
    return math.log(max(chance, 1e-7) / max(against, 1e-7))
