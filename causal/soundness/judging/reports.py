"""Verdicts as reports and as JSON."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ...planning.roles import Role
from ...text.phrasing import listed
from ...text.report import Block, paragraph, table
from .verdict import NOT_READ, Verdict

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
