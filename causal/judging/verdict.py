"""The three rules of a causal edit (Pan and Bareinboim 2025, theorem 1), picture by picture.

Verdicts as reports and as JSON.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..errors import Mismatch
from ..graph.names import without_article
from ..pictures.batch_index import BatchIndex
from ..planning.plan import Plan
from ..planning.roles import Role, with_role
from ..text.phrasing import counted, listed
from ..text.report import Block, paragraph, table
from .judge import Judge, Reading, Readings
from .questions import read
from .stray import Stray

NOT_READ, UNCHANGED = "not checked", "unchanged"
MOST_NAMED = 5


@dataclass(frozen=True)
class Check:
    factor: str
    rule: Role
    expected: str | None
    """None for a descendant left to the model, or a factor whose old value is unknown."""
    seen: str
    passed: bool | None
    """None is "not checked", which never counts as a pass."""
    already_shown: bool = False
    """Whether the source had the expected value, so that a failure means that it moved."""
    half_done: bool = False
    """Whether the judge was sure of the old value, and is unsure that it has changed."""
    error: float | None = None
    """How far a measured number is from the planned one."""

    @property
    def counts(self) -> bool:
        """Whether it bears on the verdict. The change always does, and another factor unless it
        has no expected value or the judge cannot read it at all."""
        return self.rule is Role.SET or not (self.expected is None or self.seen == NOT_READ)

    @property
    def asked(self) -> str:
        named = {"yes": self.factor, "no": f"no {without_article(self.factor)}"}
        return named.get(self.expected or "", f"{self.factor} = {self.expected}")

    @property
    def fault(self) -> str:
        if self.seen == UNCHANGED:
            return f"{self.factor} is no more {self.expected} than in the source"
        seen = "" if self.seen == "unsure" else f" {self.seen},"
        return f"{self.factor} is{seen} not {self.expected}"


@dataclass(frozen=True)
class Verdict:
    row: PlannedEdit
    checks: tuple[Check, ...]
    seen: Readings = field(default_factory=dict, repr=False, compare=False)
    """What the judge made of the edited picture."""
    stray: Stray | None = None
    """What changed that no factor names."""

    @property
    def has_strayed(self) -> bool:
        return self.stray is not None and not self.stray.passed

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.passed is False]

    @property
    def shortfalls(self) -> list[Check]:
        """What a retry might mend."""
        return [check for check in self.checks if check.passed is False or check.half_done]

    @property
    def demerits(self) -> tuple[int, int, float]:
        """Of several tries at one edit, the one with the least is the best."""
        strayed = self.stray.excess if self.stray and self.has_strayed else 0
        return len(self.failures), len(self.shortfalls), strayed

    @property
    def fails(self) -> bool:
        return bool(self.failures) or self.has_strayed

    def outcome(self, rule: Role | None = None) -> str:
        """Of one rule, or of the edit: pass, fail, partly checked or not checked.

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
        wrong = [check.fault for check in self.failures]
        return "; ".join([*wrong, str(self.stray)] if self.has_strayed else wrong)

    @property
    def summary(self) -> str:
        """One line: what is wrong, what was confirmed, and what could not be told."""
        moved = [c for c in self.checks if c.rule is Role.SET or (c.counts and not c.already_shown)]
        confirmed, unsure = (
            [check.asked for check in moved if check.passed is result] for result in (True, None)
        )
        confirmed[1:1] = ["the rest stayed"] if self.stray and self.stray.passed else []
        frame = self.stray and self.stray.frame
        parts = [
            self.faults,
            confirmed and f"Confirmed: {listed(confirmed, MOST_NAMED)}",
            unsure and f"Could not tell: {listed(unsure, MOST_NAMED)}",
            frame and (frame.moved or not frame.is_found) and str(frame).capitalize(),
        ]
        return " ".join(f"{part}." for part in parts if part)


def read_for(plan: Plan, judge: Judge, pictures: Iterable[Tensor]) -> list[Readings]:
    """Ask about the plan's factors, including values that only the facts or the change name."""
    return read(judge, pictures, plan.world.graph)


def check_count(plan: Plan, edited: Sized) -> None:
    if len(edited) != len(plan.rows):
        raise Mismatch(
            f"The plan has {counted(len(plan.rows), 'row')} "
            f"({BatchIndex.of(plan.pictures, plan.variations)}), but "
            f"{counted(len(edited), 'picture')} came in as edited. Give all of this plan's edits."
        )


def _verdict(plan: Plan, row: PlannedEdit, before: Readings, after: Readings) -> Verdict:
    """A factor that stays is compared with the source or, if the judge is unsure, the facts."""
    checks = []
    for name in with_role(plan.roles, Role.SET, Role.STAYS, Role.FOLLOWS):
        role, shown = plan.roles[name], before[name].value if name in before else None
        old, seen = shown or row.facts.get(name), after.get(name)
        expected = old if role is Role.STAYS else row.expected.get(name)
        passed = None if seen is None or expected is None else seen.shows(expected)
        error = seen.error(row.expected.get(name, expected)) if seen else None
        if passed and seen and _is_nearer_the_old(seen, row, name):
            passed = None
        said = str(seen or NOT_READ)
        half_done = passed is None and shown is not None and expected not in (None, old)
        checks.append(Check(name, role, expected, said, passed, expected == old, half_done, error))
    return Verdict(row, tuple(checks), after)


def _is_nearer_the_old(seen: Reading, row: PlannedEdit, name: str) -> bool:
    """A small step in a number is near enough even if it was never taken."""
    old, new = (seen.error(side.get(name)) for side in (row.facts, row.expected))
    return old is not None and new is not None and old < new


def verdicts(
    plan: Plan,
    rows: Sequence[PlannedEdit],
    before: Sequence[Readings] | Mapping[int, Readings],
    after: Sequence[Readings],
) -> list[Verdict]:
    """`before` has an entry for each source picture, and `after` one for each of `rows`."""
    pairs = zip(rows, after, strict=True)
    return [_verdict(plan, row, before[row.picture], seen) for row, seen in pairs]


MOST_LISTED = 64

FileNames = Mapping[tuple[int, int], str]
"""Of edits, by picture and variation."""


class Standing(NamedTuple):
    """What a headline needs of one verdict."""

    outcome: str
    unchecked: Sequence[str]
    """The factors that have no values or no expected one, or that the judge does not know."""
    factors: int

    @classmethod
    def of(cls, verdict: Verdict) -> "Standing":
        unchecked = [c.factor for c in verdict.checks if c.expected is None or c.seen == NOT_READ]
        return cls(verdict.outcome(), unchecked, len(verdict.checks))


def headline(verdicts: Sequence[Verdict]) -> str:
    if not verdicts:
        return "The three rules were not checked: that takes a plan and a judge"
    return headline_of(list(map(Standing.of, verdicts)))


def headline_of(standings: Sequence[Standing]) -> str:
    first = standings[0]
    names = [n for n in first.unchecked if all(n in each.unchecked for each in standings)]
    if len(names) == first.factors:
        return f"Nothing could be checked: the judge cannot read {listed(names, 4)}"
    return outcome_counts(Counter(each.outcome for each in standings), names)


def outcome_counts(outcomes: Counter[str], unchecked: Collection[str]) -> str:
    """`unchecked` are the factors that the judge could not check in any edit."""
    others = [f"{count} {outcome}" for outcome, count in outcomes.items() if outcome != "pass"]
    what = "all that could be checked" if unchecked else "all three rules"
    counts = ", ".join([f"{outcomes['pass']} of {outcomes.total()} pass {what}", *sorted(others)])
    return f"{counts}; not checked: {listed(unchecked, 4)}" if unchecked else counts


def verdict_table(verdicts: Sequence[Verdict], files: FileNames | None = None) -> list[Block]:
    """Failures come first, so that a long batch never hides one."""
    listed = sorted(verdicts, key=lambda verdict: not verdict.fails)[:MOST_LISTED]
    rows = [(_name(v, files), *map(v.outcome, Role), v.summary) for v in listed]
    blocks: list[Block] = [table(("Picture", "Set", "Stays", "Follows", "Found"), rows)]
    if len(verdicts) > len(listed):
        blocks.append(paragraph(f"{len(verdicts) - len(listed)} more are not listed."))
    return blocks


def verdict_json(verdict: Verdict) -> dict[str, Any]:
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


def _name(verdict: Verdict, files: FileNames | None) -> str:
    row = verdict.row
    return files[row.picture, row.variation] if files else row.label
