"""Verdicts: whether an edit obeys the three rules of Pan and Bareinboim (2025, theorem 1).

What was set must show, its consequences must follow, and everything else must stay.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..errors import MismatchError
from ..graph import Factor
from ..pictures.batch_index import BatchIndex
from ..pictures.places import WHOLE, Rect
from ..planning.plan import Plan
from ..planning.relations import without_carrying
from ..planning.roles import Role, with_role
from ..text.phrasing import join_and, pluralize, without_article
from ..text.report import Block, paragraph, table
from .judge import Judge, Readings
from .questions import read_factors
from .stray import Stray

NOT_READ = "not checked"  # as `Check.seen`: the judge cannot read the factor
UNCHANGED = "unchanged"  # as `Check.seen`: the edit is no nearer the value than its source
MAX_TABLE_ROWS = 64
_OUR_VALUES = ("yes", "no", "before", "after", "moved", "unmoved", "on", "off")
_MAX_NAMED = 5  # factors in a sentence of a summary

FileNames = Mapping[tuple[int, int], str]  # of edits, by picture and variation


@dataclass(frozen=True)
class Check:
    """Whether one factor of an edit has the value that it should."""

    factor: str
    rule: Role
    expected: str | None  # None if it is left to the model, or its old value is unknown
    seen: str
    passed: bool | None  # None is "not checked", which never counts as a pass
    already_shown: bool = False  # whether the source had the expected value too
    half_done: bool = False  # whether the judge was sure of the old value, and is unsure now
    error: float | None = None  # how far a measured number is from the planned one
    said: str = ""  # what was seen, as a clause in the artist's words
    place: Rect | None = None  # where it shows, or should
    amount: float = 0  # how far the pixels say that it followed, where 1 is enough

    @property
    def counts(self) -> bool:
        """Whether it bears on the verdict: the change always does, and others if they were read."""
        return self.rule is Role.SET or not (self.expected is None or self.seen == NOT_READ)

    @property
    def expectation(self) -> str:
        """What was expected, in words, such as "no umbrella" or "weather = rainy"."""
        if self.said and self.passed is not False:
            return self.said
        named = {"yes": self.factor, "no": f"no {without_article(self.factor)}"}
        return named.get(self.expected or "", f"{self.factor} = {self.expected}")

    @property
    def fault(self) -> str:
        """What is wrong, in words, if the check failed."""
        if self.said:
            return self.said
        if self.seen == UNCHANGED:
            return f"{self.factor} has not changed to {self.expected}"
        seen = "" if self.seen == "unsure" else f" {self.seen},"
        return f"{self.factor} is{seen} not {self.expected}"


@dataclass(frozen=True)
class Verdict:
    """All the checks of one edited picture."""

    row: PlannedEdit
    checks: tuple[Check, ...]
    seen: Readings = field(default_factory=dict, repr=False, compare=False)  # in the edit
    stray: Stray | None = None  # what changed that no factor names

    @property
    def has_strayed(self) -> bool:
        """Whether too much changed that no factor names."""
        return self.stray is not None and not self.stray.passed

    @property
    def failures(self) -> list[Check]:
        """The checks that failed."""
        return [check for check in self.checks if check.passed is False]

    @property
    def shortfalls(self) -> list[Check]:
        """The checks that a retry might mend: those that failed or are half done."""
        return [check for check in self.checks if check.passed is False or check.half_done]

    @property
    def demerits(self) -> tuple[int, int, float]:
        """A sort key for attempts at one edit. The best has the least."""
        strayed = self.stray.excess if self.stray and self.has_strayed else 0
        return len(self.failures), len(self.shortfalls), strayed

    @property
    def followed(self) -> float:
        """How far the measured effects followed. It ranks attempts that have the same faults."""
        return sum(math.tanh(check.amount / 3) for check in self.checks)

    @property
    def outlines(self) -> list[tuple[str, Rect]]:
        """What is wrong or in doubt in some part of the picture, with that part."""
        placed = ((check, check.place) for check in self.shortfalls)
        return [
            (check.fault if check.passed is False else f"check {check.expectation}", place)
            for check, place in placed
            if place and place != WHOLE
        ]

    @property
    def fails(self) -> bool:
        """Whether a check failed or the picture strayed."""
        return bool(self.failures) or self.has_strayed

    def outcome(self, rule: Role | None = None) -> str:
        """The result of one rule or the whole edit: pass, fail, partly checked or not checked.

        An edit passes if its change was seen, the rest stayed, and nothing was found wrong. So a
        consequence that the judge is unsure of does not hold it back.
        """
        checks = [check for check in self.checks if rule in (None, check.rule)]
        results = [check.passed for check in checks if check.counts]
        results += [self.stray.passed] if self.stray and rule is Role.STAYS else []
        if False in results or (self.has_strayed and rule is None):
            return "fail"
        needed = [c.passed for c in checks if c.rule is Role.SET or c.half_done]
        if all(results if rule else needed) and (results or not checks):
            return "pass"
        return "partly checked" if any(results) else "not checked"

    @property
    def faults(self) -> str:
        """All that is wrong, in words. It is empty if nothing is."""
        wrong = [*dict.fromkeys(check.fault for check in self.failures)]
        return "; ".join([*wrong, str(self.stray)] if self.has_strayed else wrong)

    @property
    def summary(self) -> str:
        """One line: what is wrong, what was confirmed, and what could not be told."""
        moved = [c for c in self.checks if c.rule is Role.SET or (c.counts and not c.already_shown)]
        confirmed = [check.expectation for check in moved if check.passed]
        unsure = [check.expectation for check in moved if check.passed is None]
        if self.stray and self.stray.passed:
            confirmed.insert(1, "the rest stayed")
        frame = self.stray and self.stray.frame
        parts = [
            self.faults[:1].upper() + self.faults[1:],
            confirmed and f"Confirmed: {join_and(confirmed, _MAX_NAMED)}",
            unsure and f"Could not tell: {join_and(unsure, _MAX_NAMED)}",
            frame and (frame.moved or not frame.is_found) and str(frame).capitalize(),
        ]
        return " ".join(f"{part}." for part in parts if part)


def make_verdict(plan: Plan, row: PlannedEdit, before: Readings, after: Readings) -> Verdict:
    """Check each factor from the readings of the source and of its edit.

    A factor that stays is compared with the source or, if the judge is unsure there, the facts.
    """
    checks = []
    for name in with_role(plan.roles, Role.SET, Role.STAYS, Role.FOLLOWS):
        role, shown = plan.roles[name], before[name].value if name in before else None
        old, seen = shown or row.facts.get(name), after.get(name)
        expected = old if role is Role.STAYS else row.expected.get(name)
        passed = None if seen is None or expected is None else seen.shows(expected)
        error = seen.error(row.expected.get(name, expected)) if seen else None
        if passed and seen:  # A small step in a number is near enough even if it was never taken.
            to_old, to_new = (seen.error(side.get(name)) for side in (row.facts, row.expected))
            passed = None if to_old is not None and to_new is not None and to_old < to_new else True
        said = str(seen or NOT_READ)
        half_done = passed is None and shown is not None and expected not in (None, old)
        check = Check(name, role, expected, said, passed, expected == old, half_done, error)
        checks.append(in_artists_words(check, plan.world.graph.factors[name], old))
    return Verdict(row, tuple(checks), after)


def in_artists_words(check: Check, factor: Factor, old: str | None) -> Check:
    """Word a check whose values, such as yes or after, would mean nothing to the artist."""
    if check.expected not in _OUR_VALUES or factor.scale:
        return check
    new = factor.words(check.expected)
    others = (factor.words(v) for v in (old, *factor.values) if v and v != check.expected)
    other = next(filter(None, others), "")
    if check.expected in ("on", "off"):
        is_so = "is not" if check.passed is False else "is"
        return replace(check, said=f"the {without_article(factor.name)} {is_so} {check.expected}")
    if check.passed is not False:
        is_plain = check.expected in ("yes", "no")
        return replace(check, said="" if is_plain else new or "what the sentence asks for")
    new, other = map(without_carrying, (new, other))
    if new and check.already_shown:
        return replace(check, said=f"the picture no longer shows {new}")
    if new or not other:
        return replace(check, said=f"the picture does not show {new or 'what was asked for'}")
    return replace(
        check, said=f"the picture {'now' if check.already_shown else 'still'} shows {other}"
    )


def read_plan_factors(plan: Plan, judge: Judge, pictures: Iterable[Tensor]) -> list[Readings]:
    """Ask about the plan's factors, including values that only the facts or the change name."""
    return read_factors(judge, pictures, plan.world.graph)


def check_count(plan: Plan, edited: Sized) -> None:
    """Raise MismatchError unless there is one edited picture for each row of the plan."""
    if len(edited) != len(plan.rows):
        raise MismatchError(
            f"The plan has {pluralize(len(plan.rows), 'row')} "
            f"({BatchIndex.of(plan.pictures, plan.variations)}), but "
            f"{pluralize(len(edited), 'picture')} came in as edited. Give all of this plan's edits."
        )


class VerdictBrief(NamedTuple):
    """The part of a verdict that a headline needs."""

    outcome: str
    unchecked: Sequence[str]  # the factors with no expected value, or that the judge cannot read
    factors: int

    @classmethod
    def of(cls, verdict: Verdict) -> "VerdictBrief":
        """Summarize a verdict."""
        unchecked = [c.factor for c in verdict.checks if c.expected is None or c.seen == NOT_READ]
        return cls(verdict.outcome(), unchecked, len(verdict.checks))


def headline(verdicts: Sequence[Verdict | VerdictBrief]) -> str:
    """One line on how many edits pass, and on which factors could not be checked in any."""
    if not verdicts:
        return "The three rules were not checked: that takes a plan and a judge"
    briefs = [VerdictBrief.of(each) if isinstance(each, Verdict) else each for each in verdicts]
    names = [n for n in briefs[0].unchecked if all(n in each.unchecked for each in briefs)]
    if len(names) == briefs[0].factors:
        return f"Nothing could be checked: the judge cannot read {join_and(names, 4)}"
    return outcome_counts(Counter(each.outcome for each in briefs), names)


def outcome_counts(outcomes: Counter[str], unchecked: Collection[str]) -> str:
    """Say how many edits had each outcome, and name the factors that were never checked."""
    others = [f"{count} {outcome}" for outcome, count in outcomes.items() if outcome != "pass"]
    what = "all that could be checked" if unchecked else "all three rules"
    counts = ", ".join([f"{outcomes['pass']} of {outcomes.total()} pass {what}", *sorted(others)])
    return f"{counts}; not checked: {join_and(unchecked, 4)}" if unchecked else counts


def verdict_table(verdicts: Sequence[Verdict], files: FileNames | None = None) -> list[Block]:
    """A table with a row for each verdict. Failures come first, so a long batch hides none."""
    rows = []
    for verdict in sorted(verdicts, key=lambda verdict: not verdict.fails)[:MAX_TABLE_ROWS]:
        name = files[verdict.row.picture, verdict.row.variation] if files else verdict.row.label
        rows.append((name, *map(verdict.outcome, Role), verdict.summary))
    blocks: list[Block] = [table(("Picture", "Set", "Stays", "Follows", "Found"), rows)]
    if len(verdicts) > len(rows):
        blocks.append(paragraph(f"{len(verdicts) - len(rows)} more are not listed."))
    return blocks


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    """A verdict as it stands in the JSON of scores."""
    frame = verdict.stray and verdict.stray.frame
    return {
        "picture": verdict.row.picture,
        "variation": verdict.row.variation,
        "outcome": verdict.outcome(),
        "rules": {rule.value: verdict.outcome(rule) for rule in Role},
        "factors": {
            check.factor: {"expected": check.expected, "seen": check.seen, "passed": check.passed}
            | ({} if check.error is None else {"error": check.error})
            for check in verdict.checks
        },
        "stray": verdict.stray and verdict.stray.share,
        "frame": frame.moved if frame and frame.is_found else None,
        "summary": verdict.summary,
    }
