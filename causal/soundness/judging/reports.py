"""Verdicts as reports and as JSON."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...editing.escalation import rung_name
from ...planning.roles import Role
from ...text.phrasing import counted, listed
from ...text.report import Block, Report, heading, paragraph, table, warning
from .verdict import NOT_READ, Attempt, Verdict

MOST_LISTED = 64

FileNames = Mapping[tuple[int, int], str]
"""Of edits, by picture and variation."""


def headline(verdicts: Sequence[Verdict]) -> str:
    if not verdicts:
        return "The three rules were not checked: that takes a plan and a judge"
    never = set.intersection(*(set(_uncheckable(verdict)) for verdict in verdicts))
    names = [check.factor for check in verdicts[0].checks if check.factor in never]
    if len(names) == len(verdicts[0].checks):
        return f"Nothing could be checked: the judge cannot read {listed(names, 4)}"
    outcomes = Counter(outcome_of_checkable(verdict, never) for verdict in verdicts)
    counts = outcome_counts(outcomes, some_unchecked=bool(names))
    return f"{counts}; not checked: {listed(names, 4)}" if names else counts


def outcome_counts(outcomes: Counter[str], *, some_unchecked: bool) -> str:
    others = [f"{count} {outcome}" for outcome, count in outcomes.items() if outcome != "pass"]
    what = "all that could be checked" if some_unchecked else "all three rules"
    return ", ".join([f"{outcomes['pass']} of {outcomes.total()} pass {what}", *sorted(others)])


def outcome_of_checkable(verdict: Verdict, ignored: Collection[str] | None = None) -> str:
    """The outcome without the factors that no judge's answer could have passed or failed."""
    ignored = _uncheckable(verdict) if ignored is None else ignored
    checks = tuple(check for check in verdict.checks if check.factor not in ignored)
    return replace(verdict, checks=checks).outcome() if checks or verdict.fails else "not checked"


def _uncheckable(verdict: Verdict) -> list[str]:
    """Those that have no values or no expected one, and those that the judge does not know."""
    return [c.factor for c in verdict.checks if c.expected is None or c.seen == NOT_READ]


def verdict_table(verdicts: Sequence[Verdict], files: FileNames | None = None) -> list[Block]:
    """Failures come first, so that a long batch never hides one."""
    listed = sorted(verdicts, key=lambda verdict: not verdict.fails)[:MOST_LISTED]
    rows = [(_number(v, files), *map(v.outcome, Role), v.faults) for v in listed]
    blocks: list[Block] = [table(("Picture", "Set", "Stays", "Follows", "Fault"), rows)]
    if len(verdicts) > len(listed):
        blocks.append(paragraph(f"{len(verdicts) - len(listed)} more are not listed."))
    return blocks


def verdict_json(verdict: Verdict) -> dict[str, Any]:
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
    }


def candidate_notes(chosen: Sequence[int], candidates: int, *, judged: bool) -> list[Block]:
    """`chosen` is the number of the candidate that was kept, for each edit."""
    if candidates == 1:
        return []
    if not judged:
        return [
            warning(f"Choosing among {candidates} candidates takes a judge. The first is kept.")
        ]
    kept = listed((str(number + 1) for number in chosen), MOST_LISTED)
    return [paragraph(f"Each edit is the best of {candidates} candidates: number {kept}.")]


def retry_report(
    history: Sequence[Sequence[Attempt]], chosen: Sequence[int], passes: int
) -> Report:
    """`chosen` is the number of the attempt that was kept, for each picture's `history`."""
    kept = [tried[number].verdict for tried, number in zip(history, chosen, strict=True)]
    retried = [at for at, tried in enumerate(history) if len(tried) > 1]
    mended = sum(_mends(kept[at], history[at][0].verdict) for at in retried)
    failing = [verdict for verdict in kept if verdict.fails]
    blocks: list[Block] = [
        heading(headline(kept)),
        paragraph(f"Retries mended {counted(mended, 'picture')} for {counted(passes, 'pass')}."),
    ]
    attempts = [
        (
            _number(each.verdict),
            f"{number} (kept)" if number == chosen[at] else number,
            rung_name(each.rung),
            each.verdict.faults or each.verdict.outcome(),
        )
        for at in retried[:MOST_LISTED]
        for number, each in enumerate(history[at])
    ]
    if attempts:
        blocks.append(table(("Picture", "Attempt", "Made", "Result"), attempts))
    if len(retried) > MOST_LISTED:
        blocks.append(paragraph(f"{len(retried) - MOST_LISTED} more retried are not listed."))
    if failing:
        blocks.append(
            warning(
                "These still fail, and are in the output all the same. Raise retries, or state "
                "more of the facts."
            )
        )
    return Report(*blocks, *(verdict_table(failing) if failing else ()))


def _mends(retried: Verdict, first: Verdict) -> bool:
    """Whether every fault of the first attempt now passes. Becoming unsure does not count."""
    pairs = zip(first.checks, retried.checks, strict=True)
    return not retried.fails and all(now.passed for was, now in pairs if was in first.shortfalls)


def _number(verdict: Verdict, files: FileNames | None = None) -> str:
    if files:
        return files[verdict.row.picture, verdict.row.variation]
    return f"{verdict.row.picture + 1}.{verdict.row.variation + 1}"
